//! Asks the kernel about the TCP sockets of seats' own network namespace. It needs no privilege.

use std::os::fd::OwnedFd;

use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::wire::{self, Address, Reply};
use crate::evidence::traffic::connection::Counters;

/// The largest datagram that the kernel makes.
const DATAGRAM_BYTES: usize = 32 << 10;

pub(super) struct Netlink {
    socket: OwnedFd,
    datagram: Vec<u8>,
}

impl Netlink {
    pub(super) fn open() -> Result<Self> {
        // The kernel answers within each call, so there is never anything to wait for.
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let protocol = Some(netlink::SOCK_DIAG);
        let socket = net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, protocol)?;
        Ok(Self { socket, datagram: vec![0; DATAGRAM_BYTES] })
    }

    /// Gives the inode and address of every socket of this family. Its cost grows with the host's.
    pub(super) fn list(&mut self, family: u8, mut take: impl FnMut(u32, Address)) -> Result<()> {
        net::send(&self.socket, &wire::list_request(family), SendFlags::empty())?;
        loop {
            for reply in wire::replies(self.receive()?) {
                match reply {
                    Reply::Socket { inode, address, .. } => take(inode, address),
                    Reply::Done => return Ok(()),
                    Reply::Failed(_) => return Err(Errno::IO),
                }
            }
        }
    }

    /// `None` once the connection is gone.
    pub(super) fn counters(&mut self, inode: u32, address: &Address) -> Result<Option<Counters>> {
        net::send(&self.socket, &wire::counters_request(address), SendFlags::empty())?;
        match wire::replies(self.receive()?).next() {
            Some(Reply::Socket { inode: found, .. }) if found != inode => Ok(None),
            Some(Reply::Socket { counters: Some(counters), .. }) => Ok(Some(counters)),
            Some(Reply::Failed(libc::ENOENT | libc::ESTALE)) => Ok(None),
            _ => Err(Errno::IO),
        }
    }

    fn receive(&mut self) -> Result<&[u8]> {
        let (length, _) = net::recv(&self.socket, &mut self.datagram[..], RecvFlags::empty())?;
        self.datagram.get(..length).ok_or(Errno::IO)
    }
}
