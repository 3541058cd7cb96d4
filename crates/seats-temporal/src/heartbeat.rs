//! Keeps an activity's claim on its work, and says when the work must stop.
//!
//! The server may start the work elsewhere one timeout after the last heartbeat that reached it.
//! The SDK does not say which did, so these are sent directly, and their answers are awaited:
//!
//! ```text
//! last confirmed beat     1/2: stop politely     3/4: kill     1: the server may start it again
//! ```

use std::time::Duration;

use seats_core::{Failure, FailureKind, Window};
use serde::Serialize;
use temporalio_client::errors::AsyncActivityError;
use temporalio_client::{ActivityIdentifier, RpcOptions};
use temporalio_common::RetryPolicy;
use temporalio_sdk::activities::ActivityContext;
use temporalio_sdk::{ActivityCancellationType, ActivityOptions};
use tokio::time::{Instant, sleep, timeout_at};

use crate::refusal::setup;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);

/// Temporal wants a limit on each attempt. The wall clock is seats' own, and is at most a year.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// A cancel arrives only as the answer to a beat, so beats are never further apart than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The timeout that an input's `heartbeat` stands for.
pub(crate) fn timeout(asked: Option<Window>) -> Result<Duration, Failure> {
    let timeout = asked.map_or(Some(DEFAULT_TIMEOUT), Window::get);
    timeout
        .filter(|timeout| *timeout >= SHORTEST_TIMEOUT)
        .ok_or_else(|| setup("`heartbeat` must be at least 1s"))
}

/// The options of an activity that beats, and that ends by itself.
pub(crate) fn options(timeout: Duration, retries: RetryPolicy) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(FOR_EVER)
        .heartbeat_timeout(timeout)
        .retry_policy(retries)
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}

/// From the polite stop to the kill.
pub(crate) fn time_to_stop(timeout: Duration) -> Duration {
    timeout / 4
}

/// The failure of an attempt whose heartbeats stopped.
pub(crate) fn silence(timeout: Option<Duration>) -> Failure {
    let timeout = Window::from(timeout.unwrap_or_default());
    Failure::new(FailureKind::Exited, format!("its host was silent for {timeout}"))
}

/// Why work must stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Interruption {
    Cancelled,
    ShuttingDown,
    Unreachable,
    /// The server has given up on this attempt, and may have started the next.
    Revoked,
}

impl From<Interruption> for Failure {
    fn from(why: Interruption) -> Self {
        let lost = |detail| Self::new(FailureKind::Exited, detail);
        match why {
            Interruption::Cancelled => {
                Self::new(FailureKind::Cancelled, "the workflow was cancelled")
            }
            Interruption::ShuttingDown => lost("its host shut down"),
            Interruption::Unreachable => lost("its host lost the server"),
            Interruption::Revoked => lost("the server no longer counted on its host"),
        }
    }
}

pub(crate) struct Heartbeats<'a> {
    activity: &'a ActivityContext,
    pub(crate) timeout: Duration,
    /// When the last beat that the server confirmed was sent.
    confirmed: Instant,
}

impl<'a> Heartbeats<'a> {
    pub(crate) fn of(activity: &'a ActivityContext) -> Result<Self, Failure> {
        let timeout = activity.info().heartbeat_timeout.filter(|timeout| !timeout.is_zero());
        let timeout = timeout.ok_or_else(|| setup("the activity needs a heartbeat timeout"))?;
        Ok(Self { activity, timeout, confirmed: Instant::now() })
    }

    /// Beats until the work must stop.
    pub(crate) async fn keep_beating<T>(&mut self, details: impl Fn() -> T) -> Interruption
    where
        T: Serialize + Clone + Send + 'static,
    {
        loop {
            let is_told_to_stop = tokio::select! {
                () = sleep(self.pause()) => false,
                () = self.activity.cancelled() => true,
            };
            // The SDK tells a cancel and a shutdown alike; the server's answer tells them apart.
            match self.beat(details()).await {
                Ok(()) if is_told_to_stop => return Interruption::ShuttingDown,
                Ok(()) => {}
                Err(why) => return why,
            }
        }
    }

    /// Returns once the server has confirmed that the work is still this host's.
    pub(crate) async fn beat<T>(&mut self, details: T) -> Result<(), Interruption>
    where
        T: Serialize + Clone + Send + 'static,
    {
        // The SDK cancels an activity that it does not see beating.
        self.activity.record_heartbeat(details.clone()).await.ok();
        let token = self.activity.info().task_token.clone().into();
        let client = self.activity.client();
        let server = client.get_async_activity_handle(ActivityIdentifier::from_task_token(token));
        let confirm = async {
            loop {
                let sent = Instant::now();
                match server.heartbeat(Some(details.clone()), RpcOptions::default()).await {
                    Ok(answer) => return Ok((sent, answer.cancel_requested)),
                    Err(AsyncActivityError::NotFound(_)) => return Err(Interruption::Revoked),
                    Err(error) => tracing::debug!(%error, "a heartbeat failed"),
                }
                sleep(self.pause()).await;
            }
        };
        let answer = timeout_at(self.confirmed + self.timeout / 2, confirm).await;
        let (sent, is_cancelled) = answer.unwrap_or(Err(Interruption::Unreachable))?;
        self.confirmed = sent;
        if is_cancelled { Err(Interruption::Cancelled) } else { Ok(()) }
    }

    fn pause(&self) -> Duration {
        (self.timeout / 10).min(LONGEST_PAUSE)
    }
}
