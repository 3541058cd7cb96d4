//! The transcript of a claude conversation, whichever interface shows it.

pub(super) mod changes;
mod checklist;
pub(super) mod figures;
mod outcome;
mod started;

use seats_core::transcript::{
    CallKind, CallStatus, ConversationInfo, Item, Text, ToolFinished, ToolOutput, ToolStarted,
};
use seats_core::{Task, ToolCall};
use serde_json::Value;

use self::checklist::Checklist;
pub(super) use self::outcome::TaskEnd;
use super::host_tools;
use super::tools::{self, Returned, Sequel};
use super::wire::System;
use crate::bounded::push_bounded;
use crate::codec::Output;

/// Past this many, the oldest call is forgotten.
const MOST_OPEN: usize = 256;

#[derive(Default)]
pub(super) struct Items {
    conversation: Option<ConversationInfo>,
    open: Vec<OpenCall>,
    checklist: Checklist,
    host_tools: Vec<String>,
    /// The main agent's, which is its plan if it could not write one to a file.
    last_message: String,
}

#[derive(Default)]
struct OpenCall {
    /// claude's own, which the transcript uses too unless the host has changed the call.
    id: String,
    shown: ToolStarted,
    input: Value,
    /// The background task as which it runs on.
    task: Option<String>,
    /// A task may end before its call has returned.
    task_end: Option<TaskEnd>,
    /// A subagent's latest message, or all that a hook has printed.
    said: String,
    is_refused: bool,
}

impl Items {
    pub(super) fn new(task: &Task) -> Self {
        let host_tools = task.tools().iter().map(|tool| tool.name().to_owned()).collect();
        Self { host_tools, ..Self::default() }
    }

    pub(super) fn conversation(&mut self, id: &str, model: Option<String>, out: &mut Output) {
        let conversation = self.conversation.insert(ConversationInfo::new(id, model));
        out.item(Item::Conversation(conversation.clone()));
        self.last_message.clear();
    }

    pub(super) fn has_conversation(&self) -> bool {
        self.conversation.is_some()
    }

    pub(super) fn model(&self) -> Option<&str> {
        self.conversation.as_ref()?.model.as_deref()
    }

    pub(super) fn set_model(&mut self, model: &str, out: &mut Output) {
        if self.model() != Some(model)
            && let Some(conversation) = &mut self.conversation
        {
            conversation.model = Some(model.to_owned());
            out.item(Item::Conversation(conversation.clone()));
        }
    }

    pub(super) fn message(&mut self, text: &str, parent: Option<&str>, out: &mut Output) {
        match parent.map(|id| self.find(id)) {
            Some(Some(subagent)) => text.clone_into(&mut subagent.said),
            Some(None) => {}
            None => text.clone_into(&mut self.last_message),
        }
        out.item(Item::Message(Text::new(text, parent.map(|id| self.shown_id(id)))));
    }

    pub(super) fn last_message(&self) -> &str {
        &self.last_message
    }

    /// Hidden reasoning has no text, and makes no item.
    pub(super) fn reasoning(&self, text: &str, parent: Option<&str>, out: &mut Output) {
        if !text.is_empty() {
            out.item(Item::Reasoning(Text::new(text, parent.map(|id| self.shown_id(id)))));
        }
    }

    pub(super) fn started(&mut self, call: &ToolCall, parent: Option<&str>, out: &mut Output) {
        let input = serde_json::from_str(&call.input).unwrap_or_default();
        let mut shown = started::item(call, &input);
        if let Some(name) = host_tools::own_name(&call.name)
            && self.host_tools.iter().any(|own| own == name)
        {
            name.clone_into(&mut shown.name);
        }
        let parent = parent.or_else(|| Some(self.call_of_agent(call.subagent.as_ref()?)));
        shown.parent = parent.map(|id| self.shown_id(id));
        out.item(Item::ToolStarted(shown.clone()));
        push_bounded(
            &mut self.open,
            MOST_OPEN,
            OpenCall { id: call.id.clone(), shown, input, ..OpenCall::default() },
        );
    }

    /// The call that the model made never runs, and one with the host's input takes its place.
    pub(super) fn input_changed(&mut self, id: &str, input: Value, out: &mut Output) {
        let Some(call) = self.find(id) else { return };
        let refusal = "The host changed this call's input.";
        out.item(Item::ToolFinished(ToolFinished::new(
            &call.shown.id,
            CallStatus::Denied,
            refusal,
        )));
        call.shown.id.push_str("-changed");
        started::describe(&mut call.shown, &input);
        call.input = input;
        out.item(Item::ToolStarted(call.shown.clone()));
    }

