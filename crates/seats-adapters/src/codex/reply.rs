//! A turn's reply, put together from the model's messages.

use seats_core::{Event, Task};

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
    /// Each message then fits the schema by itself, so they cannot be joined.
    is_json: bool,
}

impl Reply {
    pub(super) fn for_task(task: &Task) -> Self {
        Self { is_json: task.schema().is_some(), ..Self::default() }
    }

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
            self.clear();
        }
        match phase {
            Phase::Nothing => {}
            _ if item.is_plan() => self.plan = Some(text.clone()),
            Phase::Part if !self.is_json => self.add_part(&text),
            Phase::Part | Phase::End => self.end = Some(text.clone()),
        }
        out.emit(Event::Message { text });
    }

    pub(super) fn turn_started(&mut self) {
        self.is_stale = true;
    }

    pub(super) fn clear(&mut self) {
        *self = Self { is_json: self.is_json, ..Self::default() };
    }

    pub(super) fn replace_with(&mut self, text: &str) {
        self.clear();
        self.end = Some(text.to_owned());
    }

    pub(super) fn take_plan(&mut self) -> Option<String> {
        self.plan.take()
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
