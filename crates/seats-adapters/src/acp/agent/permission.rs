//! What a permission request asks for, in the terms that a grant judges.

use seats_core::transcript::CallKind;
use seats_core::{Approval, Request};
use serde_json::{Value, json};

use super::call::{Call, FOLDER_KEYS, TitledCommand};

/// The arguments that cannot change what a command line means.
const HARMLESS_KEYS: [&str; 7] = [
    "command",
    "description",
    "timeout",
    "timeout_ms",
    "is_background",
    "run_in_background",
    "dangerouslyDisableSandbox",
];

pub(super) fn approval(id: String, call: &Call) -> Approval {
    let request = judged(call).unwrap_or_else(|| unjudged(call));
    let mut approval = Approval::new(id, request);
    approval.needs_a_person = call.kind == CallKind::SwitchMode;
    approval.changes.clone_from(&call.changes);
    approval.input = match call.command() {
        _ if call.has_arguments() => Some(call.input.clone()),
        command => command.map(|command| json!({"command": command})),
    };
    approval
}

/// A request that no rule can allow, described for a person.
pub(super) fn unjudged(call: &Call) -> Request {
    let title = if call.title.is_empty() { call.label() } else { &call.title };
    let description =
        if call.has_arguments() { format!("{title} {}", call.input) } else { title.to_owned() };
    Request::Other { description }
}

/// `None` where the agent has not said enough for a rule to go by.
fn judged(call: &Call) -> Option<Request> {
    let paths = call.paths();
    match call.kind {
        CallKind::Execute if has_plain_arguments(call) => {
            Some(Request::Command { line: call.command()?, cwd: call.folder() })
        }
        CallKind::Execute | CallKind::SwitchMode => None,
        CallKind::Move if paths.len() < 2 => None,
        _ if call.edits() => (!paths.is_empty()).then_some(Request::Write { paths }),
        _ => {
            let input = if call.has_arguments() { call.input.to_string() } else { String::new() };
            Some(Request::Tool { name: call.name.clone()?, input })
        }
    }
}

/// Any other argument, such as `args` or `env`, may make the command another.
fn has_plain_arguments(call: &Call) -> bool {
    let is_plain = |(key, value): (&String, &Value)| {
        let is_a_folder = FOLDER_KEYS.contains(&key.as_str()) && value.is_string();
        HARMLESS_KEYS.contains(&key.as_str()) || is_a_folder || value.is_null()
    };
    let mut folders = FOLDER_KEYS.iter().filter_map(|key| call.input[key].as_str());
    let first = folders.next();
    folders.all(|folder| Some(folder) == first)
        && !matches!(call.titled, Some(TitledCommand::InUnknownFolder))
        && call.input.as_object().into_iter().flatten().all(is_plain)
}
