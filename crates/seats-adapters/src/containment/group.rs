//! Holds a worker by its process group: the fallback where there is no keeper.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::sync::watch;

use super::child::{Child, in_background};
use super::detach::start_afresh;
use super::{ResolvedLaunch, SpawnError, Stdio, TreeOutcome, lease};

/// How long to wait for the group to empty after SIGKILL.
const FINAL_WAIT: Duration = Duration::from_secs(5);

/// Nothing announces that a group is empty, so a stop looks, ever less often, up to this interval.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Group {
    pid: u32,
    grace: Duration,
    state: State,
}

#[derive(Debug)]
enum State {
    Held { leader: Arc<Child>, stop: Option<Stop> },
    Over(Option<ExitStatus>),
}

impl Group {
    pub(super) fn spawn(worker: &ResolvedLaunch<'_>, stdio: Stdio) -> Result<Self, SpawnError> {
        let [stdin, stdout, stderr] = stdio;
        let mut command = Command::new(&worker.program);
        command.arg0(worker.name).args(worker.args).env_clear().envs(&worker.env);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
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
        let leader = Arc::new(Child::new(pid.cast_signed()));
        Ok(Self { pid, grace: worker.grace, state: State::Held { leader, stop: None } })
    }

    pub(super) fn leader(&self) -> u32 {
        self.pid
    }

    pub(super) fn keeper(&self) -> Option<u32> {
        None
    }

    pub(super) async fn leader_exit(&mut self) -> Option<ExitStatus> {
        if let State::Held { leader, .. } = &self.state {
            leader.exited().await;
        }
        self.status()
    }

    pub(super) async fn stop(&mut self, grace: Duration) -> TreeOutcome {
        if let Some(stop) = self.stop_within(grace) {
            let _ = stop.finished.changed().await;
        }
        self.let_go()
    }

    pub(super) async fn release(&mut self) -> TreeOutcome {
        match &self.state {
            State::Held { leader, stop: None } if !leader.is_running() => self.let_go(),
            _ => self.stop(self.grace).await,
        }
    }

    fn status(&self) -> Option<ExitStatus> {
        match &self.state {
            State::Held { leader, .. } => leader.status(),
            State::Over(status) => *status,
        }
    }

    fn stop_within(&mut self, grace: Duration) -> Option<&mut Stop> {
        let State::Held { leader, stop } = &mut self.state else { return None };
        let stop = stop.get_or_insert_with(|| Stop::begin(leader, grace));
        let mut kill_at = stop.kill_at.lock().unwrap_or_else(PoisonError::into_inner);
        *kill_at = (*kill_at).min(Instant::now() + grace);
        drop(kill_at);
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
    }
}

/// A stop that is under way. It has its own thread, so that it outlives its future and the runtime.
#[derive(Debug)]
struct Stop {
    kill_at: Arc<Mutex<Instant>>,
    /// Closed when the thread is done.
    finished: watch::Receiver<()>,
}

impl Stop {
    fn begin(leader: &Arc<Child>, grace: Duration) -> Self {
        // Not left to the thread: a host that is about to exit should get at least this far.
        leader.signal_group(if grace.is_zero() { Signal::KILL } else { Signal::TERM });
        leader.signal_group(Signal::CONT);

        let kill_at = Arc::new(Mutex::new(Instant::now() + grace));
        let (sender, finished) = watch::channel(());
        let thread = in_background({
            let (leader, kill_at) = (leader.clone(), kill_at.clone());
            move || {
                wait_until_empty(&leader, || {
                    *kill_at.lock().unwrap_or_else(PoisonError::into_inner)
                });
                // Even if it looks empty: a look can miss a process that is forking.
                leader.signal_group(Signal::KILL);
                let give_up_at = Instant::now() + FINAL_WAIT;
                wait_until_empty(&leader, || give_up_at);
                drop((leader, sender));
            }
        });
        if thread.is_err() {
            leader.signal_group(Signal::KILL);
        }
        Self { kill_at, finished }
    }
}

fn wait_until_empty(leader: &Child, deadline: impl Fn() -> Instant) {
    let mut pause = Duration::from_micros(250);
    while let Some(left) = deadline().checked_duration_since(Instant::now())
        && has_processes(leader)
    {
        thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn has_processes(leader: &Child) -> bool {
    if leader.is_running() {
        return true;
    }
    let reachable = leader.can_reach_group();
    // Linux counts zombies as reached, and the unreaped leader is one.
    #[cfg(target_os = "linux")]
    if reachable && super::procfs::is_usable() {
        return super::procfs::processes()
            .any(|(_, stat)| stat.alive && stat.group == leader.pid());
    }
    reachable
}
