//! What the supervising agent is asked for.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::error::SessionError;

const IDLE_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_secs(60)..=Duration::from_secs(60 * 60);

/// A request for a pass of the supervising agent, with a brief that says what to look into.
#[derive(Debug, Clone)]
#[must_use]
pub struct PassRequest {
    pub(super) kind: Kind,
    pub(super) brief: String,
    pub(super) profile: Option<String>,
    pub(super) idle_timeout: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Scheduled,
    Explicit,
    Session,
}

impl PassRequest {
    /// One turn, which is skipped within the cooldown.
    pub fn scheduled(brief: impl Into<String>) -> Self {
        Self::new(Kind::Scheduled, brief.into())
    }

    /// One turn, whatever the cooldown.
    pub fn explicit(brief: impl Into<String>) -> Self {
        Self::new(Kind::Explicit, brief.into())
    }

    /// A conversation with an operator, whatever the cooldown.
    pub fn session(brief: impl Into<String>) -> Self {
        Self::new(Kind::Session, brief.into())
    }

    fn new(kind: Kind, brief: String) -> Self {
        Self { kind, brief, profile: None, idle_timeout: Duration::from_secs(10 * 60) }
    }

    /// Runs a session on one of the supervisor's [profiles](super::Supervisor::profile).
    pub fn profile(self, name: impl Into<String>) -> Self {
        Self { profile: Some(name.into()), ..self }
    }

    /// Sets how long a session waits for its operator: from 1 to 60 minutes, and 10 by default.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    pub(super) fn check(&self) -> Result<(), SessionError> {
        if self.profile.is_some() && self.kind != Kind::Session {
            return Err(SessionError::ProfileWithoutSession);
        }
        if !IDLE_TIMEOUTS.contains(&self.idle_timeout) {
            return Err(SessionError::BadIdleTimeout);
        }
        Ok(())
    }
}
