//! How an adapter makes the items, whose structs may grow.

use super::{
    CallKind, CallStatus, ConversationInfo, LimitWindow, Limits, Plan, Raw, Step, StepStatus, Text,
    ToolFinished, ToolOutput, ToolStarted, UsageReport,
};
use crate::contract::usage::Usage;

impl Text {
    /// Words from the subagent of the call `parent`, or else from the main agent.
    pub fn new(text: impl Into<String>, parent: Option<String>) -> Self {
        Self { text: text.into(), parent }
    }
}

impl ConversationInfo {
    /// A conversation, with its model if that is known.
    pub fn new(id: impl Into<String>, model: Option<String>) -> Self {
        Self { id: id.into(), model }
    }
}

impl ToolStarted {
    /// A call by the main agent, with no arguments.
    pub fn new(id: impl Into<String>, kind: CallKind, name: impl Into<String>) -> Self {
        Self { id: id.into(), kind, name: name.into(), ..Self::default() }
    }
}

impl ToolOutput {
    /// New output from the call `id`.
    pub fn new(id: impl Into<String>, output: impl Into<String>) -> Self {
        Self { id: id.into(), output: output.into() }
    }
}

impl ToolFinished {
    /// The end of the call `id`, with no exit code.
    pub fn new(id: impl Into<String>, status: CallStatus, output: impl Into<String>) -> Self {
        Self { id: id.into(), status, output: output.into(), exit_code: None }
    }
}

impl Plan {
    /// A checklist, a proposal, or both.
    pub fn new(steps: Vec<Step>, text: Option<String>) -> Self {
        Self { steps, text }
    }
}

impl Step {
    /// One entry of a checklist.
    pub fn new(text: impl Into<String>, status: StepStatus) -> Self {
        Self { text: text.into(), status }
    }
}

impl UsageReport {
    /// A report that says nothing of the context.
    pub fn new(usage: Usage) -> Self {
        Self { usage, ..Self::default() }
    }
}

impl Limits {
    /// Every limit that is known.
    pub fn new(windows: Vec<LimitWindow>) -> Self {
        Self { windows }
    }
}

impl LimitWindow {
    /// A limit of which only the name is known.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Raw {
    /// A line that the agent printed.
    pub fn output(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_input: false }
    }

    /// A line that was sent to the agent.
    pub fn input(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_input: true }
    }
}
