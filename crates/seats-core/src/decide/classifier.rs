//! From an observation to one of nine states.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::contract::observation::Observation;

/// Decides a worker's state.
///
/// It is called inside the supervisor's loop, so it must be quick. If it panics, [`Precedence`]
/// decides that step. Any `Fn(&Observation) -> State` is a classifier:
///
/// ```
/// # use seats_core::{Classifier, Observation, Precedence, State, Wait};
/// // Give up on the model after half its window.
/// let impatient = |seen: &Observation| match Precedence.classify(seen) {
///     State::Idle if seen.waiting_for == Some(Wait::Model) => State::Stalled,
///     state => state,
/// };
/// assert_eq!(impatient.classify(&Observation::default()), State::Idle);
/// ```
pub trait Classifier: Send + Sync {
    /// The state that this observation shows.
    fn classify(&self, observation: &Observation) -> State;
}

impl<F: Fn(&Observation) -> State + Send + Sync> Classifier for F {
    fn classify(&self, observation: &Observation) -> State {
        self(observation)
    }
}

pub(crate) fn classify_safely(classifier: &dyn Classifier, seen: &Observation) -> State {
    catch_unwind(AssertUnwindSafe(|| classifier.classify(seen)))
        .unwrap_or_else(|_| Precedence.classify(seen))
}

/// The default classifier: the first [`State`] that matches, in their declared order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Precedence;

impl Classifier for Precedence {
    fn classify(&self, seen: &Observation) -> State {
        let rows = [
            (seen.scope_violation, State::BlockedScope),
            (seen.gate_failure, State::BlockedGate),
            (seen.approval_required, State::WaitingApproval),
            (seen.provider_failure, State::WaitingProvider),
            (seen.working || seen.subagents_working, State::Working),
            (seen.receipt_valid && seen.evidence_satisfied, State::Done),
            (!seen.process_alive, State::FailedInfrastructure),
            (seen.idle_streak >= 2, State::Stalled),
        ];
        rows.into_iter().find_map(|(holds, state)| holds.then_some(state)).unwrap_or(State::Idle)
    }
}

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
