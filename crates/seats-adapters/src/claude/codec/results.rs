//! The `result` line, which may or may not end the turn.

use seats_core::{Event, FailureKind};

use super::{Phase, StreamJson};
use crate::claude::failure::{self, FailureHints};
use crate::claude::meanings::Ending;
use crate::claude::wire::TurnResult;
use crate::codec::Output;

impl StreamJson {
    pub(super) fn result(&mut self, result: TurnResult<'_>, line: &str, out: &mut Output) {
        self.own_work.finish_all(out);
        self.requests.turn_ended(result.permission_denials.as_deref().unwrap_or_default(), out);
        let usage = self.meter.settle(&result, self.calls.items.model());
        self.meter.report(usage, out);
        if self.cancelling.is_some() {
            self.inbox.accepts(&result);
            self.phase = Phase::BetweenTurns;
            return;
        }
        let ending = match failure::ending_of(&result, line, out) {
            // The schema is then in the user's own arguments.
            Ending::Failed(FailureKind::BadOutput) if !self.has_schema => {
                Ending::Failed(FailureKind::Protocol)
            }
            ending => ending,
        };
        // A cap or a provider's error says more than an earlier denial does.
        let by_review = failure::stopped_by_review(&result).filter(|_| {
            !self.was_interrupted && !matches!(ending, Ending::Failed(_) | Ending::ProviderError)
        });
        let is_interrupted = ending == Ending::Interrupted && by_review.is_none();
        let turn_began = self.phase != Phase::BeforeInit;
        let failure = by_review
            .or_else(|| self.failure_hints.failure_of(&result, ending, turn_began))
            .or_else(|| self.goal.failure());
        self.failure_hints = FailureHints::default();
        let is_accepted = self.inbox.accepts(&result);
        let command_output = self.command_output.take();
        if let Some(value) = result.structured_output.filter(|_| self.has_schema) {
            self.structured_output = Some(value.get().to_owned());
        }
        let text = result.result.filter(|text| !text.is_empty());
        let reply = self.structured_output.clone().or(text).or(command_output);

        if is_interrupted {
            self.calls.finish_foreground(out);
            if !self.was_interrupted && !self.inbox.may_have_waiting() {
                out.fail(FailureKind::Exited, "something other than seats interrupted the turn");
            }
        } else if let Some(failure) = failure.filter(|_| is_accepted || result.is_error) {
            out.emit(Event::Failed(failure));
            out.close_input();
        } else if is_accepted {
            let has_queue = result.queued_turn_count.unwrap_or(0) > 0;
            self.succeeded(reply.unwrap_or_default(), has_queue, out);
        }
        self.was_interrupted = !self.after_interrupt.is_empty();
    }

    fn succeeded(&mut self, reply: String, has_queue: bool, out: &mut Output) {
        if has_queue || self.has_work_left() {
            self.phase = Phase::BetweenTurns;
            out.emit(Event::Interim { reply });
            self.calls.await_background(out);
            return;
        }
        self.phase = Phase::Finished;
        self.calls.finish_foreground(out);
        out.emit(Event::Finished { reply });
        self.release(out);
    }

    pub(super) fn has_work_left(&self) -> bool {
        self.calls.has_background_work()
            || self.inbox.has_waiting()
            || !self.after_interrupt.is_empty()
    }
}
