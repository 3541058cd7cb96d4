//! The TCP sockets among a process's descriptors.

use std::net::SocketAddr;
use std::path::Path;
use std::{fs, io};

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::wire;
use crate::containment::tcp_info::tcp_info;
use crate::evidence::traffic::connection::Counters;

/// A process with more descriptors is judged by this many.
const MOST_DESCRIPTORS: usize = 1024;

pub(super) struct Held {
    pub(super) pid: i32,
    descriptor: i32,
    pub(super) inode: u32,
    pub(super) family: u8,
}

impl Held {
    pub(super) fn by(pid: i32) -> io::Result<impl Iterator<Item = Self>> {
        let entries = fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().take(MOST_DESCRIPTORS);
        Ok(entries.filter_map(move |entry| Self::at(pid, &entry.path())))
    }

    fn at(pid: i32, link: &Path) -> Option<Self> {
        let target = fs::read_link(link).ok()?;
        let inode = target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()?;
        let mut protocol = [0; 32];
        let length = rustix::fs::getxattr(link, "system.sockprotoname", &mut protocol).ok()?;
        let family = match protocol.get(..length)? {
            b"TCP\0" => libc::AF_INET,
            b"TCPv6\0" => libc::AF_INET6,
            _ => return None,
        };
        let descriptor = link.file_name()?.to_str()?.parse().ok()?;
        Some(Self { pid, descriptor, inode, family: family as u8 })
    }

    /// Whether its process has another network namespace, as in a sandbox.
    pub(super) fn is_elsewhere(&self) -> bool {
        let theirs = fs::read_link(format!("/proc/{}/ns/net", self.pid));
        let ours = fs::read_link("/proc/thread-self/ns/net");
        matches!((theirs, ours), (Ok(theirs), Ok(ours)) if theirs != ours)
    }

    /// Its local port and its counters, from a copy of the descriptor. The kernel gives one to
    /// whoever may debug the process, in any namespace, and the process notices nothing.
    pub(super) fn read_a_copy(&self) -> Option<(u16, Counters)> {
        let process = pidfd_open(Pid::from_raw(self.pid)?, PidfdFlags::empty()).ok()?;
        let socket = pidfd_getfd(process, self.descriptor, PidfdGetfdFlags::empty()).ok()?;
        rustix::fs::fstat(&socket).ok().filter(|stat| stat.st_ino == u64::from(self.inode))?;
        let local = SocketAddr::try_from(rustix::net::getsockname(&socket).ok()?).ok()?;
        let unread = rustix::io::ioctl_fionread(&socket).unwrap_or(0);
        Some((local.port(), wire::counters(&tcp_info(&socket)?, unread)?))
    }
}
