//! What one turn of a conversation leaves for the next.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, watch};

use super::allowances::Allowances;
use super::warm::{IdleWorker, InUse, WorkerKey};
use crate::contract::adapter::{Attempt, Worker};
use crate::contract::ending::Ending;
use crate::contract::record::Record;
use crate::support::panics::lock;

#[derive(Clone)]
pub(super) struct Continuity {
    pub(super) stays_warm: bool,
    pub(super) idle_limit: Option<Duration>,
    pub(super) allowances: Allowances,
    position: Arc<Mutex<Option<Position>>>,
    /// Locked for the length of a turn.
    last_worker: Arc<tokio::sync::Mutex<LastWorker>>,
    /// Has a receiver for as long as a worker is idle or being stopped.
    workers: watch::Sender<()>,
}

/// Where the next turn goes on.
#[derive(Clone)]
pub(super) struct Position {
    pub(super) id: String,
    pub(super) is_fallback: bool,
    /// Whether it holds work that a later prompt may rely on.
    has_history: bool,
}

#[derive(Default)]
struct LastWorker {
    idle: Option<IdleWorker>,
    /// It was not seen to stop, so no other may start.
    may_be_running: bool,
}

impl Continuity {
    pub(super) fn new(idle_limit: Option<Duration>) -> Self {
        let (allowances, position, last_worker, workers) = Default::default();
        Self { stays_warm: true, idle_limit, allowances, position, last_worker, workers }
    }

    pub(super) fn position(&self) -> Option<Position> {
        lock(&self.position).clone()
    }

    /// Waits until no other turn is running.
    pub(super) async fn begin_turn(&self) -> CurrentTurn {
        CurrentTurn {
            last_worker: Arc::clone(&self.last_worker).lock_owned().await,
            continuity: self.clone(),
            is_fallback: false,
            has_named_conversation: false,
        }
    }
}

/// One turn's sole use of its conversation.
pub(super) struct CurrentTurn {
    continuity: Continuity,
    last_worker: OwnedMutexGuard<LastWorker>,
    /// Whether the present agent is the fallback.
    pub(super) is_fallback: bool,
    /// Whether the host gave the id of an earlier conversation to go on with.
    pub(super) has_named_conversation: bool,
}

impl CurrentTurn {
    pub(super) fn may_stay_warm(&self) -> bool {
        self.continuity.stays_warm
    }

    /// Has the next turn go on in the record's conversation. The fallback takes over only once it
    /// has answered, since that leaves the history behind.
    pub(super) fn note_position(&self, record: &Record, has_answered: bool) {
        let Some(id) = record.conversation_id.clone() else { return };
        if has_answered || !self.is_fallback {
            let mut position = lock(&self.continuity.position);
            let had_history = position.as_ref().is_some_and(|last| last.has_history);
            let has_history = has_answered || had_history || self.has_named_conversation;
            *position = Some(Position { id, is_fallback: self.is_fallback, has_history });
        }
    }

    /// Leaves a conversation in which the agent never answered, and says whether there was one.
    pub(super) fn forget_if_empty(&self) -> bool {
        let is_empty = |at: &mut Position| !at.has_history && !self.is_fallback;
        lock(&self.continuity.position).take_if(is_empty).is_some()
    }

    pub(super) fn goes_on_with_this_agent(&self) -> bool {
        self.continuity.position().is_some_and(|next| next.is_fallback == self.is_fallback)
    }

    /// The idle worker if it can take this attempt, and otherwise its ending. `None` if there is none.
    pub(super) async fn take_worker(
        &mut self,
        attempt: Option<&Attempt>,
    ) -> Option<Result<Box<dyn Worker>, Ending>> {
        let Some(idle) = self.last_worker.idle.take() else {
            // Whoever began to stop the last one may not have waited for it.
            self.continuity.workers.closed().await;
            return None;
        };
        let key = attempt.map(|attempt| WorkerKey::of(attempt, self.is_fallback));
        let taken = idle.take(key.as_ref()).await;
        self.last_worker.may_be_running |= taken.as_ref().is_err_and(|ending| !ending.is_gone());
        Some(taken)
    }

    pub(super) fn keep_worker(&mut self, worker: Box<dyn Worker>, attempt: &Attempt) {
        let (key, limit) = (WorkerKey::of(attempt, self.is_fallback), self.continuity.idle_limit);
        let idle = IdleWorker::new(worker, key, limit, attempt.grace, self.in_use());
        self.last_worker.idle = Some(idle);
    }

    pub(super) fn in_use(&self) -> InUse {
        self.continuity.workers.subscribe()
    }

    pub(super) fn may_be_running(&self) -> bool {
        self.last_worker.may_be_running
    }

    /// Says whether this turn's worker, or an earlier one, may still be running.
    pub(super) fn end(mut self, own_may_be_running: bool) -> bool {
        self.last_worker.may_be_running |= own_may_be_running;
        self.may_be_running()
    }
}
