//! Waiting for the model: pings, the agent's own retries, and the text that those replay.

use std::time::Duration;

use super::period::PeriodFinder;
use crate::contract::event::RetryCause;
use crate::contract::failure::{Failure, FailureKind};

/// How much of a response is kept, to recognise it when a retry sends it again.
const REPLAY_BYTES: usize = 16 * 1024;

/// A retry with no stated cause that follows this much silence was a timeout.
const TIMEOUT_SILENCE: Duration = Duration::from_secs(5);

/// One wait for the model, from the last progress on.
#[derive(Debug, Default)]
pub(super) struct ModelWait {
    pub(super) since: Duration,
    /// The first retry notice or the latest ping, whichever came later.
    stretched_from: Duration,
    retry: Option<Retry>,
    pub(super) pinged_at: Option<Duration>,
    /// When a delta last brought nothing new.
    pub(super) repeated_at: Option<Duration>,
}

#[derive(Debug)]
struct Retry {
    /// `None` after mere silence.
    error: Option<Failure>,
    next_try: Duration,
}

impl ModelWait {
    pub(super) fn starting(now: Duration) -> Self {
        Self { since: now, stretched_from: now, ..Self::default() }
    }

    /// Leaves out a pause that has just ended.
    pub(super) fn postpone(&mut self, pause: Duration, now: Duration) {
        self.since = (self.since + pause).min(now);
        self.stretched_from = (self.stretched_from + pause).min(now);
    }

    /// Whatever the noise, no later than two windows after the last progress.
    pub(super) fn deadline(&self, window: Duration) -> Duration {
        self.stretched_from.min(self.since + window) + window
    }

    /// The provider's error, if that is what the agent is retrying.
    pub(super) fn error(&self) -> Option<&Failure> {
        self.retry.as_ref()?.error.as_ref()
    }

    pub(super) fn ping(&mut self, now: Duration) {
        // After giving up on a silent stream, claude makes up pings of its own.
        let abandoned = self.retry.as_ref().is_some_and(|retry| retry.error.is_none());
        if !abandoned {
            (self.stretched_from, self.pinged_at) = (now, Some(now));
        }
    }

    pub(super) fn retry(
        &mut self,
        cause: &RetryCause,
        delay: Duration,
        now: Duration,
        window: Option<Duration>,
    ) {
        let tried_at = self.retry.as_ref().map_or(self.since, |retry| retry.next_try);
        let timeout = window.map_or(TIMEOUT_SILENCE, |window| TIMEOUT_SILENCE.min(window / 2));
        let error = match cause {
            RetryCause::Error(failure) => Some(failure.clone()),
            RetryCause::Unstated if now.saturating_sub(tried_at) < timeout => Some(Failure::new(
                FailureKind::ProviderUnavailable,
                "the connection to the provider failed",
            )),
            RetryCause::Unstated | RetryCause::Silence => None,
        };
        if self.retry.replace(Retry { error, next_try: now.saturating_add(delay) }).is_none() {
            self.stretched_from = now;
        }
    }
}

/// The response being streamed, over all the agent's tries at it.
#[derive(Debug, Default)]
pub(super) struct Response {
    streamed: Vec<u8>,
    /// How far the present try has got, while it has only repeated an earlier one.
    replayed: Option<usize>,
    /// The last notice's kind, if trying again cannot mend it.
    hopeless: Option<FailureKind>,
    period: PeriodFinder,
}

impl Response {
    /// Takes a delta, and says whether it is new.
    pub(super) fn extend(&mut self, delta: &str) -> bool {
        if let Some(at) = self.replayed.take() {
            if self.streamed[at..].starts_with(delta.as_bytes()) {
                self.replayed = Some(at + delta.len());
                return false;
            }
            self.streamed.truncate(at);
        }
        self.streamed.extend(delta.bytes().take(REPLAY_BYTES - self.streamed.len()));
        self.period.extend(delta);
        !delta.is_empty() && !self.repeats_itself()
    }

    pub(super) fn repeats_itself(&self) -> bool {
        self.period.is_repeating()
    }

    pub(super) fn is_replaying(&self) -> bool {
        self.replayed.is_some()
    }

    /// Fails at the second hopeless notice in a row; the first may be a token being refreshed.
    pub(super) fn retry(&mut self, cause: &RetryCause) -> Result<(), Failure> {
        use FailureKind::{NotAuthenticated, Quota, Refusal, RefusalRetryLoop, Rejected};

        self.replayed = Some(0);
        let previous = self.hopeless.take();
        let RetryCause::Error(failure) = cause else { return Ok(()) };
        let kind = failure.kind();
        match kind {
            NotAuthenticated | Quota | Refusal | Rejected if previous != Some(kind) => {
                self.hopeless = Some(kind);
                Ok(())
            }
            NotAuthenticated | Quota => Err(failure.clone()),
            Refusal | Rejected => {
                let detail = format!("the agent kept resending a request that got {failure}");
                Err(Failure::new(RefusalRetryLoop, detail).with_source(failure.clone()))
            }
            _ => Ok(()),
        }
    }
}
