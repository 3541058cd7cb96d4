//! What only claude does.

/// What the pattern picks from each item of a [`Told`] that it matches.
macro_rules! all {
    ($told:expr, $pattern:pat => $picked:expr) => {{
        let picked = $told.items.iter().filter_map(|item| match item {
            $pattern => Some($picked),
            _ => None,
        });
        picked.collect::<Vec<_>>()
    }};
}

mod answers;
mod commands;
mod conversations;
mod goals;
mod hooks;
mod later_work;
mod limits;
mod lines;
mod loops;
mod options;
mod questions;
mod retries;
mod schema;
mod search;
mod transcript;

use std::time::Duration;

use seats_core::transcript::{Item, ToolFinished, ToolStarted};
use seats_core::{Event, Run, ToolKind};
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

/// A finished run, and its transcript.
#[derive(Debug)]
struct Told {
    ran: Ran,
    items: Vec<Item>,
}

impl Told {
    async fn of(run: Run<'_>) -> Self {
        let (mut feed, mut items) = (run.handle().transcript(), Vec::new());
        let collect = async {
            while let Some(line) = feed.recv().await {
                items.push(line.item);
            }
        };
        let (ran, ()) = tokio::join!(Ran::of(run), collect);
        Self { ran, items }
    }

    /// Each call in the order of its start, with its one end.
    fn calls(&self) -> Vec<(&ToolStarted, &ToolFinished)> {
        let ends = all!(self, Item::ToolFinished(end) => end);
        let calls = all!(self, Item::ToolStarted(call) => call).into_iter().map(|call| {
            let own: Vec<_> = ends.iter().filter(|end| end.id == call.id).collect();
            assert_eq!(own.len(), 1, "{self:#?}");
            (call, *own[0])
        });
        calls.collect()
    }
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
