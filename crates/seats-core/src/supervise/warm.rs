//! Keeps a worker between two turns, and ends it when it is no longer wanted.

use std::time::Duration;

use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::{LATE_STOP, alarm};
use crate::contract::adapter::{Attempt, Stop, Worker};
use crate::contract::ending::Ending;
use crate::contract::event::{Event, ToolKind};
use crate::contract::task::WorkerOptions;

/// What a worker was started with. Only an attempt with the same can use it.
#[derive(PartialEq)]
pub(super) struct WorkerKey {
    options: WorkerOptions,
    has_answerer: bool,
    wants_raw_lines: bool,
    is_fallback: bool,
    /// A worker forks only as it starts, so this is never true of an idle one.
    forks: bool,
}

impl WorkerKey {
    pub(super) fn of(attempt: &Attempt, is_fallback: bool) -> Self {
        let Attempt { has_answerer, wants_raw_lines, .. } = *attempt;
        let (options, forks) = (attempt.task.worker.clone(), attempt.task.forks());
        Self { options, has_answerer, wants_raw_lines, is_fallback, forks }
    }
}

/// An idle worker, in a task that keeps reading it. Dropping this stops the worker in order.
pub(super) struct IdleWorker {
    key: WorkerKey,
    recall: oneshot::Sender<()>,
    task: JoinHandle<Result<Box<dyn Worker>, Ending>>,
}

impl IdleWorker {
    /// It holds `in_use` until the worker is recalled or gone.
    pub(super) fn new(
        mut worker: Box<dyn Worker>,
        key: WorkerKey,
        idle_limit: Option<Duration>,
        grace: Duration,
        in_use: watch::Receiver<()>,
    ) -> Self {
        let (recall, recalled) = oneshot::channel();
        let until = idle_limit.and_then(|limit| Instant::now().checked_add(limit));
        let task = tokio::spawn(async move {
            let _in_use = in_use;
            let is_recalled = tokio::select! {
                biased;
                () = until_not_idle(worker.as_mut()) => false,
                () = alarm(until) => false,
                recalled = recalled => recalled.is_ok(),
            };
            if is_recalled {
                return Ok(worker);
            }
            let stopped = timeout(grace + LATE_STOP, worker.stop(Stop { grace, succeeded: true }));
            Err(stopped.await.unwrap_or_else(|_| Ending::lost()))
        });
        Self { key: WorkerKey { forks: false, ..key }, recall, task }
    }

    /// The worker, if it is still idle and has this key. Otherwise returns once it is gone.
    pub(super) async fn take(self, key: Option<&WorkerKey>) -> Result<Box<dyn Worker>, Ending> {
        let Self { key: own, recall, task } = self;
        if key == Some(&own) {
            recall.send(()).ok();
        } else {
            drop(recall);
        }
        task.await.unwrap_or_else(|_| Err(Ending::lost()))
    }
}

/// Returns when the worker ends, or begins work that no run would supervise.
async fn until_not_idle(worker: &mut dyn Worker) {
    while let Some(event) = worker.next_event().await {
        match event {
            Event::ToolStarted(call) if call.kind == ToolKind::Hook => {}
            Event::TurnStarted
            | Event::ToolStarted(_)
            | Event::ApprovalRequested(_)
            | Event::HostToolCalled { .. }
            | Event::Failed(_) => return,
            _ => {}
        }
        // A worker whose events are always ready must not keep itself from being recalled.
        tokio::task::yield_now().await;
    }
}
