//! A thread's goal, towards which codex starts one turn after another.

use seats_core::{Failure, FailureKind};

use super::meanings::GoalStatus;

#[derive(Default)]
pub(super) struct Goal {
    status: Option<GoalStatus>,
    /// A goal that had ended before this run says nothing about this run's work.
    is_this_runs: bool,
}

impl Goal {
    pub(super) fn update(&mut self, status: Option<GoalStatus>) {
        self.status = status;
        self.is_this_runs |= self.is_active();
    }

    /// Takes the goal for this run's, though it has not been seen to be active.
    pub(super) fn adopt(&mut self) {
        self.is_this_runs = true;
    }

    /// A warm process goes on to another run.
    pub(super) fn disown(&mut self) {
        self.is_this_runs = false;
    }

    pub(super) fn is_this_runs(&self) -> bool {
        self.is_this_runs
    }

    pub(super) fn is_active(&self) -> bool {
        self.status == Some(GoalStatus::Active)
    }

    /// The failure of a run whose goal has ended unmet.
    pub(super) fn failure(&self, reply: &str) -> Option<Failure> {
        let (kind, state) = match self.status.filter(|_| self.is_this_runs)? {
            GoalStatus::Active | GoalStatus::Complete => return None,
            GoalStatus::Paused => (FailureKind::Blocked, "is paused"),
            GoalStatus::Blocked => (FailureKind::Blocked, "is blocked"),
            GoalStatus::UsageLimited => (FailureKind::Quota, "met the account's usage limit"),
            GoalStatus::BudgetLimited => (FailureKind::Budget, "ran out of its token budget"),
        };
        let said = if reply.is_empty() { "" } else { "; the model last said: " };
        Some(Failure::new(kind, format!("codex's goal is not met, and {state}{said}{reply}")))
    }
}
