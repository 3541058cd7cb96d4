//! The totals of one group of turns.

use std::collections::BTreeMap;

use super::{Durations, MOST_NAMES, group, overflow};
use crate::contract::usage::countable;
use crate::turns::{Label, TurnLine, TurnOutcome};

/// The totals of a group of turns.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Tally {
    /// How many there are.
    pub turns: u64,
    /// How many have an outcome that [is ok](TurnOutcome::is_ok).
    pub ok: u64,
    /// How many have each outcome.
    pub outcomes: BTreeMap<TurnOutcome, u64>,
    /// How many have each failure.
    pub failures: BTreeMap<Label, u64>,
    /// How many went wrong in each way: the [`failures`](Self::failures), and each outcome that is
    /// not ok and that no failure explains, such as `reply_lost`.
    pub reasons: BTreeMap<Label, u64>,
    /// How many have each [cause](TurnLine::cause).
    pub causes: BTreeMap<Label, u64>,
    /// How many have each warning.
    pub warnings: BTreeMap<Label, u64>,
    /// How long their runs took.
    pub durations: Durations,
    /// The sum of the costs that are known, in US dollars.
    pub cost_usd: Option<f64>,
    /// How many have a known cost.
    pub turns_with_cost: u64,
}

impl Tally {
    pub(super) fn add(&mut self, line: &TurnLine) {
        self.turns += 1;
        self.ok += u64::from(line.outcome.is_ok());
        self.count_outcome(&line.outcome);
        if let Some(failure) = &line.failure {
            *group(&mut self.failures, failure) += 1;
        }
        for reason in line.failure.iter().chain(&unexplained_outcome(line)) {
            *group(&mut self.reasons, reason) += 1;
        }
        if let Some(cause) = &line.cause {
            *group(&mut self.causes, cause) += 1;
        }
        for warning in &line.warnings {
            *group(&mut self.warnings, warning) += 1;
        }
        if let Some(duration) = line.duration {
            self.durations.add(duration);
        }
        if let Some(cost) = line.cost_usd.and_then(countable) {
            *self.cost_usd.get_or_insert(0.0) += cost;
            self.turns_with_cost += 1;
        }
    }

    fn count_outcome(&mut self, outcome: &TurnOutcome) {
        let is_full = self.outcomes.len() >= MOST_NAMES && !self.outcomes.contains_key(outcome);
        let outcome = match outcome {
            TurnOutcome::Other(_) if is_full => TurnOutcome::Other(overflow()),
            outcome => outcome.clone(),
        };
        *self.outcomes.entry(outcome).or_default() += 1;
    }
}

fn unexplained_outcome(line: &TurnLine) -> Option<Label> {
    let name = match &line.outcome {
        outcome if outcome.is_ok() => return None,
        TurnOutcome::Failed | TurnOutcome::Cancelled if line.failure.is_some() => return None,
        outcome => Label::read(outcome.to_string()),
    };
    Some(name).filter(|name| line.failure.as_ref() != Some(name))
}

#[test]
fn wild_costs_add_up_to_a_number() {
    let line = r#"{"ts":"2026-01-01T00:00:00Z","outcome":"silent","cost_usd":1.7e308}"#;
    let (line, mut tally) = (serde_json::from_str(line).unwrap(), Tally::default());
    (0..2).for_each(|_| tally.add(&line));
    assert!(tally.cost_usd.unwrap().is_finite());
}
