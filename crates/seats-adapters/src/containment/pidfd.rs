//! A handle that stays with one process, whatever becomes of its pid. Needs Linux 5.3.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;

use libc::{c_int, c_uint, pid_t};
use tokio::io::{Interest, unix::AsyncFd};

/// Needs Linux 6.9.
const PIDFD_SIGNAL_PROCESS_GROUP: c_uint = 1 << 2;

#[derive(Debug)]
pub(super) struct PidFd {
    fd: OwnedFd,
    pid: pid_t,
}

impl PidFd {
    /// The caller must know, or check afterwards, that `pid` stays unreaped during this call.
    pub(super) fn open(pid: pid_t) -> io::Result<Self> {
        // SAFETY: takes only numbers.
        match unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new.
            fd => Ok(Self { fd: unsafe { OwnedFd::from_raw_fd(fd as c_int) }, pid }),
        }
    }

    #[allow(deprecated, reason = "sound for an `OwnedFd`, and older tokio has nothing else")]
    pub(super) async fn exited(self) -> io::Result<()> {
        AsyncFd::with_interest(self.fd, Interest::READABLE)?.readable().await.map(drop)
    }

    /// Kills the group that this process founded, unless its number may now be a stranger's.
    pub(super) fn kill_group(&self) {
        if self.signal(libc::SIGKILL, PIDFD_SIGNAL_PROCESS_GROUP) {
            return;
        }
        // Older kernels need the number. A process that is frozen alive keeps it reserved.
        if self.signal(libc::SIGSTOP, 0) && self.is_alive() {
            // SAFETY: takes only numbers.
            unsafe { libc::killpg(self.pid, libc::SIGKILL) };
        }
    }

    fn signal(&self, signal: c_int, flags: c_uint) -> bool {
        let (fd, info) = (self.fd.as_raw_fd(), ptr::null::<libc::siginfo_t>());
        // SAFETY: takes only numbers and a null `siginfo_t`.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, signal, info, flags) == 0 }
    }

    fn is_alive(&self) -> bool {
        let mut exit = libc::pollfd { fd: self.fd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: one entry, as stated.
        unsafe { libc::poll(&mut exit, 1, 0) == 0 }
    }
}
