//! A turn's reply, put together from the model's messages.

use seats_core::Event;

use super::meanings::{self, Phase};
use super::wire::Item;
use crate::codec::Output;

/// Past either of these, the oldest part is dropped.
const MOST_PARTS: usize = 1024;
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Reply {
    parts: Vec<String>,
    end: Option<String>,
    /// In plan mode, codex cuts it out of the message.
    plan: Option<String>,
    /// The next answer replaces this one, which an earlier turn gave.
    is_stale: bool,
}

impl Reply {
    /// Reports a finished message, and keeps it if it belongs to the answer.
    pub(super) fn message(&mut self, item: &Item<'_>, out: &mut Output) {
        let text = item.message_text();
        let phase = match item.phase.as_deref() {
            // The model sent it with a tool, and works on.
            _ if item.delivery.as_deref() == Some("async") => Phase::Nothing,
            None => Phase::End,
            Some(phase) => meanings::phase(phase).unwrap_or_else(|| {
                out.unknown("phase", phase);
                Phase::End
            }),
        };
        if phase != Phase::Nothing && self.is_stale {
            *self = Self::default();
        }
        match phase {
            Phase::Nothing => {}
            _ if item.is_plan() => self.plan = Some(text.clone()),
            Phase::Part => self.add_part(&text),
            Phase::End => self.end = Some(text.clone()),
        }
        out.emit(Event::Message { text });
    }

    pub(super) fn turn_started(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn text(&self) -> String {
        let pieces = self.parts.iter().chain(&self.end).chain(&self.plan);
        let pieces = pieces.filter(|piece| !piece.is_empty());
        pieces.map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }

    fn add_part(&mut self, text: &str) {
        self.end = None;
        // A retry may send a part again.
        if !self.parts.iter().any(|part| part == text) {
            self.parts.push(text.to_owned());
        }
        while self.parts.len() > MOST_PARTS
            || self.parts.iter().map(String::len).sum::<usize>() > MOST_BYTES
        {
            self.parts.remove(0);
        }
    }
}
