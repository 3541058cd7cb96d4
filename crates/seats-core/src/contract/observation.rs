//! The facts from which a state is decided.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What is known about a worker at one moment. As JSON, its keys are camelCase and all optional.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Observation {
    /// A change or an action went beyond the grant.
    pub scope_violation: bool,
    /// A declared check failed.
    pub gate_failure: bool,
    /// The worker asks for permission.
    pub approval_required: bool,
    /// The provider's last answer was a quota, rate limit, sign-in or outage error.
    pub provider_failure: bool,
    /// The worker made progress within the last half window.
    pub working: bool,
    /// A subagent made progress within the last half window.
    pub subagents_working: bool,
    /// The worker reported success. In a single turn, its final event is the receipt.
    pub receipt_valid: bool,
    /// Every check that the receipt needs has passed.
    pub evidence_satisfied: bool,
    /// The worker has not ended. True by default.
    pub process_alive: bool,
    /// How many half windows have passed without progress.
    pub idle_streak: u64,
    /// What the worker is waiting for, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<Wait>,
}

impl Default for Observation {
    fn default() -> Self {
        Self {
            scope_violation: false,
            gate_failure: false,
            approval_required: false,
            provider_failure: false,
            working: false,
            subagents_working: false,
            receipt_valid: false,
            evidence_satisfied: false,
            process_alive: true,
            idle_streak: 0,
            waiting_for: None,
        }
    }
}

/// What a run is waiting for. The kind of wait decides which window applies, and what counts as
/// progress.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wait {
    /// The turn to start.
    Startup,
    /// The model's output.
    Model,
    /// A tool, a subagent or compaction.
    Tool,
    /// The answer to an approval request.
    Approval,
    /// The final result, after an interim result that left work in the background.
    Background,
    /// The worker's exit, after its final event.
    Exit,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Startup => "start-up",
            Self::Model => "the model",
            Self::Tool => "a tool",
            Self::Approval => "an approval",
            Self::Background => "background work",
            Self::Exit => "the exit",
        })
    }
}
