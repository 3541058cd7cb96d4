//! A handle that stays with one process, whatever becomes of its pid. Needs Linux 5.3.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};
use tokio::io::{Interest, unix::AsyncFd};

/// Needs Linux 6.9.
const PIDFD_SIGNAL_PROCESS_GROUP: libc::c_uint = 1 << 2;

#[derive(Debug)]
pub(super) struct PidFd {
    fd: OwnedFd,
    pid: Pid,
}

impl PidFd {
    /// The caller must know, or check afterwards, that `pid` stays unreaped during this call.
    pub(super) fn open(pid: i32) -> io::Result<Self> {
        let pid = Pid::from_raw(pid.max(0)).ok_or(Errno::INVAL)?;
        Ok(Self { fd: pidfd_open(pid, PidfdFlags::empty())?, pid })
    }

    #[allow(deprecated, reason = "sound for an `OwnedFd`, and older tokio has nothing else")]
    pub(super) async fn exited(self) -> io::Result<()> {
        AsyncFd::with_interest(self.fd, Interest::READABLE)?.readable().await.map(drop)
    }

    /// Kills the group that this process founded, unless its number may now be a stranger's.
    pub(super) fn kill_group(&self) {
        if self.kill_group_by_handle() {
            return;
        }
        // Older kernels need the number. A process that is frozen alive keeps it reserved.
        if self.signal(Signal::STOP) && self.is_alive() {
            let _ = kill_process_group(self.pid, Signal::KILL);
        }
    }

    /// A raw call, because rustix's `pidfd_send_signal` takes no flags.
    fn kill_group_by_handle(&self) -> bool {
        let (fd, info) = (self.fd.as_raw_fd(), ptr::null::<libc::siginfo_t>());
        let flags = PIDFD_SIGNAL_PROCESS_GROUP;
        // SAFETY: takes only numbers and a null `siginfo_t`.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, libc::SIGKILL, info, flags) == 0 }
    }

    /// Says whether it was sent.
    pub(super) fn signal(&self, signal: Signal) -> bool {
        pidfd_send_signal(&self.fd, signal).is_ok()
    }

    pub(super) fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }
}
