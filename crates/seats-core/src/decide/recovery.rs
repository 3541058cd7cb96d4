//! What follows a failed attempt.

use std::time::{Duration, SystemTime};

use crate::contract::failure::Failure;
use crate::decide::policy::StallPolicy;

/// Sent after the interrupt that follows a stall.
pub(crate) const NUDGE: &str = "Your last step showed no progress for a long time, so it was \
    interrupted. Check what it left unfinished, then carry on with the task.";

const MOST_DOUBLINGS: u32 = 6;

#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Retry { after: Duration },
    HandOff,
    GiveUp,
}

/// Where a run stands when an attempt has failed.
pub(crate) struct Prospects {
    pub(crate) retries_made: u32,
    pub(crate) has_fallback: bool,
    pub(crate) time_left: Option<Duration>,
    pub(crate) now: SystemTime,
    /// From 0 to 1.
    pub(crate) jitter: f64,
}

/// Retries come first, unless their pause would outlast the wall clock.
pub(crate) fn next(policy: &StallPolicy, failure: &Failure, run: &Prospects) -> Next {
    let fits = |pause: Duration| run.time_left.is_none_or(|left| pause < left);
    if failure.kind().is_retryable() && run.retries_made < policy.retries {
        let doubled = 1 << run.retries_made.min(MOST_DOUBLINGS);
        let backoff = policy.backoff.get().unwrap_or_default() * doubled;
        let asked = failure.retry_at().and_then(|at| at.duration_since(run.now).ok());
        let after = backoff.mul_f64(1.0 - run.jitter / 2.0).max(asked.unwrap_or_default());
        if fits(after) {
            return Next::Retry { after };
        }
    }
    if failure.kind().is_provider_failure() && run.has_fallback && fits(Duration::ZERO) {
        return Next::HandOff;
    }
    Next::GiveUp
}
