//! The messages that were sent to claude, and which of them it has yet to take up.

use base64::prelude::{BASE64_STANDARD, Engine};
use seats_core::Image;
use serde_json::{Value, json};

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
    /// An interrupt took it from the queue, so it has no turn and no result.
    Dropped,
}

impl Inbox {
    pub(super) fn new(messages: Messages) -> Self {
        Self { messages, ..Self::default() }
    }

    /// Begins a turn, in which nothing counts that was said of an earlier one's messages.
    pub(super) fn send_prompt(&mut self, text: &str, images: &[Image], out: &mut Output) {
        *self = Self::new(self.messages);
        send(text, images, self.messages, out);
    }

    /// The command that a prompt names, if claude will take it for one.
    pub(super) fn command_in<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        let is_command =
            |word: &&str| self.messages == Messages::Typed && word.rfind('/') == Some(0);
        prompt.split_whitespace().next().filter(is_command)
    }

    pub(super) fn follow_up(&mut self, text: &str, out: &mut Output) {
        self.waiting.push(send(text, &[], self.messages, out));
    }

    pub(super) fn lifecycle(&mut self, Lifecycle { command_uuid, state }: Lifecycle) {
        let is_queued = state == "queued";
        self.waiting.retain(|id| *id != command_uuid || is_queued);
        match &self.prompt {
            Prompt::Sent if is_queued => self.prompt = Prompt::Queued(command_uuid),
            Prompt::Queued(id) if *id == command_uuid && !is_queued => {
                self.prompt = if state == "cancelled" { Prompt::Dropped } else { Prompt::TakenUp };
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
            Prompt::TakenUp | Prompt::Dropped => false,
        };
        self.has_seen_result |= !is_early;
        self.has_seen_result
    }

    /// Whether claude is done with every message.
    pub(super) fn is_settled(&self) -> bool {
        (self.has_seen_result || self.prompt == Prompt::Dropped) && !self.may_have_waiting()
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
fn send(text: &str, images: &[Image], messages: Messages, out: &mut Output) -> String {
    let id = uuid::Uuid::now_v7().to_string();
    let needs_label = messages == Messages::Labelled && is_command(text);
    let text = if needs_label { &format!("{LABEL} {text}") } else { text };
    let mut line = json!({"type": "user", "uuid": id, "message": {"role": "user"}});
    line["message"]["content"] = match images {
        [] => text.into(),
        _ => images.iter().map(block_of).chain([json!({"type": "text", "text": text})]).collect(),
    };
    if messages != Messages::Typed {
        line["client_composed"] = true.into();
    }
    out.send_line(line);
    id
}

fn block_of(image: &Image) -> Value {
    let data = BASE64_STANDARD.encode(image.bytes());
    let source = json!({"type": "base64", "media_type": image.media_type(), "data": data});
    json!({"type": "image", "source": source})
}
