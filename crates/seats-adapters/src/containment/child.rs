//! A child of the host, waited for without a SIGCHLD handler.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem, thread};

use libc::{c_int, pid_t};
use tokio::runtime::Handle;
use tokio::sync::watch;

/// How often a child is looked at, when there is no better way to wait for it.
const POLL: Duration = Duration::from_millis(50);

/// A child that is reaped only when this is dropped, so that until then its pid and the number of
/// its process group cannot be given to a stranger.
#[derive(Debug)]
pub(super) struct Child {
    pid: pid_t,
    /// Closed by the thread that waits where there is no pidfd. Kept so that there is only one.
    waiter: OnceLock<watch::Receiver<()>>,
}

impl Child {
    /// Takes charge of a child that nothing else will reap.
    pub(super) fn new(pid: pid_t) -> Self {
        Self { pid, waiter: OnceLock::new() }
    }

    #[cfg(target_os = "linux")]
    pub(super) fn pid(&self) -> pid_t {
        self.pid
    }

    #[cfg(target_os = "linux")]
    pub(super) fn signal(&self, signal: c_int) {
        self.kill(self.pid, signal);
    }

    /// Signals the group that this child leads. False if that reached nobody.
    pub(super) fn signal_group(&self, signal: c_int) -> bool {
        self.kill(-self.pid, signal)
    }

    fn kill(&self, target: pid_t, signal: c_int) -> bool {
        // A host that ignores SIGCHLD, or reaps every child, may have freed the pid already.
        let is_ours = peek(self.pid, libc::WNOHANG).is_ok();
        // SAFETY: takes only numbers.
        is_ours && unsafe { libc::kill(target, signal) } == 0
    }

    /// How the child ended, if it has and the host has not reaped it.
    pub(super) fn status(&self) -> Option<ExitStatus> {
        peek(self.pid, libc::WNOHANG).ok().flatten()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(peek(self.pid, libc::WNOHANG), Ok(None))
    }

    /// Waits for the child to exit. Cancel-safe.
    pub(super) async fn exited(&self) {
        if !self.is_running() {
            return;
        }
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = super::pidfd::PidFd::open(self.pid)
            && pidfd.exited().await.is_ok()
        {
            return;
        }
        let _ = self.waiter.get_or_init(|| start_waiter(self.pid)).clone().changed().await;
        // Only if there was neither a descriptor nor a thread to be had.
        while self.is_running() {
            tokio::time::sleep(POLL).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let pid = self.pid;
        let is_unreaped = move || wait(pid, libc::WNOHANG).is_ok_and(|status| status.is_none());
        // A thread comes first: there may be no runtime, or one that is shutting down.
        if !is_unreaped() || in_background(move || drop(wait(pid, 0))).is_ok() {
            return;
        }
        // A zombie would count for good against the very limit that has just been reached.
        let Ok(runtime) = Handle::try_current() else {
            return tracing::warn!(pid, "no thread to reap a child, which will stay a zombie");
        };
        runtime.spawn(async move {
            while is_unreaped() {
                tokio::time::sleep(POLL).await;
            }
        });
    }
}

/// Runs `work`, which mostly sleeps, on a thread that nobody joins.
pub(super) fn in_background(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("seats-reaper".into()).spawn(work).map(drop)
}

fn start_waiter(pid: pid_t) -> watch::Receiver<()> {
    let (sender, receiver) = watch::channel(());
    let _ = in_background(move || {
        let _ = peek(pid, 0);
        drop(sender);
    });
    receiver
}

/// Like `wait`, but leaves the child unreaped.
fn peek(pid: pid_t, flags: c_int) -> io::Result<Option<ExitStatus>> {
    wait(pid, flags | libc::WNOWAIT)
}

fn wait(pid: pid_t, flags: c_int) -> io::Result<Option<ExitStatus>> {
    // SAFETY: a `siginfo_t` is plain data.
    let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
    // SAFETY: writes only `info`.
    while unsafe { libc::waitid(libc::P_PID, pid as _, &mut info, libc::WEXITED | flags) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    // SAFETY: `info` describes a child, or is still zeroed.
    let code = unsafe { info.si_status() };
    // `ExitStatus` can only be built from the encoding that `waitpid` uses.
    Ok(match info.si_code {
        libc::CLD_EXITED => Some(ExitStatus::from_raw(code << 8)),
        libc::CLD_KILLED => Some(ExitStatus::from_raw(code)),
        libc::CLD_DUMPED => Some(ExitStatus::from_raw(code | 0x80)),
        _ => None,
    })
}
