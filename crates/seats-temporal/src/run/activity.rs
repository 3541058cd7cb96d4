//! One attempt, on the host that Temporal chose.
#![expect(missing_docs, missing_debug_implementations, reason = "what the SDK's macros generate")]

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use seats_core::recovery::{FailedAttempt, HostRecovery, Next, Spent};
use seats_core::{Capability, Failure, FailureKind, Outcome, Record, Run, Window, check_fallback};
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
        let Attempted { mut record, retries_left, last } =
            self.attempt(&activity, &request, progress).await;
        earlier.add_to(&mut record);
        let record = reply::within_limit(record);
        tracing::info!(
            agent = record.agent,
            outcome = record.failure_kind().map_or("ok", FailureKind::name),
            "an attempt ended"
        );
        let Some(mut failed) = FailedAttempt::of(&record) else { return Ok(record) };
        if record.outcome == Outcome::Cancelled {
            return Err(ActivityError::cancelled_with_details(record));
        }
        failed.now = Some(SystemTime::now());
        // A conversation that the caller named is never left.
        if let (Some((_, progress)), None) = (&last, &request.resume) {
            failed.vain_resumes = progress.vain_resumes;
        }
        let next = request.recovery(Spent::by(&record), retries_left).after_failure(&failed);
        if let Some((mut heartbeats, progress)) = last {
            // The next attempt starts from the last heartbeat.
            heartbeats.beat(progress.after(&record, &next)).await.ok();
        }
        Err(conclude(&failed.failure, record, &next))
    }
}

/// How one attempt went.
struct Attempted<'a> {
    /// This attempt's own.
    record: Record,
    /// How many more attempts may follow it.
    retries_left: u32,
    /// How far it got, if it began.
    last: Option<(Heartbeats<'a>, Progress)>,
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

    async fn attempt<'a>(
        &self,
        activity: &'a ActivityContext,
        request: &RunRequest,
        progress: Progress,
    ) -> Attempted<'a> {
        let info = activity.info();
        let id = info.workflow_run_id.clone().or(info.activity_run_id.clone()).unwrap_or_default();
        let unbegun = |why, retries_left| {
            let record = Record::of_failure(&id, &request.agent, why);
            Attempted { record, retries_left, last: None }
        };
        // Attempts are counted here, since Temporal also counts a task that reached nobody.
        let Some(retries_left) = request.retries.checked_sub(progress.spent.attempts) else {
            let mut attempted = unbegun(heartbeat::silence(info.heartbeat_timeout), 0);
            attempted.record.conversation_id = progress.conversation_id;
            return attempted;
        };
        let (run, mut heartbeats, progress) = match self.prepare(activity, request, progress).await
        {
            Ok(prepared) => prepared,
            Err(why) => return unbegun(why, 0),
        };
        // Nothing starts until the server has counted the attempt as this host's.
        if let Err(why) = heartbeats.beat(progress.clone()).await {
            // This attempt was not counted, so it is still to be made.
            return unbegun(why.into(), retries_left.saturating_add(1));
        }
        let mut ours = HostRecovery::default();
        (ours.has_retries, ours.has_fallback) = (retries_left > 0, request.fallback.is_some());
        let (record, progress) =
            attend(run.recovered_by_host(ours), &mut heartbeats, progress).await;
        // The account would turn a retry away too.
        let was_turned_away = record.attempts == 0
            && record.failure_kind().is_some_and(FailureKind::is_provider_failure);
        let retries_left = if was_turned_away { 0 } else { retries_left };
        Attempted { record, retries_left, last: Some((heartbeats, progress)) }
    }

    async fn prepare<'a>(
        &self,
        activity: &'a ActivityContext,
        request: &RunRequest,
        progress: Progress,
    ) -> Result<(Run<'static>, Heartbeats<'a>, Progress), Failure> {
        let heartbeats = Heartbeats::of(activity)?;
        let adapter = self.adapter(request)?;
        let mut task = request.task().await?;
        if let (0, Some(fallback)) = (progress.spent.attempts, request.handed_off()) {
            // A fallback that is misspelt, or lacks an option, is better found now than when needed.
            let fallback = self.adapter(&fallback)?;
            check_fallback(&*fallback, &task).await?;
            if request.stop_tools && !fallback.supports(Capability::StopTools) {
                let detail = format!("the fallback {} cannot stop a tool", fallback.name());
                return Err(Failure::new(FailureKind::Unsupported, detail));
            }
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
        let mut progress = progress.next_attempt(&self.name);
        progress.reports_cost = adapter.supports(Capability::CapCost);
        let begun =
            progress.conversation_id.clone().filter(|_| adapter.supports(Capability::Resume));
        if let Some(conversation_id) = begun {
            task = task.carrying_on(conversation_id);
        } else if progress.has_begun && request.resume.is_none() {
            task = task.afresh();
        }
        let mut run = Run::new(adapter, task).policy(request.policy(heartbeats.timeout)?);
        if let Some(listing) = &self.listing {
            run = run.listed(listing.clone());
        }
        Ok((run, heartbeats, progress))
    }
}

/// How long a run may take, so that it is gone before the activity's own deadline.
fn time_limit(activity: &ActivityInfo, heartbeat: Duration) -> Option<Duration> {
    let allowed = activity.deadline?.duration_since(activity.started_time?).ok()?;
    Some(allowed.saturating_sub(heartbeat / 2))
}

/// Supervises the run for as long as the server counts on this host.
async fn attend(
    run: Run<'_>,
    heartbeats: &mut Heartbeats<'_>,
    progress: Progress,
) -> (Record, Progress) {
    let began = Instant::now();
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
    (record, latest())
}

/// Tells Temporal whether to retry, and when.
fn conclude(failure: &Failure, record: Record, next: &Next) -> ActivityError {
    let pause = match next {
        Next::Retry { after } | Next::StartAfresh { after, .. } => Some(*after),
        _ => None,
    };
    // As text, since an adapter's own error may hold what the detail conceals.
    let error = ApplicationFailure::builder(failure.to_string())
        .type_name(failure.kind().name().to_owned())
        .non_retryable(pause.is_none())
        .maybe_next_retry_delay(pause.filter(|pause| !pause.is_zero()))
        .details(record);
    ActivityError::application(error.build())
}
