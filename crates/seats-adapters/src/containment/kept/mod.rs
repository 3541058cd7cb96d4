//! Holds a worker's whole tree through a keeper process. This is the host's side of their talk.

mod exec;
mod image;
#[cfg(feature = "tmux")]
pub(super) mod pane;
#[path = "../../../keeper/protocol.rs"]
#[allow(dead_code, reason = "the keeper uses the other half")]
mod protocol;
mod start;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, SendFlags, Shutdown};
use rustix::process::Signal;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::TreeOutcome;
use super::child::Child;
use super::pidfd::PidFd;
use protocol::{FINAL_WAIT, Frame, Order, Report};
pub(super) use start::spawn;

/// How late a keeper may be before the host stops waiting for it.
const LATENESS: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Kept {
    connection: KeeperConnection,
    keeper_pid: u32,
    /// `None` once it has been reaped.
    keeper: Option<KeeperProcess>,
    leader_pid: u32,
    /// For killing the leader's group if the keeper is lost.
    leader: Option<PidFd>,
    grace: Duration,
    /// When the keeper must have finished, once it has been told to.
    due: Option<Instant>,
    finished: bool,
    outcome: TreeOutcome,
}

impl Kept {
    pub(super) fn leader(&self) -> u32 {
        self.leader_pid
    }

    pub(super) fn keeper(&self) -> Option<u32> {
        Some(self.keeper_pid)
    }

    pub(super) async fn leader_exit(&mut self) -> Option<ExitStatus> {
        while self.outcome.status.is_none() && !self.finished {
            let report = self.connection.receive().await;
            self.note(report);
        }
        self.outcome.status
    }

    pub(super) async fn stop(&mut self, grace: Duration) -> TreeOutcome {
        self.finish(Order::Stop { grace }, grace).await
    }

    pub(super) async fn release(&mut self) -> TreeOutcome {
        self.finish(Order::Release, self.grace).await
    }

    async fn finish(&mut self, order: Order, grace: Duration) -> TreeOutcome {
        let mut due = Instant::now() + grace + FINAL_WAIT + LATENESS;
        match self.due {
            // An earlier order will finish sooner. Repeats would only fill the socket.
            Some(earlier) if earlier <= due => due = earlier,
            _ => {
                // A keeper that cannot be told has finished or died, and its reports say which.
                let _ = send(&self.connection.socket, &order.encode());
                self.wake_keeper();
            }
        }
        self.due = Some(due);

        while !self.finished {
            let report = match timeout_at(due, self.connection.receive()).await {
                Ok(report) => report,
                // The host may be the one that is late.
                Err(_) => self.connection.receive_now().unwrap_or(None),
            };
            self.note(report);
        }
        if let Some(keeper) = self.keeper.take() {
            // So that not even a zombie is left when this returns.
            let _ = timeout(LATENESS, keeper.exited()).await;
        }
        self.outcome
    }

    /// `None` means that the keeper is lost.
    fn note(&mut self, report: Option<Report>) {
        match report {
            Some(Report::LeaderExited { wait_status }) => {
                self.outcome.status = Some(ExitStatus::from_raw(wait_status));
                return;
            }
            Some(Report::Finished { survivors }) => {
                self.outcome.survivors = survivors.try_into().ok();
            }
            _ => {
                tracing::warn!(keeper = self.keeper_pid, "lost the keeper: processes may survive");
                if let Some(leader) = &self.leader {
                    leader.kill_group();
                }
            }
        }
        self.finished = true;
    }

    /// SIGSTOP is the one signal short of SIGKILL that the keeper cannot block.
    fn wake_keeper(&self) {
        if let Some(keeper) = &self.keeper {
            keeper.wake();
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // The keeper may have been killed while nobody was listening.
        while !self.finished
            && let Ok(report) = self.connection.receive_now()
        {
            self.note(report);
        }
        // Closing would not be enough if a forked copy of the host also holds the socket.
        let _ = net::shutdown(&self.connection.socket, Shutdown::Write);
        self.wake_keeper();
    }
}

#[derive(Debug)]
enum KeeperProcess {
    Child(Child),
    /// tmux's child, on which an old kernel gives no handle.
    #[cfg(feature = "tmux")]
    InPane(Option<PidFd>),
}

impl KeeperProcess {
    fn wake(&self) {
        match self {
            Self::Child(child) => child.signal(Signal::CONT),
            // tmux wakes a stopped pane by itself.
            #[cfg(feature = "tmux")]
            Self::InPane(_) => {}
        }
    }

    async fn exited(self) {
        match self {
            Self::Child(child) => child.exited().await,
            #[cfg(feature = "tmux")]
            Self::InPane(handle) => {
                if let Some(handle) = handle {
                    let _ = handle.exited().await;
                }
            }
        }
    }
}

/// The socket, with any part of a report that has been read from it.
#[derive(Debug)]
struct KeeperConnection {
    socket: UnixStream,
    frame: Frame,
    filled: usize,
}

impl KeeperConnection {
    /// The next report, or `None` if there will be no more. Cancel-safe.
    async fn receive(&mut self) -> Option<Report> {
        let Self { socket, frame, filled } = self;
        let read = || read_report(socket, frame, filled);
        socket.async_io(tokio::io::Interest::READABLE, read).await.ok()?
    }

    /// Like `receive`, but needs no runtime, and fails rather than wait.
    fn receive_now(&mut self) -> io::Result<Option<Report>> {
        read_report(&self.socket, &mut self.frame, &mut self.filled)
    }
}

/// Fails only with `WouldBlock`.
fn read_report(
    socket: &UnixStream,
    frame: &mut Frame,
    filled: &mut usize,
) -> io::Result<Option<Report>> {
    while *filled < frame.len() {
        match rustix::io::read(socket, &mut frame[*filled..]) {
            Err(Errno::WOULDBLOCK) => return Err(Errno::WOULDBLOCK.into()),
            Ok(0) | Err(_) => return Ok(None),
            Ok(read) => *filled += read,
        }
    }
    *filled = 0;
    Ok(Report::decode(*frame))
}

/// Writes all of `bytes`, without raising SIGPIPE in a host that does not ignore it.
fn send(socket: &impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let sent = retry_on_intr(|| net::send(socket, bytes, SendFlags::NOSIGNAL))?;
        bytes = &bytes[sent..];
    }
    Ok(())
}
