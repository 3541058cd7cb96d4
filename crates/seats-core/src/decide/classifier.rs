//! From an observation to one of nine states.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::contract::observation::Observation;
use crate::contract::state::State;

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
