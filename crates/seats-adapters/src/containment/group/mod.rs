//! Holds a worker where there is no keeper: by its process group, and by looking for its other
//! descendants in the process table.

mod descendants;
mod marker;
mod scan;
mod stop;
mod tracker;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::descendants::Descendants;
use self::marker::Marker;
use self::stop::Stop;
use self::tracker::Tracked;
pub(crate) use self::tracker::{refresh_descendants, refresh_stale_descendants};
use super::child::Child;
use super::detach::start_afresh;
use super::procfs::Stat;
use super::{ResolvedLaunch, SpawnError, Stdio, TreeOutcome, lease};

#[derive(Debug)]
pub(crate) struct Group {
    pid: u32,
    grace: Duration,
    state: State,
}

#[derive(Debug)]
enum State {
    Held { processes: Arc<Processes>, stop: Option<Stop> },
    Over(Option<ExitStatus>),
}

#[derive(Debug)]
struct Processes {
    leader: Child,
    /// `None` where there is no process table.
    descendants: Option<Tracked>,
}

impl Processes {
    fn living(&self) -> impl Iterator<Item = (i32, Stat)> {
        self.descendants.iter().flat_map(|descendants| descendants.living())
    }
}

impl Group {
    pub(super) fn spawn(worker: &ResolvedLaunch<'_>, stdio: Stdio) -> Result<Self, SpawnError> {
        let [stdin, stdout, stderr] = stdio;
        let (mut command, marker) = (Command::new(&worker.program), Marker::new());
        command.arg0(worker.name).args(worker.args).env_clear().envs(&worker.env);
        command.env(marker.name(), "1").stdin(stdin).stdout(stdout).stderr(stderr);
        if let Some(cwd) = worker.cwd {
            command.current_dir(cwd);
        }
        // With no keeper to hold the lock, the worker does.
        let lease =
            worker.lease.as_deref().map(lease::take).transpose().map_err(SpawnError::Lease)?;
        // SAFETY: `start_afresh` neither allocates nor locks, so it may run between fork and exec.
        unsafe { command.pre_exec(move || start_afresh(lease.as_ref())) };
        let pid =
            command.spawn().map_err(|error| SpawnError::blame(SpawnError::Program, error))?.id();
        // It holds descriptors, and reading the table needs one.
        drop(command);
        let leader = Child::new(pid.cast_signed());
        let descendants = Descendants::of(leader.pid(), marker).map(Tracked::new);
        let processes = Arc::new(Processes { leader, descendants });
        Ok(Self { pid, grace: worker.grace, state: State::Held { processes, stop: None } })
    }

    pub(super) fn leader(&self) -> u32 {
        self.pid
    }

    pub(super) fn keeper(&self) -> Option<u32> {
        None
    }

    pub(super) fn descendants(&self) -> Option<Arc<Descendants>> {
        let State::Held { processes, .. } = &self.state else { return None };
        processes.descendants.as_deref().cloned()
    }

    pub(super) async fn leader_exit(&mut self) -> Option<ExitStatus> {
        if let State::Held { processes, .. } = &self.state {
            processes.leader.exited().await;
        }
        self.status()
    }

    pub(super) async fn stop(&mut self, grace: Duration) -> TreeOutcome {
        if let Some(stop) = self.stop_within(grace) {
            stop.finished().await;
        }
        self.let_go()
    }

    pub(super) async fn release(&mut self) -> TreeOutcome {
        match &self.state {
            State::Held { processes, stop: None } if !processes.leader.is_running() => {
                self.let_go()
            }
            _ => self.stop(self.grace).await,
        }
    }

    fn status(&self) -> Option<ExitStatus> {
        match &self.state {
            State::Held { processes, .. } => processes.leader.status(),
            State::Over(status) => *status,
        }
    }

    fn stop_within(&mut self, grace: Duration) -> Option<&mut Stop> {
        let State::Held { processes, stop } = &mut self.state else { return None };
        let stop = stop.get_or_insert_with(|| Stop::begin(processes, grace));
        stop.shorten_to(grace);
        Some(stop)
    }

    /// Reaps the leader, after which the group can no longer be signalled.
    fn let_go(&mut self) -> TreeOutcome {
        let status = self.status();
        self.state = State::Over(status);
        TreeOutcome { status, survivors: None }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.stop_within(self.grace);
        // Not left to the thread: a host that is about to exit should get at least this far.
        if let State::Held { processes, stop: Some(stop) } = &self.state {
            stop.signal_now(processes);
        }
    }
}
