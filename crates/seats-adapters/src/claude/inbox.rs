//! The messages that were sent to claude, and which of them it has yet to take up.

use serde_json::json;

use super::literal::{LABEL, Messages, is_command};
use super::wire::{Lifecycle, TurnResult};
use crate::codec::Output;
use crate::json;

#[derive(Default)]
pub(super) struct Inbox {
    messages: Messages,
    prompt: Prompt,
    /// The ids of later messages that have yet to be taken up.
    waiting: Vec<String>,
    has_seen_result: bool,
}

/// What claude has said of the prompt. Older versions say nothing of any message.
#[derive(Default, PartialEq)]
enum Prompt {
    #[default]
    Sent,
    Queued(String),
    TakenUp,
}

impl Inbox {
    pub(super) fn new(messages: Messages) -> Self {
        Self { messages, ..Self::default() }
    }

    pub(super) fn send_prompt(&self, text: &str, out: &mut Output) {
        send(text, self.messages, out);
    }

    pub(super) fn follow_up(&mut self, text: &str, out: &mut Output) {
        self.waiting.push(send(text, self.messages, out));
    }

    pub(super) fn lifecycle(&mut self, Lifecycle { command_uuid, state }: Lifecycle) {
        let is_queued = state == "queued";
        self.waiting.retain(|id| *id != command_uuid || is_queued);
        match &self.prompt {
            Prompt::Sent if is_queued => self.prompt = Prompt::Queued(command_uuid),
            Prompt::Queued(id) if *id == command_uuid && !is_queued => {
                self.prompt = Prompt::TakenUp
            }
            _ => {}
        }
    }

    pub(super) fn turn_started(&mut self) {
        if self.prompt == Prompt::Sent && self.has_seen_result {
            self.waiting.clear();
        }
    }

    /// Whether a result is the prompt's or a later one. A resumed claude first deals with what its
    /// last session left, such as a background shell.
    pub(super) fn accepts(&mut self, result: &TurnResult<'_>) -> bool {
        let origin = result.origin.and_then(|origin| json::find_string(origin.get(), "kind"));
        let is_own_doing = origin.is_some_and(|kind| kind != "human");
        let is_early = match self.prompt {
            Prompt::Sent => is_own_doing && result.num_turns == Some(0),
            Prompt::Queued(_) => true,
            Prompt::TakenUp => false,
        };
        self.has_seen_result |= !is_early;
        self.has_seen_result
    }

    /// Whether a message is known to be waiting for a turn of its own.
    pub(super) fn has_waiting(&self) -> bool {
        self.prompt != Prompt::Sent && self.may_have_waiting()
    }

    /// Where claude does not say, a message may as well have joined the running turn.
    pub(super) fn may_have_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }
}

/// With an id, claude says when it takes the message up.
fn send(text: &str, messages: Messages, out: &mut Output) -> String {
    let id = uuid::Uuid::now_v7().to_string();
    let needs_label = messages == Messages::Labelled && is_command(text);
    let text = if needs_label { &format!("{LABEL} {text}") } else { text };
    let mut line =
        json!({"type": "user", "uuid": id, "message": {"role": "user", "content": text}});
    if messages != Messages::Typed {
        line["client_composed"] = true.into();
    }
    out.send_line(line);
    id
}