    /// In a pane, the result of a call that the host has refused reads like any other error.
    #[cfg(feature = "tmux")]
    pub(super) fn refused(&mut self, id: &str) {
        self.find(id).into_iter().for_each(|call| call.is_refused = true);
    }

    pub(super) fn returned(&mut self, id: &str, result: &Returned<'_>, out: &mut Output) {
        let Some(call) = self.find(id) else { return };
        let sequel = tools::sequel(&call.shown.name, result.is_error, result.details);
        if let Some(Sequel::Task(task)) = sequel {
            call.task = Some(task);
            return self.end_if_task_has(id, out);
        }
        let Some(call) = self.take(id) else { return };
        // Those of a read hold the whole file, and add nothing.
        let details = result.details.filter(|_| call.shown.kind != CallKind::Read);
        let details = details.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let details = details.unwrap_or_default();
        let finished = outcome::of_result(&call, result, &details);
        if finished.status == CallStatus::Ok {
            let made = changes::made(&call.shown, &call.input, &details, &result.output);
            let plan = self.checklist.update(&call.shown, &call.input, &details, &result.output);
            let news = made.map(Item::FileChange).into_iter().chain(plan.map(Item::Plan));
            news.for_each(|item| out.item(item));
        }
        finish(&call, finished, out);
    }

    /// Whether it is a command whose result does not have its output.
    pub(super) fn is_background_command(&self, id: &str) -> bool {
        let runs_on =
            |call: &OpenCall| call.task.is_some() || call.input["run_in_background"] == true;
        let mut commands = self.open.iter().filter(|call| call.shown.kind == CallKind::Execute);
        commands.any(|call| call.id == id && runs_on(call))
    }

    pub(super) fn task_ended(&mut self, id: &str, end: TaskEnd, out: &mut Output) {
        if let Some(call) = self.find(id) {
            call.task_end = Some(end);
            self.end_if_task_has(id, out);
        }
    }

    /// Ends a call whose result will never be seen. A background task ends with its own notice.
    pub(super) fn closed(&mut self, id: &str, out: &mut Output) {
        for call in self.open.extract_if(.., |call| call.id == id && call.task.is_none()) {
            finish(&call, outcome::without_result(&call), out);
        }
    }

    /// Takes all that a hook has printed so far.
    pub(super) fn hook_printed(&mut self, id: &str, output: String, out: &mut Output) {
        let Some(hook) = self.find(id) else { return };
        let new = output.strip_prefix(&hook.said).unwrap_or(&output);
        if !new.is_empty() {
            out.item(Item::ToolOutput(ToolOutput::new(id, new)));
        }
        hook.said = output;
    }

    pub(super) fn hook_ended(&mut self, line: &System<'_>, out: &mut Output) {
        if let Some(hook) = line.hook_id.as_ref().and_then(|id| self.take(id)) {
            out.item(Item::ToolFinished(outcome::of_hook(&hook.id, line)));
        }
    }

    fn end_if_task_has(&mut self, id: &str, out: &mut Output) {
        let is_over = |call: &mut OpenCall| call.task.is_some() && call.task_end.is_some();
        for call in self.open.extract_if(.., |call| call.id == id && is_over(call)) {
            finish(&call, outcome::without_result(&call), out);
        }
    }

    /// A hook names a subagent, and not the call that started it. That call names the subagent only
    /// once it has returned.
    fn call_of_agent<'a>(&'a self, agent: &'a str) -> &'a str {
        let subagents = || self.open.iter().filter(|call| call.shown.kind == CallKind::Subagent);
        let mut unnamed = subagents().filter(|call| call.task.is_none());
        let only_unnamed = unnamed.next().filter(|_| unnamed.next().is_none());
        let named = subagents().find(|call| call.task.as_deref() == Some(agent));
        named.or(only_unnamed).map_or(agent, |call| &call.id)
    }

    fn shown_id(&self, id: &str) -> String {
        self.open.iter().find(|call| call.id == id).map_or(id, |call| &call.shown.id).to_owned()
    }

    fn find(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|call| call.id == id)
    }

    fn take(&mut self, id: &str) -> Option<OpenCall> {
        self.open.extract_if(.., |call| call.id == id).last()
    }
}

fn finish(call: &OpenCall, mut finished: ToolFinished, out: &mut Output) {
    if call.is_refused {
        finished.status = CallStatus::Denied;
    }
    // The last message of a subagent in the foreground shows only as its call's result.
    let has_reported = call.shown.kind == CallKind::Subagent && finished.status == CallStatus::Ok;
    if has_reported && finished.output != call.said {
        out.item(Item::Message(Text::new(&finished.output, Some(call.shown.id.clone()))));
    }
    out.item(Item::ToolFinished(finished));
}
