//! The calls that codex may be asking about.

use std::path::PathBuf;

use seats_core::Request;

use super::script::sole_call;
use crate::json;

/// A call that has no result yet, and which codex may therefore be asking about.
#[derive(Debug, Clone, Default)]
pub(super) struct PendingCall {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) input: String,
    pub(super) cwd: PathBuf,
}

/// What the record says of a call that codex's own reviewer denied.
pub(super) fn denied(call: &PendingCall) -> Request {
    let PendingCall { name, input, .. } = as_direct_call(call).unwrap_or_else(|| call.clone());
    match json::find_string(&input, "cmd").filter(|_| name == "exec_command") {
        Some(line) => Request::Command { line, cwd: None },
        None => Request::Tool { name, input },
    }
}

/// `None` for a script that could be running anything.
pub(super) fn as_direct_call(call: &PendingCall) -> Option<PendingCall> {
    let (name, input) = match call.name.as_str() {
        "exec" | "wait" => sole_call(&call.input)?,
        name => (name, call.input.clone()),
    };
    Some(PendingCall { id: call.id.clone(), name: name.to_owned(), input, cwd: call.cwd.clone() })
}
