//! Hooks, and the other work that codex waits for on its own account.

use seats_core::transcript::{CallKind, CallStatus, Item, ToolFinished, ToolStarted};
use seats_core::{Event, Failure, FailureKind, ToolCall, ToolKind};
use serde::Deserialize;

use crate::codec::Output;
use crate::codex::SAFETY_CHECK;
use crate::codex::calls::MOST_CALLS;
use crate::codex::meanings::{self, HookStatus};

pub(super) const SIGN_IN: &str = "renewing the sign-in";

/// One run of a hook. A later run of the same hook has the same id.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HookRun {
    id: String,
    event_name: String,
    execution_mode: Option<String>,
    status: String,
    #[serde(default)]
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    kind: String,
    text: String,
}

#[derive(Default)]
pub(super) struct Hooks {
    running: Vec<Running>,
    started: u64,
    /// What a hook said as it told codex not to go on, until the model is heard from again.
    halt: Option<Failure>,
}

struct Running {
    subagent: Option<String>,
    key: String,
    call_id: String,
}

impl Hooks {
    pub(super) fn started(
        &mut self,
        run: &HookRun,
        subagent: Option<&str>,
        parent: Option<String>,
        out: &mut Output,
    ) {
        if run.execution_mode.as_deref() != Some("async") {
            self.begin(&run.id, &run.name(), subagent, parent, out);
        }
    }

    pub(super) fn completed(&mut self, run: &HookRun, subagent: Option<&str>, out: &mut Output) {
        let status = meanings::hook_status(&run.status);
        let has_passed = status == Some(HookStatus::Passed);
        for running in self.running.extract_if(.., |running| running.is(&run.id, subagent)) {
            running.finish(
                if has_passed { CallStatus::Ok } else { CallStatus::Failed },
                run.output(),
                out,
            );
        }
        let verb = match (status, run.event_name.as_str()) {
            (None, _) => return out.unknown("hook status", &run.status),
            (Some(HookStatus::Failed), _) => {
                return out.notice(&format!("the {} hook failed: {}", run.name(), run.reason()));
            }
            (Some(HookStatus::Blocked), "userPromptSubmit") => "blocked the prompt",
            (Some(HookStatus::Stopped), _) => "stopped the turn",
            // To block any other event refuses only that one step.
            (Some(HookStatus::Passed | HookStatus::Blocked), _) => return,
        };
        if subagent.is_none() {
            let detail = format!("a {} hook {verb}: {}", run.name(), run.reason());
            self.halt = Some(Failure::new(FailureKind::Blocked, detail));
        }
    }

    pub(super) fn begin(
        &mut self,
        key: &str,
        name: &str,
        subagent: Option<&str>,
        parent: Option<String>,
        out: &mut Output,
    ) {
        if self.running.iter().any(|running| running.is(key, subagent)) {
            return;
        }
        if self.running.len() == MOST_CALLS {
            self.running.remove(0).finish(CallStatus::Interrupted, String::new(), out);
        }
        self.started += 1;
        let mut call = ToolCall::new(format!("hook-{}", self.started), ToolKind::Hook, name);
        call.subagent = subagent.map(str::to_owned);
        let (subagent, call_id) = (call.subagent.clone(), call.id.clone());
        self.running.push(Running { subagent, key: key.to_owned(), call_id });
        let mut started = ToolStarted::new(&call.id, CallKind::Hook, name);
        started.parent = parent;
        out.item(Item::ToolStarted(started));
        out.emit(Event::ToolStarted(call));
    }

    pub(super) fn end(&mut self, key: &str, subagent: Option<&str>, out: &mut Output) {
        let ended = self.running.extract_if(.., |running| running.is(key, subagent));
        ended.for_each(|running| running.finish(CallStatus::Ok, String::new(), out));
    }

    /// codex goes on after some hooks, whatever they ask.
    pub(super) fn model_answered(&mut self, subagent: Option<&str>, out: &mut Output) {
        self.request_ended(subagent, out);
        self.halt.take_if(|_| subagent.is_none());
    }

    pub(super) fn request_ended(&mut self, subagent: Option<&str>, out: &mut Output) {
        self.end(SAFETY_CHECK, subagent, out);
        self.end(SIGN_IN, subagent, out);
    }

    /// Returns the failure, if a hook is why the turn ended.
    pub(super) fn turn_ended(
        &mut self,
        subagent: Option<&str>,
        out: &mut Output,
    ) -> Option<Failure> {
        let left = self.running.extract_if(.., |running| running.subagent.as_deref() == subagent);
        left.for_each(|running| running.finish(CallStatus::Interrupted, String::new(), out));
        self.halt.take_if(|_| subagent.is_none())
    }
}

impl Running {
    fn is(&self, key: &str, subagent: Option<&str>) -> bool {
        self.key == key && self.subagent.as_deref() == subagent
    }

    fn finish(self, status: CallStatus, output: String, out: &mut Output) {
        out.item(Item::ToolFinished(ToolFinished::new(&self.call_id, status, output)));
        out.emit(Event::ToolFinished { id: self.call_id, output: String::new() });
    }
}

impl HookRun {
    /// The event, as codex's configuration spells it.
    fn name(&self) -> String {
        let mut letters = self.event_name.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
    }

    fn output(&self) -> String {
        let said = self.entries.iter().filter(|entry| entry.kind != "context");
        said.map(|entry| entry.text.as_str()).collect::<Vec<_>>().join("; ")
    }

    fn reason(&self) -> String {
        let reason = self.output();
        if reason.is_empty() { "it gave no reason".to_owned() } else { reason }
    }
}
