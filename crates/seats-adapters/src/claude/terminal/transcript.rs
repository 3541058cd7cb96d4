//! A turn's transcript. It alone shows messages, denials, and what the user's hooks decided.

use seats_core::Event;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::turn::{TurnTracker, failed};
use crate::claude::meanings::{self, BlockType};
use crate::claude::tools::{self, Returned};
use crate::claude::wire::{Block, MessageLine};
use crate::codec::Output;
use crate::json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    subtype: Option<&'a str>,
    operation: Option<&'a str>,
    content: Option<&'a RawValue>,
    attachment: Option<&'a RawValue>,
    prevent_continuation: Option<bool>,
    is_meta: Option<bool>,
    /// What the Stop hooks objected to, in the summary of each run of them.
    hook_errors: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    hook_name: Option<String>,
    message: Option<String>,
}

impl TurnTracker {
    pub(super) fn entry(&mut self, line: &str, out: &mut Output) {
        let Ok(entry) = serde_json::from_str::<Entry<'_>>(line) else { return };
        if !self.has_hooks && entry.operation == Some("enqueue") {
            self.prompted(&json::text(entry.content), out);
        }
        if let Ok(said) = serde_json::from_str::<MessageLine<'_>>(line) {
            self.message(&entry, &said, out);
        } else if self.submissions > 0 {
            self.remark(&entry);
            self.goal.read(line);
        }
    }

    fn remark(&mut self, entry: &Entry<'_>) {
        self.is_end_written |= entry.subtype == Some("turn_duration");
        if entry.hook_errors.is_some_and(|errors| errors.get() == "[]") {
            self.halt.stop_hooks_passed();
        }
        if entry.prevent_continuation == Some(true) {
            self.halt.announced(&json::text(entry.content));
        }
        let attachment = entry.attachment.and_then(|raw| serde_json::from_str(raw.get()).ok());
        if let Some(Attachment { kind: "hook_stopped_continuation", hook_name, message }) =
            attachment
        {
            self.halt.hook_stopped(&hook_name.unwrap_or_default(), message.as_deref());
        }
    }

    fn message(&mut self, entry: &Entry<'_>, said: &MessageLine<'_>, out: &mut Output) {
        let is_assistant = entry.kind == "assistant";
        if is_assistant && said.is_from_model() {
            self.halt.model_responded();
            self.is_end_written = false;
            if let Some(model) = said.message.model.as_ref().filter(|_| self.submissions > 0) {
                self.calls.items.set_model(model, out);
            }
        } else if let Some(text) = said.plain_text() {
            if !self.has_hooks && entry.is_meta != Some(true) {
                self.prompted(&text, out);
            }
            self.halt.model_was_told(&text);
        }
        for block in said.blocks() {
            match meanings::block_type(block.kind) {
                Some(BlockType::CallResult) => self.result(block, said, out),
                _ if self.submissions == 0 || !is_assistant => {}
                Some(BlockType::Text) => self.text(block.text.unwrap_or_default(), said, out),
                Some(BlockType::Call) if !self.has_hooks => {
                    let (id, name) = (block.id.unwrap_or_default(), block.name.unwrap_or_default());
                    let mut call = tools::call(id, name, json::text(block.content));
                    call.batch.clone_from(&said.message.id);
                    self.call(call, out);
                }
                _ => self.calls.items.reasoning(&block.thinking.unwrap_or_default(), None, out),
            }
        }
    }

    fn result(&mut self, block: Block<'_>, said: &MessageLine<'_>, out: &mut Output) {
        let id = block.id.unwrap_or_default();
        let is_error = block.is_error == Some(true);
        // Without hooks, nothing would show the end of a background task.
        let details = said.tool_use_result.filter(|_| self.has_hooks);
        let result = Returned { is_error, details, ..Returned::of(block.content) };
        if result.is_denial() {
            self.denied(&id, out);
        }
        self.returned(id, result, out);
    }

    fn text(&mut self, text: String, said: &MessageLine<'_>, out: &mut Output) {
        if said.is_from_model() {
            self.calls.items.message(&text, None, out);
            if self.is_running {
                out.emit(Event::Message { text: text.clone() });
            }
            if !self.has_hooks {
                self.reply = Some(text);
            }
        } else if !self.has_hooks && said.error.is_some() {
            failed(said.error.as_deref(), &text, out);
        }
    }
}
