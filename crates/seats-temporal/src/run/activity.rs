//! One attempt, on the host that Temporal chose.
#![expect(missing_docs, missing_debug_implementations, reason = "what the SDK's macros generate")]

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use seats_core::recovery::{FailedAttempt, Next, Recovery, Spent};
use seats_core::{Capability, Failure, FailureKind, Outcome, Record, Run, Window};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError, ActivityInfo};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::progress::Progress;
use super::reply;
use crate::heartbeat::{self, Heartbeats, Interruption};
use crate::host::Host;
use crate::request::RunRequest;

#[activities]
impl Host {
    #[activity(name = "seats_run")]
    pub async fn run(
        self: Arc<Self>,
        activity: ActivityContext,
        request: RunRequest,
    ) -> Result<Record, ActivityError> {
        let progress = Self::take_over(&activity);
        let earlier = progress.spent.clone();
        let (mut record, retries_left) = self.attempt(&activity, &request, progress).await;
        earlier.add_to(&mut record);
        record.reply = record.reply.map(reply::bounded);
        tracing::info!(
            agent = record.agent,
            outcome = record.failure_kind().map_or("ok", FailureKind::name),
            "an attempt ended"
        );
        let recovery = request.recovery(Spent::by(&record), retries_left);
        conclude(record, recovery)
    }
}

impl Host {
    /// What the last attempt left, with the time that has passed since the first began.
    fn take_over(activity: &ActivityContext) -> Progress {
        let last = activity.heartbeat_details().deserialize::<Progress>();
        let mut progress = last.ok().flatten().unwrap_or_default();
        let now = activity.info().started_time.unwrap_or_else(SystemTime::now);
        let began = *progress.began.get_or_insert(now);
        progress.spent.duration = now.duration_since(began).unwrap_or_default();
        progress
    }

    /// This attempt's own record, and how many more may follow it.
    async fn attempt(
        &self,
        activity: &ActivityContext,
        request: &RunRequest,
        progress: Progress,
    ) -> (Record, u32) {
        let info = activity.info();
        let id = info.workflow_run_id.clone().or(info.activity_run_id.clone()).unwrap_or_default();
        let unwritten = |why| Record::of_failure(&id, &request.agent, why);
        // Attempts are counted here, since Temporal also counts a task that reached nobody.
        let Some(retries_left) = request.retries.checked_sub(progress.spent.attempts) else {
            let mut record = unwritten(heartbeat::silence(info.heartbeat_timeout));
            record.conversation_id = progress.conversation_id;
            return (record, 0);
        };
        let (run, mut heartbeats, progress) = match self.prepare(activity, request, progress) {
            Ok(prepared) => prepared,
            Err(why) => return (unwritten(why), 0),
        };
        // Nothing starts until the server has counted the attempt as this host's.
        match heartbeats.beat(progress.clone()).await {
            Ok(()) => (attend(run, heartbeats, progress).await, retries_left),
            // This attempt was not counted, so it is still to be made.
            Err(why) => (unwritten(why.into()), retries_left.saturating_add(1)),
        }
    }

    fn prepare<'a>(
        &self,
        activity: &'a ActivityContext,
        request: &RunRequest,
        progress: Progress,
    ) -> Result<(Run<'static>, Heartbeats<'a>, Progress), Failure> {
        let heartbeats = Heartbeats::of(activity)?;
        let adapter = self.adapter(request)?;
        if progress.spent.attempts == 0 {
            // A misspelt fallback is better found now than when it is needed.
            request.handed_off().map(|fallback| self.adapter(&fallback)).transpose()?;
        }

        let out_of_time = || Failure::new(FailureKind::Timeout, "the wall clock ran out");
        let mut request = request.left_after(progress.spent.clone()).ok_or_else(out_of_time)?;
        let limits = [
            request.timeout.and_then(Window::get),
            time_limit(activity.info(), heartbeats.timeout),
        ];
        match limits.into_iter().flatten().min() {
            Some(Duration::ZERO) => return Err(out_of_time()),
            limit => request.timeout = Some(limit.unwrap_or_default().into()),
        }
        let progress = progress.next_attempt(&self.name);
        let begun =
            progress.conversation_id.clone().filter(|_| adapter.supports(Capability::Resume));
        let mut task = request.task()?;
        if let Some(conversation_id) = begun {
            task = task.carrying_on(conversation_id);
        }
        let run = Run::new(adapter, task).policy(request.policy(heartbeats.timeout)?);
        Ok((run, heartbeats, progress))
    }
}

/// How long a run may take, so that it is gone before the activity's own deadline.
fn time_limit(activity: &ActivityInfo, heartbeat: Duration) -> Option<Duration> {
    let allowed = activity.deadline?.duration_since(activity.started_time?).ok()?;
    Some(allowed.saturating_sub(heartbeat / 2))
}

/// Supervises the run for as long as the server counts on this host.
async fn attend(run: Run<'_>, mut heartbeats: Heartbeats<'_>, progress: Progress) -> Record {
    let (mut usage, began) = (progress.spent.usage, Instant::now());
    let progress = watch::Sender::new(progress);
    let latest = || {
        let mut latest = progress.borrow().clone();
        latest.spent.duration += began.elapsed();
        latest
    };
    let handle = run.handle();
    let mut events = handle.events();
    let follow = async {
        while let Some(event) = events.recv().await {
            progress.send_modify(|progress| progress.follow(&event));
        }
    };
    let mut ended = pin!(async { tokio::join!(run.supervise(), follow).0 });

    let (mut record, interruption) = tokio::select! {
        record = &mut ended => (record, None),
        why = heartbeats.keep_beating(latest) => {
            handle.cancel();
            let patience = match why {
                Interruption::Revoked => Duration::ZERO,
                _ => heartbeat::time_to_stop(heartbeats.timeout),
            };
            let politely = timeout(patience, &mut ended).await;
            handle.kill();
            (if let Ok(record) = politely { record } else { ended.await }, Some(why))
        }
    };
    if let Some(why) = interruption.filter(|_| record.outcome == Outcome::Cancelled) {
        record = record.with_failure(why.into());
    }
    if record.outcome == Outcome::Failed {
        // The next attempt starts from the last heartbeat.
        let mut last = latest();
        usage += record.usage;
        last.spent.usage = usage;
        heartbeats.beat(last).await.ok();
    }
    record
}

/// Tells Temporal whether to retry, and when.
fn conclude(record: Record, mut recovery: Recovery) -> Result<Record, ActivityError> {
    let Some(mut failed) = FailedAttempt::of(&record) else { return Ok(record) };
    if record.outcome == Outcome::Cancelled {
        return Err(ActivityError::cancelled_with_details(record));
    }
    failed.now = Some(SystemTime::now());
    let pause = match recovery.after_failure(&failed) {
        Next::Retry { after } => Some(after),
        _ => None,
    };
    // As text, since an adapter's own error may hold what the detail conceals.
    let error = ApplicationFailure::builder(failed.failure.to_string())
        .type_name(failed.failure.kind().name().to_owned())
        .non_retryable(pause.is_none())
        .maybe_next_retry_delay(pause.filter(|pause| !pause.is_zero()))
        .details(record);
    Err(ActivityError::application(error.build()))
}
