//! A pipeline's lines in the turn log.

use super::Pipeline;
use super::progress::{Intent, LeftBehind, Progress};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::{Outcome, Record};
use crate::contract::state::State;
use crate::decide::classifier::{Classifier, Precedence};
use crate::turns::{Label, Seat, TurnLog, TurnOutcome};

impl Pipeline {
    /// Appends a line to `log` for each attempt of a worker. Gates get none.
    ///
    /// An attempt is `delivered` if it left a valid receipt and kept to its scope. One that ended
    /// well but did not is `no_receipt` or `out_of_scope`.
    #[must_use]
    pub fn log_turns(self, log: TurnLog, seat: Seat) -> Self {
        Self { turn_log: Some((log, seat)), ..self }
    }

    pub(super) async fn log_turn(
        &self,
        mut record: Record,
        progress: &Progress,
        left: Option<&LeftBehind>,
    ) {
        let Some((log, seat)) = &self.turn_log else { return };
        let has_strayed = left.is_some_and(|left| left.scope_violation.is_some())
            || matches!(progress.intent, Intent::Stopped { state: State::BlockedScope, .. });
        let seen = progress.job.as_ref().map(|job| Precedence.classify(&job.seen.observation));
        // To the run, every stop that a tick orders is a cancel.
        record.failure.take_if(|failure| has_strayed && failure.kind() == FailureKind::Cancelled);
        let outcome = match record.outcome {
            _ if has_strayed => TurnOutcome::Other(Label::new("out_of_scope")),
            _ if left.is_some_and(|left| left.has_receipt) => {
                record.failure = None;
                TurnOutcome::Delivered
            }
            Outcome::Ok if progress.intent == Intent::Running => {
                TurnOutcome::Other(Label::new("no_receipt"))
            }
            Outcome::Cancelled if seen == Some(State::Stalled) => {
                record.failure = Some(Failure::new(FailureKind::Stuck, "it stalled"));
                record.diagnosis = progress.job.as_ref().and_then(|job| job.seen.diagnosis.clone());
                TurnOutcome::Failed
            }
            _ => TurnOutcome::of(&record),
        };
        if let Err(error) = log.add(&record, seat, outcome).await {
            tracing::warn!(%error, "could not write the turn log");
        }
    }
}
