//! Starts a worker so that every process it starts can be ended with it.
//!
//! On Linux a keeper process holds the whole tree (`kept`). Elsewhere, or where no keeper can run,
//! the worker's process group and the process table have to do (`group`).

#![allow(unsafe_code, reason = "the system calls that rustix lacks are all made here")]

mod child;
pub(crate) mod cpu_clock;
mod detach;
mod group;
mod handle;
#[cfg(target_os = "linux")]
mod kept;
mod launch;
#[path = "../../keeper/lease.rs"]
#[allow(dead_code, reason = "the keeper uses the rest")]
mod lease;
#[cfg(all(feature = "tmux", not(target_os = "linux")))]
mod no_pane;
mod orderly;
#[cfg(target_os = "linux")]
mod pidfd;
#[path = "../../keeper/procfs.rs"]
#[allow(dead_code, reason = "the keeper uses the rest")]
pub(crate) mod procfs;
#[cfg_attr(not(feature = "git"), allow(dead_code, reason = "only pipelines reclaim a lease"))]
mod reclaim;
pub(crate) mod table;
#[cfg(target_os = "linux")]
pub(crate) mod tcp_info;

#[cfg(all(test, target_os = "linux"))]
#[path = "../../keeper/main.rs"]
#[allow(dead_code, clippy::duplicate_mod, reason = "here only to be linted and tested")]
mod keeper_program;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::unix::pipe;

pub use detach::detach;
use group::Group;
pub(crate) use group::{Descendants, refresh_descendants, refresh_stale_descendants};
#[cfg(all(feature = "tmux", target_os = "linux"))]
pub(crate) use kept::pane::PaneLaunch;
use launch::ResolvedLaunch;
pub(crate) use launch::{Launch, find_program};
#[cfg(all(feature = "tmux", not(target_os = "linux")))]
pub(crate) use no_pane::PaneLaunch;
pub(crate) use orderly::{end_in_order, kill};
#[cfg(feature = "git")]
pub(crate) use {
    lease::is_granted,
    reclaim::{ask_keeper_to_stop, is_in_use, reclaim},
};

/// Longer than any run, and short enough to add to an `Instant`.
const MAX_GRACE: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How a worker's processes are tracked, so that they can all be ended.
///
/// A keeper is a small process that runs as the worker's parent, on behalf of the host (the program
/// that uses seats). It ends every process that the worker started, including daemons, even if the
/// host is killed. It needs Linux, but no privileges.
///
/// Without a keeper, seats ends the worker's process group and the descendants that it finds in the
/// process table, and only if the host is still alive. It misses a daemon that detaches at once and
/// clears its environment. The worker gets one more variable, named `SEATS_TREE_` and a random id.
///
/// ```
/// # use seats_adapters::{Keeper, Program};
/// let never_without_one = Program::new("agent").keeper(Keeper::Required);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keeper {
    /// Use the embedded keeper. If it cannot run, log a warning and go without.
    #[default]
    Preferred,
    /// Use the embedded keeper. If it cannot run, fail without starting the worker.
    Required,
    /// Use an installed copy of [`Keeper::program`]. If it cannot run, fail without starting the
    /// worker.
    At(PathBuf),
    /// Use no keeper, as on macOS.
    Off,
}

impl Keeper {
    /// The embedded keeper's executable, or `None` if there is none for this target.
    ///
    /// A host that may only run installed programs can install this and name it in [`Keeper::At`].
    pub fn program() -> Option<&'static [u8]> {
        static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/seats-keeper"));
        (!PROGRAM.is_empty()).then_some(PROGRAM)
    }
}

/// Why a worker was not started.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SpawnError {
    #[error("the program cannot be run: {0}")]
    Program(io::Error),
    #[error("the working folder cannot be entered: {0}")]
    Folder(io::Error),
    /// `WouldBlock` if another worker has it.
    #[error("the lease cannot be taken: {0}")]
    Lease(io::Error),
    #[error("the keeper cannot be run: {0}")]
    NoKeeper(io::Error),
    #[error("the system could not start a process: {0}")]
    System(io::Error),
}

impl SpawnError {
    /// Blames `culprit` for `error`, unless the system merely ran out of something.
    fn blame(culprit: fn(io::Error) -> Self, error: io::Error) -> Self {
        if is_shortage(&error) { Self::System(error) } else { culprit(error) }
    }
}

/// Whether the host lacked a descriptor, a process or memory, which may pass.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM))
}

/// A running worker.
#[derive(Debug)]
pub(crate) struct Spawned {
    pub stdin: pipe::Sender,
    pub stdout: pipe::Receiver,
    pub stderr: pipe::Receiver,
    pub tree: Tree,
}

/// What is known once a tree has been stopped or released.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TreeOutcome {
    /// How the leader ended.
    pub status: Option<ExitStatus>,
    /// How many processes still live. Known only if a keeper held the tree to the end.
    pub survivors: Option<u32>,
}

/// A process that was found in a run's tree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Target {
    pub pid: i32,
    /// Tells it from a later process with the same pid.
    pub started: u64,
    pub parent: i32,
}

impl Target {
    fn of(pid: i32, stat: &procfs::Stat) -> Self {
        Self { pid, started: stat.started, parent: stat.parent }
    }
}

