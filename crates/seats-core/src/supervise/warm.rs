//! Keeps a worker between two turns, and ends it when it is no longer wanted.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::{LATE_STOP, alarm};
use crate::contract::adapter::{Attempt, Stop, Worker, stream_worker};
use crate::contract::ending::Ending;
use crate::contract::event::{Event, ToolKind};
use crate::contract::task::WorkerOptions;

/// While one of these is held, its conversation starts no worker.
pub(super) type InUse = watch::Receiver<()>;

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
        in_use: InUse,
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
            Err(stop(worker, Stop { grace, succeeded: true }).await)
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

/// A worker in mid-turn. If the turn is dropped, a conversation's worker is stopped in order, so that
/// the next turn can wait for that.
pub(super) struct BusyWorker {
    worker: Box<dyn Worker>,
    grace: Duration,
    in_use: Option<InUse>,
}

impl BusyWorker {
    pub(super) fn new(worker: Box<dyn Worker>, grace: Duration, in_use: Option<InUse>) -> Self {
        Self { worker, grace, in_use }
    }

    pub(super) fn get(&mut self) -> &mut dyn Worker {
        self.worker.as_mut()
    }

    pub(super) fn into_worker(mut self) -> Box<dyn Worker> {
        self.in_use = None;
        self.take()
    }

    fn take(&mut self) -> Box<dyn Worker> {
        std::mem::replace(&mut self.worker, stream_worker(futures_util::stream::empty()))
    }
}

impl Drop for BusyWorker {
    fn drop(&mut self) {
        if let Some((in_use, runtime)) = self.in_use.take().zip(Handle::try_current().ok()) {
            let stopped = stop(self.take(), Stop::new(self.grace));
            runtime.spawn(async move { drop((stopped.await, in_use)) });
        }
    }
}

async fn stop(mut worker: Box<dyn Worker>, how: Stop) -> Ending {
    timeout(how.grace + LATE_STOP, worker.stop(how)).await.unwrap_or_else(|_| Ending::lost())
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
