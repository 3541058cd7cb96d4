//! What a call does, in terms that fit any agent.

use seats_core::transcript::{CallKind, ToolStarted};
use seats_core::{ToolCall, ToolKind};
use serde_json::Value;

pub(super) fn item(call: &ToolCall, input: &Value) -> ToolStarted {
    let kind = match (call.kind, call.name.as_str()) {
        (ToolKind::Hook, _) => CallKind::Hook,
        (ToolKind::Subagent, _) => CallKind::Subagent,
        (ToolKind::Command, _) | (_, "Monitor") => CallKind::Execute,
        (ToolKind::Compaction, _) | (_, "TodoWrite" | "TaskCreate" | "TaskUpdate") => {
            CallKind::Think
        }
        (_, "Read") => CallKind::Read,
        (_, "Write" | "Edit" | "MultiEdit" | "NotebookEdit") => CallKind::Edit,
        (_, "Glob" | "Grep" | "ToolSearch" | "WebSearch") => CallKind::Search,
        (_, "WebFetch") => CallKind::Fetch,
        (_, "EnterPlanMode" | "ExitPlanMode") => CallKind::SwitchMode,
        _ => CallKind::Other,
    };
    let mut started = ToolStarted::new(&call.id, kind, &call.name);
    describe(&mut started, input);
    started
}

/// Fills in what the input says.
pub(super) fn describe(call: &mut ToolStarted, input: &Value) {
    if call.kind == CallKind::Execute {
        call.command = input["command"].as_str().map(str::to_owned);
    }
    if matches!(call.kind, CallKind::Read | CallKind::Edit | CallKind::Search) {
        let paths = ["file_path", "notebook_path", "path"].map(|key| input[key].as_str());
        call.paths = paths.into_iter().flatten().map(Into::into).collect();
    }
    let is_described = call.command.is_some() || call.kind == CallKind::Edit;
    call.input = (!is_described && !input.is_null()).then(|| input.clone());
}