/// Starts a worker. If this future is dropped, the worker is stopped or never started.
pub(crate) async fn spawn(launch: Launch) -> Result<Spawned, SpawnError> {
    unblock(move || spawn_blocking(launch)).await
}

/// Runs `work` where it may block, unless this future is dropped first.
async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SpawnError> + Send + 'static,
) -> Result<T, SpawnError> {
    // A tree that nobody receives is dropped, which stops it.
    seats_core::unblock(work).await.map_err(SpawnError::System)?
}

fn spawn_blocking(launch: Launch) -> Result<Spawned, SpawnError> {
    let worker = ResolvedLaunch::resolve(&launch)?;
    match &launch.keeper {
        Keeper::Off => spawn_group(&worker),
        Keeper::Required => spawn_kept(&worker, None),
        Keeper::At(keeper) => spawn_kept(&worker, Some(keeper)),
        Keeper::Preferred => match spawn_kept(&worker, None) {
            Err(SpawnError::NoKeeper(error)) => {
                tracing::warn!(%error, "no keeper: some of the worker's processes may escape");
                spawn_group(&worker)
            }
            result => result,
        },
    }
}

fn spawn_group(worker: &ResolvedLaunch<'_>) -> Result<Spawned, SpawnError> {
    with_pipes(|stdio| Group::spawn(worker, stdio).map(Tree::Group))
}

#[cfg(target_os = "linux")]
fn spawn_kept(
    worker: &ResolvedLaunch<'_>,
    keeper: Option<&PathBuf>,
) -> Result<Spawned, SpawnError> {
    with_pipes(|stdio| kept::spawn(worker, keeper.map(PathBuf::as_path), stdio).map(Tree::Kept))
}

#[cfg(not(target_os = "linux"))]
fn spawn_kept(_: &ResolvedLaunch<'_>, _: Option<&PathBuf>) -> Result<Spawned, SpawnError> {
    Err(needs_linux())
}

#[cfg(not(target_os = "linux"))]
fn needs_linux() -> SpawnError {
    SpawnError::NoKeeper(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"))
}

/// The worker's ends of its stdin, stdout and stderr.
type Stdio = [OwnedFd; 3];

fn with_pipes(
    start: impl FnOnce(Stdio) -> Result<Tree, SpawnError>,
) -> Result<Spawned, SpawnError> {
    let (their_stdin, stdin) = pipe_to_worker().map_err(SpawnError::System)?;
    let (their_stdout, stdout) = pipe_from_worker().map_err(SpawnError::System)?;
    let (their_stderr, stderr) = pipe_from_worker().map_err(SpawnError::System)?;
    let tree = start([their_stdin.into(), their_stdout.into(), their_stderr.into()])?;
    Ok(Spawned { stdin, stdout, stderr, tree })
}

fn pipe_to_worker() -> io::Result<(PipeReader, pipe::Sender)> {
    let (theirs, ours) = io::pipe()?;
    Ok((theirs, pipe::Sender::from_owned_fd(ours.into())?))
}

fn pipe_from_worker() -> io::Result<(PipeWriter, pipe::Receiver)> {
    let (ours, theirs) = io::pipe()?;
    Ok((theirs, pipe::Receiver::from_owned_fd(ours.into())?))
}

/// A worker and all that it has started.
///
/// Dropping it, in a runtime or not, begins a stop with the launch's grace and does not wait.
#[derive(Debug)]
pub(crate) enum Tree {
    #[cfg(target_os = "linux")]
    Kept(kept::Kept),
    Group(Group),
}

/// Evaluates one expression for whichever kind of tree this is.
macro_rules! either {
    ($tree:expr, $inner:ident => $body:expr) => {
        match $tree {
            #[cfg(target_os = "linux")]
            Tree::Kept($inner) => $body,
            Tree::Group($inner) => $body,
        }
    };
}

impl Tree {
    /// The pid of the process that was launched.
    pub(crate) fn leader(&self) -> u32 {
        either!(self, tree => tree.leader())
    }

    /// The keeper's pid, or `None` if there is none.
    pub(crate) fn keeper(&self) -> Option<u32> {
        either!(self, tree => tree.keeper())
    }

    /// What is known of the tree where no keeper holds it, if there is a process table.
    pub(crate) fn descendants(&self) -> Option<Arc<Descendants>> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Kept(_) => None,
            Self::Group(group) => group.descendants(),
        }
    }

    /// Waits for the leader to exit. `None` if its status is lost, as when the keeper is killed.
    ///
    /// Cancel-safe and repeatable.
    pub(crate) async fn leader_exit(&mut self) -> Option<ExitStatus> {
        either!(self, tree => tree.leader_exit().await)
    }

    /// Sends SIGTERM, then SIGKILL after `grace`, and returns once the tree is empty or has outlasted
    /// SIGKILL by five seconds. A zero grace skips SIGTERM.
    ///
    /// The stop carries on if this future is dropped, and a later call can shorten its grace.
    pub(crate) async fn stop(&mut self, grace: Duration) -> TreeOutcome {
        either!(self, tree => tree.stop(grace.min(MAX_GRACE)).await)
    }

    /// Spares and counts what the leader left behind.
    ///
    /// If the leader still runs or a stop has begun, this is a stop with the launch's grace.
    pub(crate) async fn release(&mut self) -> TreeOutcome {
        either!(self, tree => tree.release().await)
    }
}
