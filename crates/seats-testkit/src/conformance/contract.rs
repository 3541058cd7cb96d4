//! The checks that every adapter must pass.

use std::time::Duration;

use futures::FutureExt;
use seats_core::{Event, FailureKind, Record, Stop, Worker};
use tokio::time::timeout;

use super::stage::{GRACE, REPLY, Stage, policy};
use super::{Checked, ensure, order};

const STALL_WINDOW: Duration = Duration::from_secs(2);

pub(super) async fn reply(stage: &Stage) -> Checked {
    replied(&stage.run().supervise().await, REPLY)
}

pub(super) async fn event_order(stage: &Stage) -> Checked {
    order::check(&whole_turn(stage, async |worker| worker.next_event().await).await?)
}

pub(super) async fn cancel_safety(stage: &Stage) -> Checked {
    let calm = order::outline(&whole_turn(stage, async |worker| worker.next_event().await).await?);
    let harried = order::outline(&whole_turn(stage, next_event_impatiently).await?);
    ensure(calm == harried, format!("dropping `next_event` turned {calm:?} into {harried:?}"))
}

pub(super) async fn hang(stage: &Stage) -> Checked {
    let record = stage.run().policy(policy().stall(STALL_WINDOW)).supervise().await;
    failed_as(&record, FailureKind::Stuck)
}

pub(super) async fn failure(stage: &Stage) -> Checked {
    let record = stage.run().supervise().await;
    // `adapter` is what the supervisor calls a panic.
    let is_named = record.failure_kind().is_some_and(|kind| kind != FailureKind::Adapter);
    ensure(is_named, format!("expected the agent's failure, but got {}", ending(&record)))?;
    left_nothing(record.survivors)
}

pub(super) async fn cancel(stage: &Stage) -> Checked {
    let run = stage.run();
    let handle = run.handle();
    let cancel = stage.until_working(true).inspect(|_| handle.cancel());
    failed_as(&alongside(run.supervise(), cancel).await?, FailureKind::Cancelled)?;
    stage.ensure_idle("the run had returned")
}

pub(super) async fn stop(stage: &Stage) -> Checked {
    let mut worker = at_work(stage).await?;
    let ending = worker.stop(Stop::new(GRACE)).await;
    stage.ensure_idle("`stop` had returned")?;
    left_nothing(ending.survivors)?;
    left_nothing(worker.stop(Stop::new(Duration::ZERO)).await.survivors)
}

pub(super) async fn dropped(stage: &Stage) -> Checked {
    drop(at_work(stage).await?);
    stage.until_working(false).await
}

pub(super) fn replied(record: &Record, text: &str) -> Checked {
    let has_text = record.reply.as_ref().is_some_and(|reply| reply.contains(text));
    ensure(has_text, format!("expected a reply with {text:?}, but got {}", ending(record)))?;
    left_nothing(record.survivors)
}

pub(super) fn failed_as(record: &Record, kind: FailureKind) -> Checked {
    let otherwise = format!("expected `{}`, but got {}", kind.name(), ending(record));
    ensure(record.failure_kind() == Some(kind), otherwise)?;
    left_nothing(record.survivors)
}

/// Awaits a run while the host does something to it, which must be done before the run ends.
pub(super) async fn alongside(
    run: impl Future<Output = Record>,
    host: impl Future<Output = Checked>,
) -> Result<Record, String> {
    let mut run = std::pin::pin!(run);
    tokio::select! {
        biased;
        done = host => done?,
        record = &mut run => return Err(format!("the run ended early, with {}", ending(&record))),
    }
    Ok(run.await)
}

fn left_nothing(survivors: Option<u32>) -> Checked {
    let count = survivors.unwrap_or(0);
    ensure(count == 0, format!("{count} of its processes survived"))
}

fn ending(record: &Record) -> String {
    match record.clone().into_result() {
        Ok(reply) => format!("the reply {reply:?}"),
        Err(failure) => failure.to_string(),
    }
}

/// The events up to the final one, or up to the worker's end.
async fn whole_turn(
    stage: &Stage,
    next: impl AsyncFn(&mut dyn Worker) -> Option<Event>,
) -> Result<Vec<Event>, String> {
    let mut worker = stage.start().await?;
    let mut events = Vec::new();
    while !matches!(events.last(), Some(Event::Finished { .. } | Event::Failed(_))) {
        let Some(event) = next(&mut *worker).await else { break };
        events.push(event);
    }
    worker.stop(Stop::new(GRACE)).await;
    Ok(events)
}

/// Drops the future after its first poll, and then after ever longer waits.
async fn next_event_impatiently(worker: &mut dyn Worker) -> Option<Event> {
    let mut polled = worker.next_event().now_or_never();
    let mut wait = Duration::from_millis(1);
    while polled.is_none() {
        polled = timeout(wait, worker.next_event()).await.ok();
        wait *= 2;
    }
    polled.flatten()
}

/// A worker whose endless work has begun.
pub(super) async fn at_work(stage: &Stage) -> Result<Box<dyn Worker>, String> {
    let mut worker = stage.start().await?;
    let drive = async {
        while worker.next_event().await.is_some() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        begun = stage.until_working(true) => begun?,
        () = drive => return Err("the worker ended before its work was seen".to_owned()),
    }
    Ok(worker)
}
