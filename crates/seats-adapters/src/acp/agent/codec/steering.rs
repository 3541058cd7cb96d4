//! When a prompt is cancelled. That is the only way to tell a working agent anything.

use super::Client;
use crate::acp::wire::{self, InSession, Message};
use crate::codec::Output;

#[derive(Clone, Copy)]
pub(super) struct Cancel {
    pub(super) purpose: Purpose,
    /// Where it found the agent.
    pub(super) moment: Moment,
}

/// A later one replaces an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    AnotherPrompt,
    Idle,
    Exit,
}

/// What an agent is doing, as far as its messages show.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Moment {
    /// It waits for an answer of ours, so this is certain.
    Asking,
    InTool,
    AwaitingModel,
}

impl Client {
    pub(super) fn cancel(&mut self, purpose: Purpose, out: &mut Output) {
        if self.is_prompting() {
            self.cancel_at(self.moment(), purpose, out);
            self.requests.withdraw(None, out);
        }
    }

    /// Makes way for a message that waits, once that would cut no tool short and lose no work.
    pub(super) fn steer_if_safe(&mut self, out: &mut Output) {
        let is_safe = match self.moment() {
            Moment::AwaitingModel if self.would_forget() => !self.progress.has_made_calls,
            // Before that, a cancel may break the agent's set-up.
            Moment::AwaitingModel => self.progress.has_begun,
            Moment::Asking | Moment::InTool => false,
        };
        if is_safe && !self.prompts.is_empty() {
            self.cancel(Purpose::AnotherPrompt, out);
        }
    }

    /// The same while a call waits for leave, which is the only safe moment if the agent forgets.
    pub(super) fn steer_before_call(&mut self, out: &mut Output) {
        if self.calls.quirks.forgets_when_cancelled && !self.prompts.is_empty() {
            self.cancel_at(Moment::Asking, Purpose::AnotherPrompt, out);
        }
    }

    /// Whether a cancel now would make the agent forget its prompt.
    pub(super) fn would_forget(&self) -> bool {
        self.calls.quirks.forgets_when_cancelled && self.moment() == Moment::AwaitingModel
    }

    pub(super) fn send_cancel(&self, out: &mut Output) {
        let params = InSession { session_id: self.session_id.clone() };
        out.send_line(Message::notification(wire::CANCEL, params));
    }

    fn cancel_at(&mut self, moment: Moment, purpose: Purpose, out: &mut Output) {
        if self.progress.cancel.is_none() {
            self.send_cancel(out);
        }
        let cancel = self.progress.cancel.get_or_insert(Cancel { purpose, moment });
        cancel.purpose = cancel.purpose.max(purpose);
        self.calls.are_interrupted = true;
    }

    fn moment(&self) -> Moment {
        match (self.requests.is_empty(), self.calls.is_empty()) {
            (false, _) => Moment::Asking,
            (true, false) => Moment::InTool,
            (true, true) => Moment::AwaitingModel,
        }
    }
}
