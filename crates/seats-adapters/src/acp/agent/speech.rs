//! Joins chunks into the model's messages and reasoning.

use seats_core::transcript::{Item, Text};
use seats_core::{DeltaKind, Event, FailureKind};

use crate::acp::wire::{Block, Chunk};
use crate::codec::Output;

const LONGEST_TEXT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Speech {
    message: String,
    message_id: Option<String>,
    reasoning: String,
    /// The turn's latest whole message.
    pub(super) reply: String,
}

impl Speech {
    pub(super) fn say(&mut self, chunk: &Chunk, out: &mut Output) {
        let text = match &chunk.content {
            Block::ResourceLink { uri, name } => &format!("[{name}]({uri})"),
            Block::Image { .. } => "[image]",
            block => block.as_text().unwrap_or("[attachment]"),
        };
        self.end_reasoning(out);
        if chunk.message_id != self.message_id {
            self.end(out);
            self.message_id.clone_from(&chunk.message_id);
        }
        if self.message.len() + text.len() > LONGEST_TEXT_BYTES {
            self.message.clear();
            return out.fail(FailureKind::Protocol, "the agent's message is longer than 16 MiB");
        }
        self.message += text;
        out.emit(Event::Delta { kind: DeltaKind::Text, text: text.to_owned() });
    }

    pub(super) fn think(&mut self, chunk: &Chunk, out: &mut Output) {
        let Some(text) = chunk.content.as_text() else { return out.emit(Event::Progress) };
        if self.reasoning.len() + text.len() > LONGEST_TEXT_BYTES {
            self.end_reasoning(out);
        }
        self.reasoning += text;
        out.emit(Event::Delta { kind: DeltaKind::Reasoning, text: text.to_owned() });
    }

    /// Reports what has been said as whole.
    pub(super) fn end(&mut self, out: &mut Output) {
        self.end_reasoning(out);
        let text = self.take_unfinished();
        if !text.trim().is_empty() {
            out.item(Item::Message(Text::new(&text, None)));
            out.emit(Event::Message { text: text.clone() });
            self.reply = text;
        }
    }

    /// Takes a message that will never be whole, as after a retry or a cancel.
    pub(super) fn take_unfinished(&mut self) -> String {
        self.reasoning.clear();
        std::mem::take(&mut self.message)
    }

    pub(super) fn is_speaking(&self) -> bool {
        !self.message.trim().is_empty()
    }

    fn end_reasoning(&mut self, out: &mut Output) {
        let text = std::mem::take(&mut self.reasoning);
        if !text.trim().is_empty() {
            out.item(Item::Reasoning(Text::new(text, None)));
        }
    }
}
