//! How a turn begins, is steered and ends. One turn may take several prompts, since a prompt is the
//! only way to tell an agent anything.

use seats_core::{Event, Failure, FailureKind, Image, RetryCause};
use serde::Deserialize;
use serde_json::Value;

use super::{Awaited, Client};
use crate::acp::agent::failure;
use crate::acp::agent::quirks::Counting;
use crate::acp::agent::requests::Refusal;
use crate::acp::wire::{self, InSession, Message, Prompt, RpcError, StopReason, TurnEnded};
use crate::codec::Output;
use crate::provider::unsupported;

/// What has happened since the latest prompt was sent.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) cancel: Option<Cancel>,
    /// Whether the model has been heard from.
    pub(super) has_begun: bool,
    pub(super) has_made_calls: bool,
    /// Where the cancel found the agent.
    cancelled_at: Moment,
    /// Whether a request was denied, and the model has said nothing since.
    pub(super) was_denied: bool,
    /// Why the agent is retrying, until a response is known to have got through.
    pub(super) retrying: Option<RetryCause>,
    /// Whether the agent has said that the text which follows is an error.
    pub(super) is_failing: bool,
}

/// What an agent is doing, as far as its messages show.
#[derive(Clone, Copy, Default, PartialEq)]
enum Moment {
    /// It waits for an answer of ours, so this is certain.
    Asking,
    InTool,
    #[default]
    AwaitingModel,
}

/// Why a prompt is being cancelled. A later reason replaces an earlier one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Cancel {
    /// To send another prompt.
    Steer,
    /// To be idle.
    Turn,
    /// To exit.
    Run,
}

impl Client {
    pub(super) fn next_turn(&mut self, prompt: &str, images: &[Image], out: &mut Output) {
        self.speech.reply.clear();
        self.is_one_response = true;
        self.prompts.begin_turn(prompt, images);
        self.announce_conversation(out);
        self.send_prompt(out);
    }

    pub(super) fn send_prompt(&mut self, out: &mut Output) {
        if self.prompts.is_empty() {
            return self.release(out);
        }
        if self.prompts.has_images()
            && let Err(failure) = self.handshake.require("/promptCapabilities/image", "take images")
        {
            return out.emit(Event::Failed(failure));
        }
        (self.progress, self.calls.are_interrupted) = (Progress::default(), false);
        let params = Prompt { session_id: self.session_id.clone(), prompt: self.prompts.take() };
        self.request(Awaited::Prompt, wire::PROMPT, params, out);
        out.emit(Event::TurnStarted);
    }

    pub(super) fn cancel(&mut self, why: Cancel, out: &mut Output) {
        if !self.is_prompting() {
            return;
        }
        if self.progress.cancel.is_none() {
            self.progress.cancelled_at = self.moment();
            self.send_cancel(out);
        }
        if self.progress.cancel < Some(why) {
            self.progress.cancel = Some(why);
        }
        self.calls.are_interrupted = true;
        self.requests.withdraw(None, out);
    }

    pub(super) fn send_cancel(&self, out: &mut Output) {
        let params = InSession { session_id: self.session_id.clone() };
        out.send_line(Message::notification(wire::CANCEL, params));
    }

    fn moment(&self) -> Moment {
        match (self.requests.is_empty(), self.calls.is_empty()) {
            (false, _) => Moment::Asking,
            (true, false) => Moment::InTool,
            (true, true) => Moment::AwaitingModel,
        }
    }

