//! What each update means for the turn.

use seats_core::transcript::{Item, Plan, Step};
use seats_core::{Event, ToolCall, ToolKind, Usage};

use super::Client;
use crate::acp::agent::asides::Aside;
use crate::acp::agent::quirks::Counting;
use crate::acp::wire::{CallFields, Chunk, SessionUpdate, Update};
use crate::codec::Output;

impl Client {
    /// `bytes` is the length of its line.
    pub(super) fn update(&mut self, told: SessionUpdate, bytes: usize, out: &mut Output) {
        let SessionUpdate { session_id, update } = told;
        // Outside a prompt, it is a replay of the conversation or the tail of a finished turn.
        if !self.is_prompting() {
            return self.update_between_prompts(update, out);
        }
        if session_id != self.session_id {
            if is_work(&update) {
                self.calls.show_life(out);
            }
            return;
        }
        if let Some(aside) = (self.calls.quirks.aside)(&update) {
            return self.aside(aside, out);
        }
        self.progress.has_begun |= is_work(&update);
        let counting = self.calls.quirks.counting;
        match update {
            Update::AgentMessageChunk(chunk) if is_empty(&chunk) => {
                if counting == Counting::Meta && self.meter.read_meta(&chunk.meta, out) {
                    self.calls.start_all(out);
                }
            }
            Update::AgentMessageChunk(chunk) => {
                self.progress.was_denied &= self.calls.quirks.ends_at_denial;
                self.speech.say(&chunk, out);
            }
            Update::AgentThoughtChunk(chunk) if is_empty(&chunk) => {}
            Update::AgentThoughtChunk(chunk) => self.speech.think(&chunk, out),
            Update::ToolCall(fields) => self.call(&fields, true, bytes, out),
            Update::ToolCallUpdate(fields) => self.call(&fields, false, bytes, out),
            Update::Plan { entries } => {
                let steps = entries.into_iter().map(|entry| Step::new(entry.content, entry.status));
                out.item(Item::Plan(Plan::new(steps.collect(), None)));
            }
            Update::UsageUpdate { used, size, cost, meta } => {
                self.meter.update(used, size, cost);
                if counting == Counting::Meta {
                    self.meter.read_meta(&meta, out);
                } else if counting == Counting::PromptsAndResponses {
                    let has_reply = self.speech.is_speaking();
                    self.progress.retry.take_if(|retry| has_reply && !retry.may_fail_unseen);
                    self.meter.report(Usage::default().with_turns(1), out);
                }
            }
            Update::SessionInfoUpdate { meta } if counting == Counting::Meta => {
                self.meter.read_meta(&meta, out);
            }
            Update::CompactionUpdate { compaction_id, status } if status == "in_progress" => {
                self.begin_compaction(&compaction_id, out);
            }
            Update::CompactionUpdate { .. } => self.end_compaction(out),
            update => self.update_between_prompts(update, out),
        }
    }

    fn update_between_prompts(&mut self, update: Update, out: &mut Output) {
        match update {
            Update::UsageUpdate { cost, .. } if !out.has_started => self.meter.start_from(cost),
            Update::UsageUpdate { used, size, cost, .. } => self.meter.update(used, size, cost),
            Update::Notice { title, description, .. } => {
                out.notice(&description.map_or(title.clone(), |more| format!("{title}: {more}")));
            }
            _ => {}
        }
    }

    fn aside(&mut self, aside: Aside, out: &mut Output) {
        match aside {
            Aside::Remark(text) => out.notice(&text),
            Aside::Retry(retry) => {
                self.speech.take_unfinished();
                out.emit(Event::Retry { cause: retry.cause.clone(), delay: retry.delay });
                self.progress.retry = Some(retry);
            }
            Aside::Failing => {
                self.speech.take_unfinished();
                self.progress.is_failing = true;
            }
        }
    }

    pub(super) fn call(
        &mut self,
        fields: &CallFields,
        is_first: bool,
        bytes: usize,
        out: &mut Output,
    ) {
        if self.calls.is_new(&fields.tool_call_id, is_first) {
            self.calls.add(fields);
            if !is_hook(fields) {
                self.model_made_a_call(out);
            }
        }
        self.calls.update(fields, bytes, out);
        self.check_access(out);
    }

    fn model_made_a_call(&mut self, out: &mut Output) {
        self.speech.end(out);
        out.emit(Event::Progress);
        self.is_one_response = false;
        self.progress.retry = None;
        self.progress.has_made_calls = true;
        // A cancel is lost if it comes before the agent has taken up its prompt.
        if self.progress.cancel.is_some() {
            self.send_cancel(out);
        }
    }

    fn begin_compaction(&mut self, id: &str, out: &mut Output) {
        if self.compaction.is_none() {
            let call =
                ToolCall::new(format!("compaction/{id}"), ToolKind::Compaction, "compaction");
            self.compaction = Some(call.id.clone());
            out.emit(Event::ToolStarted(call));
        }
    }

    pub(super) fn end_compaction(&mut self, out: &mut Output) {
        if let Some(id) = self.compaction.take() {
            out.emit(Event::ToolFinished { id, output: String::new() });
        }
    }
}

fn is_empty(chunk: &Chunk) -> bool {
    chunk.content.as_text() == Some("")
}

fn is_work(update: &Update) -> bool {
    match update {
        Update::AgentMessageChunk(chunk) | Update::AgentThoughtChunk(chunk) => !is_empty(chunk),
        update => matches!(update, Update::ToolCall(fields) if !is_hook(fields)),
    }
}

fn is_hook(fields: &CallFields) -> bool {
    fields.meta["seats"]["kind"] == "hook"
}
