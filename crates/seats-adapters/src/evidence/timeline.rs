//! What a worker's events say about when its processes may have started.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use seats_core::{Event, ToolKind};

use crate::bounded::push_bounded;

/// Past this many, the oldest call is forgotten.
const MOST_CALLS: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Timeline {
    /// When the worker's first turn began, at the earliest.
    pub(super) turn_began: Option<Instant>,
    /// When a warm worker was sent its present turn. `None` during the first.
    pub(super) turn_sent: Option<Instant>,
    /// Whether that turn has yet to begin.
    pub(super) is_between_turns: bool,
    /// When a call of the model's last began, yielded or ended.
    pub(super) last_call: Option<Instant>,
    /// Whether a response is partly received, so that the CLI waits for nothing else.
    pub(super) is_in_response: bool,
    /// Whether the CLI has said that it tries its request again, and has made no progress since.
    pub(super) is_retrying: bool,
    pub(super) are_hooks_reported: bool,
    /// Whether it may be a helper that talks to the provider.
    pub(super) may_be_a_bridge: bool,
    pub(super) calls: Vec<OpenCall>,
}

#[derive(Clone)]
pub(super) struct OpenCall {
    id: u64,
    kind: ToolKind,
    pub(super) is_awaited: bool,
    /// When it was reported.
    pub(super) started: Instant,
    /// The earliest that the CLI can have sent that report.
    pub(super) reported_from: Instant,
    pub(super) yielded: Option<Instant>,
}

impl OpenCall {
    pub(super) fn is_command(&self) -> bool {
        self.kind == ToolKind::Command
    }
}

impl Timeline {
    /// The CLI sent the event at `since` or later.
    pub(super) fn follow(&mut self, event: &Event, since: Instant) {
        match event {
            Event::TurnStarted | Event::Progress | Event::Message { .. } => {
                self.progress(false, since);
            }
            Event::Delta { .. } => self.progress(true, since),
            Event::Usage(_) | Event::Interim { .. } | Event::Finished { .. } => {
                self.is_in_response = false;
            }
            Event::Retry { .. } => self.is_retrying = true,
            Event::ToolStarted(call) => self.start(digest(&call.id), call.kind, since),
            Event::ToolPolled { id } => {
                if let Some(index) = self.find(id) {
                    self.calls[index].is_awaited = true;
                }
            }
            Event::ToolYielded { id } => {
                if let Some(index) = self.find(id) {
                    self.leave(index);
                }
            }
            Event::ToolFinished { id, .. } => {
                if let Some(index) = self.find(id) {
                    self.leave(index);
                    self.calls.remove(index);
                }
            }
            _ => {}
        }
    }

    /// Of the last turn's calls, only a command can come up again, if it is polled.
    pub(super) fn expect_another_turn(&mut self) {
        let now = Instant::now();
        self.calls.retain(OpenCall::is_command);
        for call in &mut self.calls {
            call.is_awaited = false;
            call.yielded.get_or_insert(now);
        }
        (self.turn_sent, self.is_between_turns, self.is_in_response) = (Some(now), true, false);
    }

    /// Whether an earlier turn began this call.
    pub(super) fn is_earlier(&self, call: &OpenCall) -> bool {
        self.turn_sent.is_some_and(|sent| call.started < sent)
    }

    /// The commands of earlier turns that the worker waits for again.
    pub(super) fn polled_again(&self) -> impl Iterator<Item = &OpenCall> {
        self.calls.iter().filter(|call| call.is_awaited && self.is_earlier(call))
    }

    pub(super) fn has_hook(&self) -> bool {
        self.calls.iter().any(|call| call.kind == ToolKind::Hook)
    }

    fn progress(&mut self, is_in_response: bool, since: Instant) {
        self.turn_began.get_or_insert(since);
        (self.is_in_response, self.is_between_turns) = (is_in_response, false);
        self.is_retrying = false;
    }

    fn start(&mut self, id: u64, kind: ToolKind, since: Instant) {
        let started = Instant::now();
        if kind != ToolKind::Hook {
            self.progress(false, since);
            self.last_call = Some(started);
        }
        // A new turn's watchdog is told of a poll as of a new call, but its processes are old.
        let earlier = self.calls.iter().position(|call| call.id == id && self.is_earlier(call));
        if let Some(index) = earlier.filter(|_| kind == ToolKind::Other) {
            self.calls[index].is_awaited = true;
            return;
        }
        self.calls.retain(|call| call.id != id);
        push_bounded(
            &mut self.calls,
            MOST_CALLS,
            OpenCall { id, kind, is_awaited: true, started, reported_from: since, yielded: None },
        );
    }

    fn leave(&mut self, index: usize) {
        let (call, now) = (&mut self.calls[index], Instant::now());
        if std::mem::take(&mut call.is_awaited) && call.kind != ToolKind::Hook {
            call.yielded.get_or_insert(now);
            self.last_call = Some(now);
        }
    }

    fn find(&self, id: &str) -> Option<usize> {
        let id = digest(id);
        self.calls.iter().position(|call| call.id == id)
    }
}

/// Stands in for text of any size.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
