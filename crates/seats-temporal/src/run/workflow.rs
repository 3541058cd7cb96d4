//! From a request to a record, however many attempts and hosts that takes.
//!
//! Stored histories replay through this code, so a change to what it schedules needs a patch marker.
#![expect(missing_docs, missing_debug_implementations, reason = "what the SDK's macros generate")]

use std::time::Duration;

use seats_core::recovery::{FailedAttempt, Next, Spent};
use seats_core::{Failure, FailureKind, Outcome, Record};
use temporalio_common::RetryPolicy;
use temporalio_common::error::{IncomingError, TimeoutError};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use super::progress::Progress;
use crate::heartbeat::{self, Interruption};
use crate::host::Host;
use crate::input::Input;
use crate::refusal::check_size;
use crate::request::RunRequest;

/// The same doubling as a run's own retries have.
const LONGEST_BACKOFF: Duration = Duration::from_secs(64);

/// The server goes on handing tasks to a host that has vanished, until its open polls expire. Those
/// start nothing, so they are not held against `retries`, which the activity enforces.
const MISDELIVERIES: u32 = 20;

/// The workflow `seats_run`. Its input is a [`RunRequest`] as JSON, and its result is the record,
/// also of a run that failed. Once cancelled, it closes as such, with the record as its details.
///
/// ```no_run
/// # use seats_temporal::RunWorkflow;
/// # use temporalio_client::{Client, WorkflowStartOptions};
/// # async fn example(client: Client) -> Result<(), Box<dyn std::error::Error>> {
/// let input = serde_json::json!({"agent": "codex", "prompt": "fix the failing test"});
/// let options = WorkflowStartOptions::new("agents", "fix-1").build();
/// let run = client.start_workflow(RunWorkflow::run, input.into(), options).await?;
/// println!("{}", run.get_result(Default::default()).await?.into_result()?);
/// # Ok(())
/// # }
/// ```
#[workflow]
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RunWorkflow;

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "seats_run")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: Input) -> WorkflowResult<Record> {
        let record = match input.parse() {
            Ok(request) => supervise(ctx, request).await,
            Err(why) => Record::of_failure(ctx.run_id(), "unknown", why),
        };
        match record.outcome {
            Outcome::Cancelled => Err(WorkflowTermination::cancelled_with_details(record)),
            _ => Ok(record),
        }
    }
}

/// Runs one turn from any workflow, on a [`Host`] that serves the workflow's task queue.
///
/// Cancelling the workflow stops the run, and this returns once its processes are gone.
///
/// ```
/// # use seats_temporal::{RunRequest, supervise};
/// # use temporalio_sdk::WorkflowContext;
/// async fn write_and_review<W>(ctx: &WorkflowContext<W>) -> Result<String, seats_core::Failure> {
///     let plan = supervise(ctx, RunRequest::new("codex", "plan the change")).await.into_result()?;
///     supervise(ctx, RunRequest::new("claude", format!("review: {plan}"))).await.into_result()
/// }
/// ```
pub async fn supervise<W>(ctx: &WorkflowContext<W>, request: RunRequest) -> Record {
    let first = attempts(ctx, request.clone()).await;
    let spent = Spent::by(&first);
    // The activity has made the retries.
    let mut recovery = request.recovery(spent.clone(), 0).with_fallback(request.fallback.is_some());
    let next = FailedAttempt::of(&first).map(|failed| recovery.after_failure(&failed));
    let fallback = request.handed_off().filter(|_| next == Some(Next::HandOff));
    let Some(mut fallback) = fallback.and_then(|fallback| fallback.left_after(spent.clone()))
    else {
        return first;
    };
    fallback.retries = fallback.retries.saturating_sub(first.attempts.saturating_sub(1));
    let mut second = attempts(ctx, fallback).await;
    if second.attempts == 0 && second.outcome == Outcome::Failed {
        // The provider's failure says more than the fallback's refusal does.
        return first;
    }
    spent.add_to(&mut second);
    second
}

/// One activity, which Temporal retries.
async fn attempts<W>(ctx: &WorkflowContext<W>, request: RunRequest) -> Record {
    let unwritten = |why| Record::of_failure(ctx.run_id(), &request.agent, why);
    let silence = match check_size(&request).and_then(|()| heartbeat::timeout(request.heartbeat)) {
        Ok(silence) => silence,
        Err(why) => return unwritten(why),
    };
    let retries = RetryPolicy::builder()
        .maximum_attempts(
            request.retries.saturating_add(1 + MISDELIVERIES).min(i32::MAX.unsigned_abs()),
        )
        .maximum_interval(LONGEST_BACKOFF);
    let options = heartbeat::options(silence, retries.build());
    let error = match ctx.execute_activity(Host::run, request.clone(), options).await {
        Ok(record) => return record,
        Err(error) => error,
    };

    let record = written(&error).unwrap_or_else(|| match error.as_timeout() {
        Some(timeout) => with_last_heartbeat(unwritten(heartbeat::silence(Some(silence))), timeout),
        None => {
            let cause = error.cause().map_or(error.to_string(), ToString::to_string);
            unwritten(Failure::new(FailureKind::Adapter, cause))
        }
    });
    if ctx.cancellation_token().is_cancelled() {
        return record.with_failure(Interruption::Cancelled.into());
    }
    record
}

/// The record that the activity sent with its failure.
fn written(error: &ActivityExecutionError) -> Option<Record> {
    match (error.as_cancelled(), error.cause()) {
        (Some(cancelled), _) => cancelled.details().ok()?,
        (None, Some(IncomingError::Application(failure))) => failure.details().ok()?,
        (None, _) => None,
    }
}

fn with_last_heartbeat(mut record: Record, timeout: &TimeoutError) -> Record {
    if let Ok(Some(Progress { conversation_id, spent, .. })) = timeout.last_heartbeat_details() {
        record.conversation_id = conversation_id;
        spent.add_to(&mut record);
    }
    record
}
