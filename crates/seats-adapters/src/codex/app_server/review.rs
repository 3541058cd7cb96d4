//! What codex's automatic reviewer decides, in place of an approval request.

use std::path::PathBuf;

use seats_core::{Event, Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::Output;
use crate::codex::{meanings, wire};

#[derive(Deserialize)]
pub(super) struct Reviewed<'a> {
    review: Review,
    #[serde(borrow)]
    action: &'a RawValue,
}

#[derive(Deserialize)]
struct Review {
    status: String,
}

/// The kinds of action that a grant's rule could name.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Action {
    Command { command: String, cwd: Option<PathBuf> },
    ApplyPatch { files: Vec<PathBuf> },
    McpToolCall { server: String, tool_name: String },
}

impl Reviewed<'_> {
    pub(super) fn report(&self, out: &mut Output) {
        match meanings::is_denial(&self.review.status) {
            Some(true) => out.emit(Event::Denied(self.request())),
            Some(false) => {}
            None => out.unknown("review status", &self.review.status),
        }
    }

    fn request(&self) -> Request {
        match serde_json::from_str(self.action.get()) {
            Ok(Action::Command { command, cwd }) => Request::Command { line: command, cwd },
            Ok(Action::ApplyPatch { files }) => Request::Write { paths: files },
            Ok(Action::McpToolCall { server, tool_name }) => {
                Request::Tool { name: wire::mcp_name(&server, &tool_name), input: String::new() }
            }
            Err(_) => Request::Other { description: self.action.get().to_owned() },
        }
    }
}
