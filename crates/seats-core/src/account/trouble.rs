//! What is wrong with a provider, and when it is next worth a try. Nothing here reads a clock.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::support::rfc3339;

/// Waiting does not mend a quota that has no reset time, so runs fail for this long without a try.
const QUOTA_WITHOUT_A_TIME: Duration = Duration::from_secs(5 * 60);

/// How long a probe has before another run may try, since the fault may be the probe's own.
const PROBE_TERM: Doubling = Doubling { first_secs: 30, longest_secs: 120 };
const PAUSE_IN_OUTAGE: Doubling = Doubling { first_secs: 2, longest_secs: 10 };
const PAUSE_AT_LIMIT: Doubling = Doubling { first_secs: 5, longest_secs: 60 };

/// A failure that holds for every run on the account. It has the name of that failure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trouble {
    /// The provider answers 5xx, is overloaded, or cannot be reached.
    ProviderUnavailable,
    /// The provider answers 429.
    RateLimited,
    /// The account is out of quota or credit.
    Quota,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One run's meeting with trouble.
#[derive(Debug, Clone)]
pub(crate) struct Setback {
    pub(crate) trouble: Trouble,
    /// When the provider says to come back.
    pub(crate) retry_at: Option<SystemTime>,
    /// How long that is from now, since the account's clock need not be the system's.
    pub(crate) retry_in: Duration,
}

impl Setback {
    pub(crate) fn has_no_end(&self) -> bool {
        self.trouble == Trouble::Quota && self.retry_at.is_none()
    }
}

/// Trouble, as it bears on a run that wants to start.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Obstacle {
    pub(crate) trouble: Trouble,
    pub(crate) retry_at: Option<SystemTime>,
    /// No run is expected to start sooner. It is `Duration::MAX` if waiting will not help.
    pub(crate) shortest_wait: Duration,
    /// Whether a probe has yet to hear from the provider, so that the trouble may be over.
    pub(crate) is_in_doubt: bool,
}

/// Trouble that has not been seen to end. Its times are on the account's clock.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownTrouble {
    pub(super) trouble: Trouble,
    #[serde(with = "rfc3339::optional")]
    pub(super) retry_at: Option<SystemTime>,
    /// The run that is trying the provider for the others.
    pub(super) probe: Option<String>,
    pub(super) next_probe: Duration,
    since: Duration,
    /// Before this time, the provider is sure to refuse.
    closed_until: Duration,
    probes: u32,
    is_in_doubt: bool,
}

impl KnownTrouble {
    pub(super) fn new(setback: &Setback, now: Duration) -> Self {
        Self {
            trouble: setback.trouble.clone(),
            retry_at: None,
            probe: None,
            next_probe: now,
            since: now,
            closed_until: now,
            probes: 0,
            is_in_doubt: false,
        }
    }

    /// Of two setbacks, the one that lasts longer gives the name and the time.
    pub(super) fn note(&mut self, setback: &Setback, now: Duration) {
        let closed_for = if setback.has_no_end() { QUOTA_WITHOUT_A_TIME } else { setback.retry_in };
        let closed_until = now.saturating_add(closed_for);
        if closed_until >= self.closed_until {
            self.trouble = setback.trouble.clone();
            self.retry_at = setback.retry_at.filter(|_| !closed_for.is_zero());
            self.closed_until = closed_until;
        }
        // The pauses begin again after a wait that the provider has set.
        if !closed_for.is_zero() {
            self.probes = 0;
        }
        self.next_probe = self.next_probe.max(self.closed_until);
        self.is_in_doubt = false;
    }

    pub(super) fn begin_probe(&mut self, run: &str, now: Duration) {
        self.probe = Some(run.to_owned());
        self.next_probe = self.closed_until.max(now.saturating_add(PROBE_TERM.after(self.probes)));
        self.probes = self.probes.saturating_add(1);
        self.is_in_doubt = true;
    }

    /// A probe that found the provider still failing is followed by a pause.
    pub(super) fn end_probe(&mut self, has_failed: bool, now: Duration) {
        let pause = match self.trouble {
            _ if !has_failed => Duration::ZERO,
            Trouble::ProviderUnavailable => PAUSE_IN_OUTAGE.after(self.probes),
            Trouble::RateLimited | Trouble::Quota => PAUSE_AT_LIMIT.after(self.probes),
        };
        self.probe = None;
        self.next_probe = self.closed_until.max(now.saturating_add(pause));
    }

    pub(super) fn is_probe_due(&self, now: Duration) -> bool {
        self.probe.is_none() && now >= self.next_probe
    }

    pub(super) fn is_probed_by(&self, run: &str) -> bool {
        self.probe.as_deref() == Some(run)
    }

    /// Whether an answer to a request that was sent at `asked_at` shows that the trouble is over.
    /// Some requests pass even under a limit, so only a probe overrules the provider's own time.
    pub(super) fn is_ended_by(&self, run: &str, asked_at: Duration, now: Duration) -> bool {
        self.is_probed_by(run) || asked_at > self.since && now >= self.closed_until
    }

    pub(super) fn obstacle(&self, now: Duration) -> Obstacle {
        let is_closed = now < self.closed_until;
        let shortest_wait = match (&self.probe, self.retry_at) {
            (_, None) if is_closed && self.trouble == Trouble::Quota => Duration::MAX,
            (Some(_), _) => self.closed_until.saturating_sub(now),
            (None, _) => self.next_probe.saturating_sub(now),
        };
        Obstacle {
            trouble: self.trouble.clone(),
            retry_at: self.retry_at.filter(|_| is_closed),
            shortest_wait,
            is_in_doubt: self.is_in_doubt || self.is_probe_due(now),
        }
    }
}

struct Doubling {
    first_secs: u64,
    longest_secs: u64,
}

impl Doubling {
    fn after(&self, doublings: u32) -> Duration {
        let secs = self.first_secs.saturating_mul(2_u64.saturating_pow(doublings));
        Duration::from_secs(secs.min(self.longest_secs))
    }
}
