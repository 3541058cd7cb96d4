//! Work that claude does for itself and not for the model: hooks, and a prompt that is a command.

use seats_core::{Event, ToolCall, ToolKind};

use crate::codec::Output;

/// Past this many at once, no more are reported.
const MOST_OPEN: usize = 64;

#[derive(Default)]
pub(super) struct OwnWork {
    /// The id of each, and whether it comes before a tool runs.
    open: Vec<(String, bool)>,
}

impl OwnWork {
    pub(super) fn start(&mut self, id: &str, name: &str, out: &mut Output) {
        if self.open.len() < MOST_OPEN && !self.is_open(id) {
            self.open.push((id.to_owned(), name.starts_with("PreToolUse")));
            out.emit(Event::ToolStarted(ToolCall::new(id, ToolKind::Hook, name)));
        }
    }

    pub(super) fn output(&self, id: &str, out: &mut Output) {
        if self.is_open(id) {
            out.emit(Event::ToolOutput { id: id.to_owned(), text: String::new() });
        }
    }

    pub(super) fn finish(&mut self, id: &str, out: &mut Output) {
        self.open.extract_if(.., |(open, _)| open == id).for_each(|(id, _)| finished(id, out));
    }

    /// claude has gone on, so it waits for none of these. Nothing else marks an asynchronous hook.
    pub(super) fn finish_all(&mut self, out: &mut Output) {
        self.open.drain(..).for_each(|(id, _)| finished(id, out));
    }

    /// A tool is running, so the hooks that came before it and are still open are asynchronous.
    pub(super) fn tool_is_running(&mut self, out: &mut Output) {
        self.open.extract_if(.., |(_, is_before)| *is_before).for_each(|(id, _)| finished(id, out));
    }

    fn is_open(&self, id: &str) -> bool {
        self.open.iter().any(|(open, _)| open == id)
    }
}

fn finished(id: String, out: &mut Output) {
    out.emit(Event::ToolFinished { id, output: String::new() });
}
