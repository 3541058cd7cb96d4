//! Ends a leader's process group, and its known descendants outside that.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::sync::watch;

use super::{Processes, tracker};
use crate::containment::Target;
use crate::containment::child::in_background;
use crate::containment::handle::Handle;
use crate::containment::procfs::{self, Stat};

/// How long to wait for the processes to be gone after SIGKILL.
const FINAL_WAIT: Duration = Duration::from_secs(5);

/// Nothing announces that they are gone, so a stop looks, ever less often, up to this interval.
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// How long a look is waited for on a thread that may be the runtime's.
const BRIEF_PATIENCE: Duration = Duration::from_millis(250);

/// A stop that is under way. It has its own thread, so that it outlives its future and the runtime.
#[derive(Debug)]
pub(super) struct Stop {
    progress: Arc<Progress>,
    /// Closed when the thread is done.
    finished: watch::Receiver<()>,
}

#[derive(Debug)]
struct Progress {
    first_signal: Signal,
    is_group_signalled: AtomicBool,
    /// The pid and start time of each process outside the group that has had the first signal.
    signalled: Mutex<HashSet<(i32, u64)>>,
    kill_at: Mutex<Instant>,
}

impl Stop {
    pub(super) fn begin(processes: &Arc<Processes>, grace: Duration) -> Self {
        let progress = Arc::new(Progress {
            first_signal: if grace.is_zero() { Signal::KILL } else { Signal::TERM },
            is_group_signalled: AtomicBool::new(false),
            signalled: Mutex::default(),
            kill_at: Mutex::new(Instant::now() + grace),
        });
        let (sender, finished) = watch::channel(());
        let thread = in_background({
            let (processes, progress) = (processes.clone(), progress.clone());
            move || {
                progress.run(&processes);
                drop((processes, sender));
            }
        });
        if thread.is_err() {
            tracker::look(BRIEF_PATIENCE);
            kill(processes);
        }
        Self { progress, finished }
    }

    pub(super) fn shorten_to(&self, grace: Duration) {
        let mut kill_at = lock(&self.progress.kill_at);
        *kill_at = (*kill_at).min(Instant::now() + grace);
    }

    /// Sends the first signal now, unless the thread already has.
    pub(super) fn signal_now(&self, processes: &Processes) {
        self.progress.signal_all(processes, BRIEF_PATIENCE);
    }

    pub(super) async fn finished(&mut self) {
        let _ = self.finished.changed().await;
    }
}

impl Progress {
    fn run(&self, processes: &Processes) {
        self.signal_all(processes, tracker::PATIENCE);
        poll_until(
            || *lock(&self.kill_at),
            || {
                self.signal_orphans(processes);
                is_empty(processes)
            },
        );
        // Even if it looks empty: a look can miss a process that is forking.
        let give_up_at = Instant::now() + FINAL_WAIT;
        poll_until(
            || give_up_at,
            || {
                tracker::look(tracker::PATIENCE);
                kill(processes);
                is_empty(processes)
            },
        );
    }

    fn signal_all(&self, processes: &Processes, patience: Duration) {
        if self.is_group_signalled.load(Ordering::Acquire) {
            return;
        }
        // Parents are about to die, and with them the proof of whose their children are.
        tracker::look(patience);
        // These are listed first, or they would include what the group starts to clean up.
        let outside = outside_the_group(processes);
        if !self.is_group_signalled.swap(true, Ordering::AcqRel) {
            processes.leader.signal_group(self.first_signal);
            processes.leader.signal_group(Signal::CONT);
        }
        outside.iter().for_each(|(pid, stat)| self.signal_once(*pid, stat));
    }

    /// For those that were found late. One that has a parent may be a part of its clean-up.
    fn signal_orphans(&self, processes: &Processes) {
        let living: Vec<_> = processes.living().collect();
        let pids: HashSet<_> = living.iter().map(|(pid, _)| *pid).collect();
        for (pid, stat) in &living {
            if stat.group != processes.leader.pid() && !pids.contains(&stat.parent) {
                self.signal_once(*pid, stat);
            }
        }
    }

    fn signal_once(&self, pid: i32, stat: &Stat) {
        let is_first = lock(&self.signalled).insert((pid, stat.started));
        if is_first && let Some(handle) = Handle::open(&Target::of(pid, stat)) {
            handle.signal(self.first_signal);
            handle.signal(Signal::CONT);
        }
    }
}

fn kill(processes: &Processes) {
    processes.leader.signal_group(Signal::KILL);
    for (pid, stat) in outside_the_group(processes) {
        if let Some(handle) = Handle::open(&Target::of(pid, &stat)) {
            handle.signal(Signal::KILL);
        }
    }
}

fn outside_the_group(processes: &Processes) -> Vec<(i32, Stat)> {
    processes.living().filter(|(_, stat)| stat.group != processes.leader.pid()).collect()
}

fn is_empty(processes: &Processes) -> bool {
    let (leader, is_none_known) = (&processes.leader, || processes.living().next().is_none());
    if leader.is_running() || !is_none_known() {
        return false;
    }
    if processes.descendants.is_some() && tracker::look(tracker::PATIENCE) {
        return is_none_known();
    }
    let is_reachable = leader.can_reach_group();
    // Linux counts zombies as reached, and the unreaped leader is one.
    if is_reachable && procfs::is_usable() {
        return !procfs::processes().any(|(_, stat)| stat.alive && stat.group == leader.pid());
    }
    !is_reachable
}

/// Asks at least once.
fn poll_until(deadline: impl Fn() -> Instant, is_done: impl Fn() -> bool) {
    let mut pause = Duration::from_micros(250);
    while !is_done()
        && let Some(left) = deadline().checked_duration_since(Instant::now())
    {
        thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
