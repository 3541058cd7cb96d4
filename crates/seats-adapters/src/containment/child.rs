//! A child of the host, waited for without a SIGCHLD handler.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

use rustix::io::retry_on_intr;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use tokio::runtime::Handle;
use tokio::sync::watch;

/// How often a child is looked at, when there is no better way to wait for it.
const POLL: Duration = Duration::from_millis(50);

/// A child that is reaped only when this is dropped, so that until then its pid and the number of
/// its process group cannot be given to a stranger.
#[derive(Debug)]
pub(super) struct Child {
    pid: Pid,
    /// Closed by the thread that waits where there is no pidfd. Kept so that there is only one.
    waiter: OnceLock<watch::Receiver<()>>,
}

impl Child {
    /// Takes charge of a child that nothing else will reap.
    pub(super) fn new(pid: i32) -> Self {
        let pid = Pid::from_raw(pid).expect("a child's pid is positive");
        Self { pid, waiter: OnceLock::new() }
    }

    pub(super) fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    #[cfg(target_os = "linux")]
    pub(super) fn signal(&self, signal: Signal) {
        if self.is_ours() {
            let _ = process::kill_process(self.pid, signal);
        }
    }

    /// Signals the group that this child leads.
    pub(super) fn signal_group(&self, signal: Signal) {
        if self.is_ours() {
            let _ = process::kill_process_group(self.pid, signal);
        }
    }

    /// Whether a signal to the group that this child leads would reach any process.
    pub(super) fn can_reach_group(&self) -> bool {
        self.is_ours() && process::test_kill_process_group(self.pid).is_ok()
    }

    /// A host that ignores SIGCHLD, or reaps every child, may have freed the pid already.
    fn is_ours(&self) -> bool {
        peek(self.pid, WaitIdOptions::NOHANG).is_ok()
    }

    /// How the child ended, if it has and the host has not reaped it.
    pub(super) fn status(&self) -> Option<ExitStatus> {
        peek(self.pid, WaitIdOptions::NOHANG).ok().flatten()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(peek(self.pid, WaitIdOptions::NOHANG), Ok(None))
    }

    /// Waits for the child to exit. Cancel-safe.
    pub(super) async fn exited(&self) {
        if !self.is_running() {
            return;
        }
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = super::pidfd::PidFd::open(self.pid())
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
        let is_unreaped =
            move || wait(pid, WaitIdOptions::NOHANG).is_ok_and(|status| status.is_none());
        // A thread comes first: there may be no runtime, or one that is shutting down.
        if !is_unreaped() || in_background(move || drop(wait(pid, WaitIdOptions::empty()))).is_ok()
        {
            return;
        }
        // A zombie would count for good against the very limit that has just been reached.
        let Ok(runtime) = Handle::try_current() else {
            let pid = pid.as_raw_pid();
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

fn start_waiter(pid: Pid) -> watch::Receiver<()> {
    let (sender, receiver) = watch::channel(());
    let _ = in_background(move || {
        let _ = peek(pid, WaitIdOptions::empty());
        drop(sender);
    });
    receiver
}

/// Like `wait`, but leaves the child unreaped.
fn peek(pid: Pid, flags: WaitIdOptions) -> io::Result<Option<ExitStatus>> {
    wait(pid, flags | WaitIdOptions::NOWAIT)
}

fn wait(pid: Pid, flags: WaitIdOptions) -> io::Result<Option<ExitStatus>> {
    let flags = flags | WaitIdOptions::EXITED;
    let Some(status) = retry_on_intr(|| process::waitid(WaitId::Pid(pid), flags))? else {
        return Ok(None);
    };
    // `ExitStatus` can only be built from the encoding that `waitpid` uses.
    let core_dump = if status.dumped() { 0x80 } else { 0 };
    let exited = status.exit_status().map(|code| code << 8);
    let killed = status.terminating_signal().map(|signal| signal | core_dump);
    Ok(exited.or(killed).map(ExitStatus::from_raw))
}
