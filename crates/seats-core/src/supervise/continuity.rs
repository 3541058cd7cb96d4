//! What one turn of a conversation leaves for the next.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, watch};

use super::allowances::Allowances;
use super::warm::{IdleWorker, WorkerKey};
use crate::contract::adapter::Worker;
use crate::contract::ending::Ending;
use crate::support::panics::lock;

#[derive(Clone)]
pub(super) struct Continuity {
    pub(super) stays_warm: bool,
    pub(super) idle_limit: Option<Duration>,
    pub(super) allowances: Allowances,
    position: Arc<Mutex<Option<Position>>>,
    /// Locked for the length of a turn.
    idle: Arc<tokio::sync::Mutex<Option<IdleWorker>>>,
    /// Has a receiver for as long as a worker is idle or being stopped.
    workers: watch::Sender<()>,
}

/// Where the next turn goes on.
#[derive(Clone)]
pub(super) struct Position {
    pub(super) id: String,
    pub(super) is_fallback: bool,
}

impl Continuity {
    pub(super) fn new(idle_limit: Option<Duration>) -> Self {
        let (allowances, position, idle, workers) = Default::default();
        Self { stays_warm: true, idle_limit, allowances, position, idle, workers }
    }

    pub(super) fn position(&self) -> Option<Position> {
        lock(&self.position).clone()
    }

    /// Waits until no other turn is running.
    pub(super) async fn begin_turn(&self) -> CurrentTurn {
        CurrentTurn { idle: Arc::clone(&self.idle).lock_owned().await, continuity: self.clone() }
    }
}

/// One turn's sole use of its conversation.
pub(super) struct CurrentTurn {
    pub(super) continuity: Continuity,
    idle: OwnedMutexGuard<Option<IdleWorker>>,
}

impl CurrentTurn {
    pub(super) fn move_to(&self, position: Position) {
        *lock(&self.continuity.position) = Some(position);
    }

    /// The idle worker if it has this key, and otherwise its ending. `None` if there is none.
    pub(super) async fn take_worker(
        &mut self,
        key: Option<&WorkerKey>,
    ) -> Option<Result<Box<dyn Worker>, Ending>> {
        let Some(idle) = self.idle.take() else {
            // Whoever began to stop the last one may not have waited for it.
            self.continuity.workers.closed().await;
            return None;
        };
        Some(idle.take(key).await)
    }

    pub(super) fn keep_worker(&mut self, worker: Box<dyn Worker>, key: WorkerKey, grace: Duration) {
        let Continuity { idle_limit, workers, .. } = &self.continuity;
        *self.idle = Some(IdleWorker::new(worker, key, *idle_limit, grace, workers.subscribe()));
    }
}
