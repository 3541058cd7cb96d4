//! What the suite found.

use std::fmt;

/// A verdict for every check, by name. It displays as a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "a failed check is only in the report: call `assert_passed`"]
pub struct Report(Vec<(&'static str, Verdict)>);

/// How one check went.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It ran, and the adapter kept the contract.
    Passed,
    /// It failed, for this reason.
    Failed(String),
    /// It did not run, because the adapter does not claim that capability.
    NotClaimed,
}

impl Report {
    /// Every check, in the order in which they ran.
    pub fn verdicts(&self) -> impl Iterator<Item = (&'static str, &Verdict)> {
        self.0.iter().map(|(name, verdict)| (*name, verdict))
    }

    /// The names of the checks that failed.
    pub fn failed(&self) -> Vec<&'static str> {
        let failed = self.verdicts().filter(|(_, verdict)| matches!(verdict, Verdict::Failed(_)));
        failed.map(|(name, _)| name).collect()
    }

    /// # Panics
    /// If a check failed, with the whole report.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.failed().is_empty(), "the adapter does not conform:\n{self}");
    }

    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn add(&mut self, name: &'static str, verdict: Verdict) {
        self.0.push((name, verdict));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdicts().try_for_each(|(name, verdict)| match verdict {
            Verdict::Passed => writeln!(f, "{name:14} passed"),
            Verdict::Failed(why) => writeln!(f, "{name:14} FAILED: {why}"),
            Verdict::NotClaimed => writeln!(f, "{name:14} not claimed"),
        })
    }
}
