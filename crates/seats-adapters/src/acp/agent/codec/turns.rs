//! How a turn begins and ends. It takes several prompts if it is steered, or stops at a denial.

use seats_core::{Event, Failure, FailureKind, Image, RetryCause};
use serde::Deserialize;
use serde_json::Value;

use super::steering::{Cancel, Moment, Purpose};
use super::{Awaited, Client};
use crate::acp::agent::asides::Retry;
use crate::acp::agent::failure;
use crate::acp::agent::quirks::Counting;
use crate::acp::agent::requests::Refusal;
use crate::acp::wire::{self, Prompt, RpcError, StopReason, TurnEnded};
use crate::codec::Output;
use crate::provider::unsupported;

/// What has happened since the latest prompt was sent.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) cancel: Option<Cancel>,
    /// Whether the model has been heard from.
    pub(super) has_begun: bool,
    pub(super) has_made_calls: bool,
    /// Whether the prompt before it, in the same turn, left its work unfinished.
    carries_on: bool,
    /// Whether a request was denied, and the model is not known to have gone on.
    pub(super) was_denied: bool,
    /// The agent's latest retry, until a response is known to have got through.
    pub(super) retry: Option<Retry>,
    /// Whether the agent has said that the text which follows is an error.
    pub(super) is_failing: bool,
}

/// How a prompt ended.
enum Ending {
    Whole,
    /// By a cancel or a denial.
    CutShort,
    /// A cancel broke it before it began.
    NotTaken,
    Failed(Failure),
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
        self.progress = Progress::default();
        self.calls.are_interrupted = false;
        let params = Prompt { session_id: self.session_id.clone(), prompt: self.prompts.take() };
        self.request(Awaited::Prompt, wire::PROMPT, params, out);
        out.emit(Event::TurnStarted);
    }

    pub(super) fn note_refusal(&mut self, refusal: Option<Refusal>) {
        let Some(Refusal { reason }) = refusal else { return };
        self.progress.was_denied = true;
        if let Some(reason) = reason {
            self.prompts.explain_denial(&reason);
        }
    }

    pub(super) fn prompt_answered(&mut self, outcome: Result<Value, RpcError>, out: &mut Output) {
        let (ending, tokens) = match outcome.map(TurnEnded::deserialize) {
            Ok(Ok(ended)) => (self.ending_of(&ended), ended.usage),
            Ok(Err(error)) => {
                let detail = format!("could not read how the agent ended its turn: {error}");
                (Ending::Failed(Failure::new(FailureKind::Protocol, detail)), None)
            }
            Err(error) => (self.ending_of_error(&error), None),
        };
        self.settle(&ending, out);
        let goes_on = !matches!(ending, Ending::Failed(_)) && !self.prompts.is_empty();
        self.is_one_response &= !goes_on;
        self.meter.prompt_ended(tokens, self.calls.quirks.counting, self.is_one_response, out);
        match (self.progress.cancel.map(|cancel| cancel.purpose), ending) {
            (Some(Purpose::Exit), _) => {}
            (Some(Purpose::Idle), _) => self.release(out),
            (_, Ending::Failed(failure)) => out.emit(Event::Failed(failure)),
            (_, ending) if goes_on => {
                let carries_on = self.progress.was_denied || !matches!(ending, Ending::Whole);
                self.send_prompt(out);
                self.progress.carries_on = carries_on;
            }
            _ => {
                out.emit(Event::Finished { reply: std::mem::take(&mut self.speech.reply) });
                self.release(out);
            }
        }
    }

    /// Closes what the prompt left open, and decides what another would have to say.
    fn settle(&mut self, ending: &Ending, out: &mut Output) {
        let may_forget = self.calls.quirks.forgets_when_cancelled;
        let forgot_at = self.progress.cancel.filter(|_| may_forget).map(|cancel| cancel.moment);
        match (ending, forgot_at) {
            (Ending::Whole, _) => {
                self.speech.end(out);
                self.prompts.instructions = None;
            }
            // Even a call that was open may have ended before the cancel arrived.
            (Ending::NotTaken, _) | (Ending::CutShort, Some(Moment::InTool)) => {
                self.prompts.repeat(false);
            }
            (Ending::CutShort, Some(Moment::AwaitingModel)) => {
                self.prompts.repeat(self.progress.has_made_calls);
            }
            _ => {}
        }
        if self.progress.was_denied && self.prompts.is_empty() {
            self.prompts.go_on_after_denial();
        }
        self.speech.take_unfinished();
        self.requests.withdraw(None, out);
        if matches!(ending, Ending::Whole) && self.prompts.is_empty() {
            self.calls.abandon_all();
        }
        self.calls.interrupt_all(out);
        self.end_compaction(out);
    }

    fn ending_of(&mut self, ended: &TurnEnded) -> Ending {
        let (kind, detail) = match ended.stop_reason {
            StopReason::EndTurn if self.is_at_output_limit(ended) => {
                (FailureKind::MaxTokens, "the reply was cut short at the agent's limit on output")
            }
            // opencode also says `end_turn` of a cancel that finds it waiting to retry.
            StopReason::EndTurn if self.progress.cancel.is_some() => {
                return if self.speech.is_speaking() { Ending::Whole } else { Ending::CutShort };
            }
            StopReason::EndTurn => {
                return self.hidden_failure().map_or(Ending::Whole, Ending::Failed);
            }
            StopReason::Cancelled => return self.ending_of_cancel(),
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
        Ending::Failed(failure::in_record(&ended.meta).unwrap_or(Failure::new(kind, detail)))
    }

    fn ending_of_cancel(&self) -> Ending {
        if self.progress.cancel.is_some() || self.progress.was_denied {
            return Ending::CutShort;
        }
        Ending::Failed(Failure::new(FailureKind::Exited, "the agent cancelled its own turn"))
    }

    /// After a cancel, an error that the cancel did not cause will come again.
    fn ending_of_error(&self, error: &RpcError) -> Ending {
        match self.progress.cancel {
            Some(_) if !self.progress.has_begun => Ending::NotTaken,
            None if error.code != RpcError::CANCELLED => Ending::Failed(failure::of_prompt(error)),
            _ => self.ending_of_cancel(),
        }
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
        if self.progress.carries_on && !self.progress.has_begun && self.progress.retry.is_none() {
            let detail = "the agent said nothing when it was told to carry on";
            return Some(Failure::new(FailureKind::EmptyReply, detail));
        }
        // An agent that marks the end of each response has said if the last try got through.
        let is_marked = self.calls.quirks.counting == Counting::PromptsAndResponses;
        let retry =
            self.progress.retry.take().filter(|_| is_marked || !self.speech.is_speaking())?;
        Some(match retry.cause {
            RetryCause::Error(failure) => failure,
            _ => Failure::new(
                FailureKind::ProviderUnavailable,
                "the agent gave up retrying, and ended its turn without a whole response",
            ),
        })
    }

    /// Fails a run whose access level has been seen to have no effect.
    pub(super) fn check_access(&mut self, out: &mut Output) {
        if std::mem::take(&mut self.calls.has_unasked_write) && self.is_read_only {
            let detail = "the agent wrote to a file without asking, in spite of `read-only` access";
            out.emit(Event::Failed(unsupported(detail)));
        }
    }

    /// Reports the agent ready for another turn, or lets it exit.
    pub(super) fn release(&mut self, out: &mut Output) {
        self.prompts.clear();
        if self.stays_warm { out.ready() } else { out.close_input() }
    }
}
