//! How a call ended, from the words that claude has for the model.

use seats_core::transcript::{CallKind, CallStatus, ToolFinished};
use serde_json::Value;

use super::OpenCall;
use crate::claude::tools::Returned;
use crate::claude::wire::System;
use crate::json;

/// How a result begins if its call was stopped.
const INTERRUPTIONS: [&str; 2] = ["The user doesn't want to ", "[Request interrupted by user"];

/// claude's notice that a background task is over.
pub(in crate::claude) struct TaskEnd {
    /// `completed`, `failed`, `stopped` or `killed`.
    pub(in crate::claude) status: String,
    /// A sentence, which for a command ends with its exit code.
    pub(in crate::claude) summary: String,
    /// What a command printed or a subagent reported, where that is known.
    pub(in crate::claude) output: Option<String>,
}

pub(super) fn of_result(call: &OpenCall, result: &Returned<'_>, details: &Value) -> ToolFinished {
    let is_stopped = INTERRUPTIONS.iter().any(|words| result.output.starts_with(words));
    let status = match result.is_error {
        true if result.is_denial() => CallStatus::Denied,
        true if is_stopped => CallStatus::Interrupted,
        _ if details["interrupted"] == true => CallStatus::Interrupted,
        true => CallStatus::Failed,
        false => CallStatus::Ok,
    };
    let blocks =
        result.is_blocks.then(|| serde_json::from_str::<Vec<Value>>(&result.output).ok()).flatten();
    let output = blocks.as_deref().and_then(text_of).unwrap_or_else(|| result.output.clone());
    let mut finished = ToolFinished::new(&call.shown.id, status, output);
    match (&call.shown.kind, &finished.status) {
        (CallKind::Execute, CallStatus::Ok) => command_succeeded(&mut finished, details),
        (CallKind::Execute, CallStatus::Failed) => command_failed(&mut finished),
        // The model gets the report wrapped in instructions.
        (CallKind::Subagent, CallStatus::Ok) => {
            let report = details["content"].as_array().and_then(|blocks| text_of(blocks));
            let report = report.or_else(|| Some(call.task_end.as_ref()?.summary.clone()));
            finished.output = report.unwrap_or(finished.output);
        }
        _ => {}
    }
    finished
}

/// For a background task, a compaction, or a call that was cut short.
pub(super) fn without_result(call: &OpenCall) -> ToolFinished {
    let Some(TaskEnd { status, summary, output }) = &call.task_end else {
        let is_compaction = call.shown.kind == CallKind::Think && call.input.is_null();
        let status = if is_compaction { CallStatus::Ok } else { CallStatus::Interrupted };
        return ToolFinished::new(&call.shown.id, status, "");
    };
    let (status, output) = match (status.as_str(), output) {
        ("completed", None) if !call.said.is_empty() => (CallStatus::Ok, call.said.as_str()),
        ("completed", _) => (CallStatus::Ok, output.as_deref().unwrap_or(summary)),
        ("failed", _) => (CallStatus::Failed, output.as_deref().unwrap_or(summary)),
        _ => (CallStatus::Interrupted, output.as_deref().unwrap_or_default()),
    };
    let mut finished = ToolFinished::new(&call.shown.id, status, output);
    if call.shown.kind == CallKind::Execute && finished.status != CallStatus::Interrupted {
        let stated = summary.rsplit_once("exit code ").map(|(_, code)| code.trim_end_matches(')'));
        finished.exit_code = stated.and_then(|code| code.parse().ok());
        if let Some((printed, _)) = output.rsplit_once("\n[exited with code ") {
            printed.clone_into(&mut finished.output);
        }
    }
    finished
}

pub(super) fn of_hook(id: &str, line: &System<'_>) -> ToolFinished {
    let status = match json::text(line.outcome).as_str() {
        "success" => CallStatus::Ok,
        "cancelled" => CallStatus::Interrupted,
        _ => CallStatus::Failed,
    };
    let mut finished = ToolFinished::new(id, status, json::text(line.output));
    finished.exit_code = json::text(line.exit_code).parse().ok();
    finished
}

fn command_succeeded(finished: &mut ToolFinished, details: &Value) {
    if details["stdout"].is_string() {
        let streams = ["stdout", "stderr"].into_iter().filter_map(|key| details[key].as_str());
        finished.output = streams.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
    } else if finished.output == "(Bash completed with no output)" {
        finished.output.clear();
    }
    // claude makes no error of the 1 with which `grep`, `diff` or `test` says no.
    let says_no = details["returnCodeInterpretation"].is_string();
    finished.exit_code = Some(says_no.into());
    if says_no {
        finished.status = CallStatus::Failed;
    }
}

fn command_failed(finished: &mut ToolFinished) {
    let Some(rest) = finished.output.strip_prefix("Exit code ") else { return };
    let (code, printed) = rest.split_once('\n').unwrap_or((rest, ""));
    if let Ok(code) = code.parse() {
        (finished.exit_code, finished.output) = (Some(code), printed.to_owned());
    }
}

/// The text of content blocks, with any other kind, such as an image, only named.
fn text_of(blocks: &[Value]) -> Option<String> {
    let text = |block: &Value| {
        let kind = block["type"].as_str()?;
        Some(block["text"].as_str().map_or_else(|| format!("[{kind}]"), str::to_owned))
    };
    let texts = blocks.iter().map(text).collect::<Option<Vec<_>>>()?;
    (!texts.is_empty()).then(|| texts.join("\n"))
}