    /// Whether a cancel now would make the agent forget its prompt.
    pub(super) fn would_forget(&self) -> bool {
        self.calls.quirks.forgets_when_cancelled && self.moment() == Moment::AwaitingModel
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
            self.cancel(Cancel::Steer, out);
        }
    }

    /// The same while a call waits for leave, which is the only safe moment for an agent that forgets.
    pub(super) fn steer_before_call(&mut self, out: &mut Output) {
        let is_last_chance = self.calls.quirks.forgets_when_cancelled && !self.prompts.is_empty();
        if is_last_chance && self.progress.cancel.is_none() {
            self.progress.cancel = Some(Cancel::Steer);
            (self.progress.cancelled_at, self.calls.are_interrupted) = (Moment::Asking, true);
            self.send_cancel(out);
        }
    }

    pub(super) fn note_refusal(&mut self, refusal: Option<Refusal>) {
        let Some(Refusal { reason }) = refusal else { return };
        self.progress.was_denied = true;
        if let Some(reason) = reason {
            self.prompts.explain_denial(&reason);
        }
    }

    pub(super) fn prompt_answered(&mut self, outcome: Result<Value, RpcError>, out: &mut Output) {
        let was_not_taken = outcome.is_err() && !self.progress.has_begun;
        let ended = match outcome {
            Ok(result) => TurnEnded::deserialize(result).map_err(|error| {
                let detail = format!("could not read how the agent ended its turn: {error}");
                Failure::new(FailureKind::Protocol, detail)
            }),
            // An error that the cancel did not cause will come again.
            Err(error) if error.code == RpcError::CANCELLED || self.progress.cancel.is_some() => {
                Ok(TurnEnded { stop_reason: StopReason::Cancelled, usage: None, meta: Value::Null })
            }
            Err(error) => Err(failure::of_prompt(&error)),
        };
        let tokens = ended.as_ref().ok().and_then(|ended| ended.usage);
        let checked = ended.and_then(|ended| self.check_ending(&ended));
        let Progress { cancel, cancelled_at, has_made_calls, .. } = self.progress;
        match checked {
            Ok(true) => {
                self.speech.end(out);
                self.prompts.instructions = None;
            }
            Ok(false) if was_not_taken => self.prompts.repeat(false),
            // Even a call that was open may have ended before the cancel arrived.
            Ok(false) if self.calls.quirks.forgets_when_cancelled && cancel.is_some() => {
                match cancelled_at {
                    Moment::Asking => {}
                    Moment::InTool => self.prompts.repeat(false),
                    Moment::AwaitingModel => self.prompts.repeat(has_made_calls),
                }
            }
            _ => {}
        }
        self.speech.take_unfinished();
        self.requests.withdraw(None, out);
        self.calls.interrupt_all(out);
        self.end_compaction(out);

        if self.progress.was_denied && self.prompts.is_empty() {
            self.prompts.go_on_after_denial();
        }
        let goes_on = checked.is_ok() && !self.prompts.is_empty();
        self.is_one_response &= !goes_on;
        self.meter.prompt_ended(tokens, self.calls.quirks.counting, self.is_one_response, out);
        match (cancel, checked) {
            (Some(Cancel::Run), _) => {}
            (Some(Cancel::Turn), _) => self.release(out),
            (_, Err(failure)) => out.emit(Event::Failed(failure)),
            _ if goes_on => self.send_prompt(out),
            _ => {
                out.emit(Event::Finished { reply: std::mem::take(&mut self.speech.reply) });
                self.release(out);
            }
        }
    }

    /// Says whether the model finished what it was saying, unless the turn has failed.
    fn check_ending(&mut self, ended: &TurnEnded) -> Result<bool, Failure> {
        let (kind, detail) = match ended.stop_reason {
            StopReason::EndTurn if self.is_at_output_limit(ended) => {
                (FailureKind::MaxTokens, "the reply was cut short at the agent's limit on output")
            }
            // opencode also says `end_turn` of a cancel that finds it waiting to retry.
            StopReason::EndTurn if self.progress.cancel.is_some() => return Ok(true),
            StopReason::EndTurn => return self.hidden_failure().map_or(Ok(true), Err),
            StopReason::Cancelled if self.progress.cancel.is_some() || self.progress.was_denied => {
                return Ok(false);
            }
            StopReason::Cancelled => (FailureKind::Exited, "the agent cancelled its own turn"),
            StopReason::MaxTokens => (FailureKind::MaxTokens, "the model reached a token limit"),
            StopReason::Refusal => (FailureKind::Refusal, "the model or its provider refused"),
            StopReason::MaxTurnRequests => (
                FailureKind::Budget,
                "the agent stopped at its own limit on requests, or found that it was looping",
            ),
            StopReason::Unknown => {
                (FailureKind::Protocol, "the agent ended its turn for a reason that is not known")
            }
        };
        let named = failure::in_record(&ended.meta);
        let named = named.filter(|failure| failure.kind() != FailureKind::Cancelled);
        Err(named.unwrap_or_else(|| Failure::new(kind, detail)))
    }

    fn is_at_output_limit(&self, ended: &TurnEnded) -> bool {
        let written =
            ended.usage.map(|it| it.output_tokens.saturating_add(it.thought_tokens.unwrap_or(0)));
        written.is_some() && written == self.calls.quirks.most_output_tokens
    }

    /// The failure behind an `end_turn`, if there is one.
    fn hidden_failure(&mut self) -> Option<Failure> {
        if self.progress.is_failing {
            return Some(failure::of_text(&self.speech.take_unfinished()));
        }
        // An agent that marks the end of each response has said if the last try got through.
        let is_marked = self.calls.quirks.counting == Counting::PromptsAndResponses;
        match self.progress.retrying.take().filter(|_| is_marked || !self.speech.is_speaking())? {
            RetryCause::Error(failure) => Some(failure),
            _ => Some(Failure::new(
                FailureKind::ProviderUnavailable,
                "the agent gave up retrying, and ended its turn without a whole response",
            )),
        }
    }

    /// Fails a run whose access level has been seen to have no effect.
    pub(super) fn check_access(&mut self, out: &mut Output) {
        if std::mem::take(&mut self.calls.has_unasked_edit) && self.is_read_only {
            let detail = "the agent changed a file without asking, so its settings outrank \
                          `read-only` access; look for a system-wide policy";
            out.emit(Event::Failed(unsupported(detail)));
        }
    }

    /// Reports the agent ready for another turn, or lets it exit.
    pub(super) fn release(&mut self, out: &mut Output) {
        self.prompts.clear();
        if self.stays_warm { out.ready() } else { out.close_input() }
    }
}
