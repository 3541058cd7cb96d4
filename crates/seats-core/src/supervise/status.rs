//! Where a run stands, in each of its phases.

use std::time::Duration;

use tokio::time::Instant;

use crate::contract::failure::FailureKind;
use crate::contract::observation::Wait;
use crate::contract::state::State;
use crate::decide::watchdog::CurrentWait;

/// Where a run stands at one moment, from before its start until after its end.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunStatus {
    /// What the supervisor is doing.
    pub phase: RunPhase,
    /// How many workers have been started so far.
    pub attempts: u32,
    /// How long this phase has lasted.
    pub elapsed: Duration,
    /// What is left of the phase's own limit, if it has one: the start-up window, the window of the
    /// present wait, the grace period, the pause before a retry, or the wait that a provider asked for.
    pub time_left: Option<Duration>,
    /// Why the worker is being stopped, why the run is in a backoff or queued, or why it ended.
    pub failure: Option<FailureKind>,
    /// What the worker is waiting for, while the phase is [`RunPhase::Running`].
    pub worker: Option<Status>,
}

/// The phases of a run. Each attempt goes from `Starting` to `Stopping`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunPhase {
    /// Supervision has not begun.
    Pending,
    /// The adapter is checking the task, and starting a worker.
    Starting,
    /// A worker is being watched.
    Running,
    /// The attempt has its result, and its worker's processes are being ended.
    Stopping,
    /// The next attempt is being held back.
    Backoff,
    /// The run has its record, or was dropped.
    Ended,
    /// The run waits for its [account](crate::account): for the provider if there is a
    /// [`failure`](RunStatus::failure), and otherwise for a place under the account's limit.
    Queued,
}

/// Where an attempt stands at one moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The classifier's latest verdict.
    pub state: State,
    /// What the worker is waiting for.
    pub waiting_for: Wait,
    /// How long that wait has been without progress.
    pub quiet_for: Duration,
    /// How much of its window is left, unless that is off.
    pub window_left: Option<Duration>,
}

/// What the run last wrote down. A [`RunStatus`] is this, read against the clock.
#[derive(Debug, Clone)]
pub(super) struct CurrentPhase {
    pub(super) phase: RunPhase,
    pub(super) attempts: u32,
    pub(super) since: Instant,
    pub(super) limit: Option<Duration>,
    pub(super) failure: Option<FailureKind>,
    /// Its times count from `since`.
    pub(super) wait: Option<CurrentWait>,
}

impl CurrentPhase {
    /// A phase that begins now.
    pub(super) fn new(phase: RunPhase, attempts: u32) -> Self {
        Self { phase, attempts, since: Instant::now(), limit: None, failure: None, wait: None }
    }

    pub(super) fn status(&self) -> RunStatus {
        let elapsed = self.since.elapsed();
        let worker = self.wait.map(|wait| Status {
            state: wait.state,
            waiting_for: wait.wait,
            quiet_for: elapsed.saturating_sub(wait.since),
            window_left: wait.deadline.map(|deadline| deadline.saturating_sub(elapsed)),
        });
        let limit = self.wait.map_or(self.limit, |wait| wait.deadline);
        RunStatus {
            phase: self.phase.clone(),
            attempts: self.attempts,
            elapsed,
            time_left: limit.map(|limit| limit.saturating_sub(elapsed)),
            failure: self.failure,
            worker,
        }
    }
}
