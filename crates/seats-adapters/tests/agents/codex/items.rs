//! Reading a run's transcript.

use seats_core::transcript::{CallStatus, Item, ToolFinished, ToolStarted};
use seats_core::{Conversation, Run};
use seats_testkit::Response;
use serde_json::Value;

use crate::rig::{Ran, Rig};
use crate::waits::code_mode;

pub(super) struct Transcribed {
    pub(super) ran: Ran,
    pub(super) items: Vec<Item>,
}

/// How the model calls its tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Model {
    Direct,
    CodeMode,
}

impl Model {
    pub(super) async fn each(scenario: impl AsyncFn(Self)) {
        tokio::join!(scenario(Self::Direct), scenario(Self::CodeMode));
    }

    pub(super) fn of(self, rig: Rig) -> Rig {
        if self == Self::CodeMode { rig.with_home(code_mode) } else { rig }
    }

    pub(super) fn call(self, name: &str, input: Value) -> Response {
        match self {
            Self::Direct => Response::new().tool(name, input),
            Self::CodeMode => Response::new().code(format!("text(await tools.{name}({input}))")),
        }
    }
}

pub(super) fn conversation(rig: &Rig) -> Conversation {
    Conversation::new(rig.cli.adapter(&rig.home, &rig.options)).policy(rig.policy.clone())
}

impl Transcribed {
    pub(super) async fn of(run: Run<'_>) -> Self {
        let (mut lines, mut items) = (run.handle().transcript(), Vec::new());
        let collect = async {
            while let Some(line) = lines.recv().await {
                items.push(line.item);
            }
        };
        let (ran, ()) = tokio::join!(Ran::of(run), collect);
        Self { ran, items }
    }

    /// Each call with its end, of which it must have just one.
    #[track_caller]
    pub(super) fn calls(&self) -> Vec<(&ToolStarted, &ToolFinished)> {
        let started =
            self.pick(|item| if let Item::ToolStarted(it) = item { Some(it) } else { None });
        let ended =
            self.pick(|item| if let Item::ToolFinished(it) = item { Some(it) } else { None });
        assert_eq!(started.len(), ended.len(), "{:#?}", self.items);
        let end = |call: &ToolStarted| *ended.iter().find(|end| end.id == call.id).unwrap();
        started.into_iter().map(|call| (call, end(call))).collect()
    }

    pub(super) fn statuses(&self) -> Vec<CallStatus> {
        self.calls().into_iter().map(|(_, end)| end.status.clone()).collect()
    }

    pub(super) fn requests(&self) -> Vec<&seats_core::Approval> {
        self.pick(|item| if let Item::Request(it) = item { Some(&**it) } else { None })
    }

    pub(super) fn pick<'a, T>(&'a self, part: impl Fn(&'a Item) -> Option<T>) -> Vec<T> {
        self.items.iter().filter_map(part).collect()
    }

    /// The items of these types, as they are stored.
    pub(super) fn stored(&self, kind: &str) -> Vec<Value> {
        self.pick(|item| serde_json::to_value(item).ok().filter(|item| item["type"] == kind))
    }
}
