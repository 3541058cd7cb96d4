//! What a worker is doing, in a word.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A worker's state. It displays and serialises as `WAITING_APPROVAL` and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum State {
    /// A change or an action went beyond the grant.
    BlockedScope,
    /// A declared check failed.
    BlockedGate,
    /// The worker asks for permission.
    WaitingApproval,
    /// The provider reports a quota, a rate limit, a sign-in problem or an outage.
    WaitingProvider,
    /// The worker or a subagent is active.
    Working,
    /// The receipt is valid and the evidence is satisfied.
    Done,
    /// The worker is gone.
    FailedInfrastructure,
    /// A whole window passed without progress.
    Stalled,
    /// Half a window did.
    Idle,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
