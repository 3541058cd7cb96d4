//! What only claude does.

mod commands;
mod goals;
mod hooks;
mod later_work;
mod limits;
mod lines;
mod loops;
mod questions;
mod retries;
mod schema;
mod search;

use std::time::Duration;

use seats_core::{Event, ToolKind};
use seats_testkit::Response;
use serde_json::json;

use crate::rig::Ran;

/// For the one wait that a test is about.
const WINDOW: Duration = Duration::from_secs(4);

/// Work that outlasts [`WINDOW`].
const LONG: Duration = Duration::from_secs(6);

fn subagent(brief: &str) -> serde_json::Value {
    json!({"description": "Look", "prompt": brief, "run_in_background": false})
}

/// A step of a second that no process shows.
fn slow_read(step: usize) -> Response {
    let input = json!({"file_path": format!("missing-{step}")});
    Response::new().pause(Duration::from_secs(1)).tool("Read", input)
}

impl Ran {
    #[track_caller]
    fn detail(&self) -> &str {
        self.record.failure.as_ref().unwrap_or_else(|| panic!("{self:#?}")).detail()
    }

    fn names_of(&self, kind: ToolKind) -> Vec<&str> {
        let calls = self.events.iter().filter_map(|event| match event {
            Event::ToolStarted(call) if call.kind == kind => Some(call.name.as_str()),
            _ => None,
        });
        calls.collect()
    }
}
