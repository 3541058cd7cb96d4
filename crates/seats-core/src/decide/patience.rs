//! What one run makes of its account's trouble: whether it waits, and when it stands down.

use std::time::{Duration, SystemTime};

use crate::account::{AccountName, Obstacle, Setback, Trouble};
use crate::contract::failure::{Failure, FailureKind};
use crate::support::rfc3339;

/// A run that has a fallback waits no longer than this for its own provider.
const LONGEST_WAIT_WITH_FALLBACK: Duration = Duration::from_secs(2 * 60);

/// An error that passes sooner than this is not told to the account.
pub(crate) const BRIEF_ERROR: Duration = Duration::from_secs(2);

/// How early a provider's time may be: codex gives it in whole minutes, and clocks differ.
const TIME_ERROR: Duration = Duration::from_secs(2 * 60);

/// A shorter wait in a retry notice may be the agent's own backoff, and not the provider's word.
const LONGEST_OWN_BACKOFF: Duration = Duration::from_secs(60);

/// How long a run can wait for its account.
#[derive(Debug, Clone)]
pub(crate) struct Patience {
    /// What is left of the wall clock as the wait begins.
    pub(crate) time_left: Option<Duration>,
    pub(crate) has_fallback: bool,
    /// Whether no agent has seen the task, so that a hand-off loses nothing.
    pub(crate) is_new: bool,
}

impl Patience {
    /// How much longer the run waits, after `waited`. Zero means that it gives up, and `None` that
    /// it has no limit.
    pub(crate) fn left(&self, obstacle: Option<&Obstacle>, waited: Duration) -> Option<Duration> {
        let Some(obstacle) = obstacle else {
            return self.time_left.map(|left| left.saturating_sub(waited));
        };
        let longest = match (self.has_fallback, self.time_left) {
            (true, _) if self.is_new && !obstacle.is_in_doubt => Some(Duration::ZERO),
            // The fallback needs time too.
            (true, left) => Some(LONGEST_WAIT_WITH_FALLBACK.min(left.unwrap_or(Duration::MAX) / 2)),
            (false, left) => left,
        };
        let left = longest.map(|longest| longest.saturating_sub(waited));
        let is_in_vain = obstacle.shortest_wait >= left.unwrap_or(Duration::MAX);
        if is_in_vain { Some(Duration::ZERO) } else { left }
    }
}

/// How long a run's agent retries before the run stands down. It grows each time, since an agent's
/// own retries may be what gets it through, as when codex gives up on WebSockets.
pub(crate) fn retry_time_before_standing_down(times_stood_down: u32) -> Duration {
    BRIEF_ERROR.saturating_mul(4_u32.saturating_pow(times_stood_down))
}

/// What a failure says of the whole account, if anything.
pub(crate) fn setback_in(failure: &Failure, now: SystemTime) -> Option<Setback> {
    let trouble = match failure.kind() {
        FailureKind::ProviderUnavailable => Trouble::ProviderUnavailable,
        FailureKind::RateLimited => Trouble::RateLimited,
        FailureKind::Quota => Trouble::Quota,
        _ => return None,
    };
    let is_long_past = |at: &SystemTime| now.duration_since(*at).is_ok_and(|ago| ago > TIME_ERROR);
    let retry_at = failure.retry_at().filter(|at| !is_long_past(at));
    let retry_in = retry_at.and_then(|at| at.duration_since(now).ok()).unwrap_or_default();
    Some(Setback { trouble, retry_at, retry_in })
}

/// What a retry notice says of the whole account. A quota with no end would fail other runs at once,
/// so it counts only once the attempt has failed too.
pub(crate) fn setback_in_notice(error: &Failure, now: SystemTime) -> Option<Setback> {
    let setback = setback_in(error, now).filter(|setback| !setback.has_no_end())?;
    if setback.trouble != Trouble::Quota && setback.retry_in < LONGEST_OWN_BACKOFF {
        return Some(Setback { retry_at: None, retry_in: Duration::ZERO, ..setback });
    }
    Some(setback)
}

/// Whether a run came a moment too early for the end of a quota.
pub(crate) fn came_too_early(setback: &Setback) -> bool {
    setback.trouble == Trouble::Quota && !setback.has_no_end() && setback.retry_in.is_zero()
}

/// The failure that a run would have met. The provider's words stay with the run that got them.
pub(crate) fn failure_of(obstacle: &Obstacle, account: Option<&AccountName>) -> Failure {
    let kind = FailureKind::from(&obstacle.trouble);
    let problem = match obstacle.trouble {
        Trouble::ProviderUnavailable => "its provider failing",
        Trouble::RateLimited => "a rate limit",
        Trouble::Quota => "its quota spent",
    };
    let account = account.map_or("this account".to_owned(), |name| format!("the account `{name}`"));
    let until = obstacle.retry_at.and_then(rfc3339::timestamp);
    let until = until.map(|time| format!(" until {time:.0}")).unwrap_or_default();
    let failure = Failure::new(kind, format!("a run on {account} found {problem}{until}"));
    match obstacle.retry_at {
        Some(time) => failure.with_retry_at(time),
        None => failure,
    }
}
