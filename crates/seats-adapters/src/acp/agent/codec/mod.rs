//! The client's side of the protocol: it sorts the agent's messages, and the supervisor's orders.

mod handshake;
mod steering;
mod turns;
mod updates;

use std::ffi::OsString;

use seats_core::transcript::CallKind;
use seats_core::{Access, Answer, Attempt, Control, Event, Exit, Failure, FailureKind, Request};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempPath;

use self::handshake::{Handshake, Step};
use self::steering::Purpose;
use self::turns::Progress;
use super::calls::Calls;
use super::meter::Meter;
use super::prompts::Prompts;
use super::requests::{self, Requests};
use super::speech::Speech;
use super::{Acp, Preset, gemini, opencode, quirks};
use crate::acp::wire::{
    self, CallFields, CancelRequest, Id, Message, PermissionRequest, RpcError, Status,
};
use crate::codec::{Codec, Output, fail_by_exit};
use crate::json;

#[derive(Default)]
pub(super) struct Client {
    preset: Option<Preset>,
    model: Option<String>,
    /// gemini's, which is removed when the worker is gone.
    pub(super) policy_file: Option<TempPath>,
    /// Why no conversation can begin, if that is known already.
    obstacle: Option<Failure>,
    stays_warm: bool,
    is_read_only: bool,
    handshake: Handshake,
    session_id: String,
    /// The id of seats' latest request. Only one is open at a time.
    last_id: i64,
    awaited: Option<Awaited>,
    prompts: Prompts,
    progress: Progress,
    /// Whether the model has been asked only once in this turn, as far as is known.
    is_one_response: bool,
    speech: Speech,
    calls: Calls,
    /// The call that stands for a compaction in progress.
    compaction: Option<String>,
    requests: Requests,
    meter: Meter,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Handshake(Step),
    Prompt,
}

impl Client {
    pub(super) fn new(agent: &Acp, attempt: &Attempt) -> Self {
        let (task, mut calls) = (&attempt.task, Calls::default());
        calls.quirks = match agent.preset {
            Some(Preset::Gemini) => quirks::GEMINI,
            Some(Preset::Opencode) => quirks::OPENCODE,
            None => quirks::PLAIN,
        };
        let obstacle = agent.folder(task).map(|folder| calls.folder = folder.into()).err();
        Self {
            preset: agent.preset,
            model: agent.model.clone(),
            obstacle,
            stays_warm: attempt.stays_warm,
            is_read_only: task.access() == Some(&Access::ReadOnly),
            handshake: Handshake::new(agent, attempt),
            prompts: Prompts::new(task),
            is_one_response: true,
            calls,
            meter: Meter::new(task.conversation_id().is_some()),
            ..Self::default()
        }
    }

    fn request(
        &mut self,
        awaited: Awaited,
        method: &str,
        params: impl Serialize,
        out: &mut Output,
    ) {
        (self.last_id, self.awaited) = (self.last_id + 1, Some(awaited));
        out.send_line(Message::request(Id::Number(self.last_id), method, params));
    }

    fn is_prompting(&self) -> bool {
        self.awaited == Some(Awaited::Prompt)
    }

    /// An error with no id is about a line that the agent could not read, which only ours can be.
    fn answered(&mut self, id: Option<Id>, outcome: Result<Value, RpcError>, out: &mut Output) {
        let is_awaited = id.is_none_or(|id| id == Id::Number(self.last_id));
        match self.awaited.take_if(|_| is_awaited) {
            Some(Awaited::Prompt) => self.prompt_answered(outcome, out),
            Some(Awaited::Handshake(step)) => {
                if let Err(failure) = self.step_answered(step, outcome, out) {
                    out.emit(Event::Failed(failure));
                }
            }
            None => {}
        }
    }

    fn asked(&mut self, id: Id, method: &str, params: Value, bytes: usize, out: &mut Output) {
        let taken = match method {
            wire::REQUEST_PERMISSION => read(method, params, out)
                .map(|request| self.permission_asked(id.clone(), request, bytes, out)),
            wire::ELICIT => read(method, params, out).map(|form| {
                self.requests.elicit(id.clone(), form, &self.handshake.agent.name, out);
            }),
            _ => return out.send_line(Message::error(Some(id), RpcError::unknown_method(method))),
        };
        if taken.is_none() {
            let error = RpcError::new(RpcError::INVALID_PARAMS, "seats could not read the request");
            out.send_line(Message::error(Some(id), error));
            self.progress.was_denied = true;
        }
        if self.progress.cancel.is_some() && self.is_prompting() {
            self.requests.withdraw(None, out);
        }
    }

    fn permission_asked(
        &mut self,
        id: Id,
        request: PermissionRequest,
        bytes: usize,
        out: &mut Output,
    ) {
        if !self.is_prompting() {
            return out.send_line(requests::cancelled(id));
        }
        // It may be the first word of its call. With no kind, it may be about no call at all.
        let fields = &request.tool_call;
        if self.calls.is_new(&fields.tool_call_id, true)
            && fields.kind.as_ref().is_some_and(|kind| *kind != CallKind::Other)
        {
            self.call(&CallFields { status: None, ..fields.clone() }, true, bytes, out);
        }
        self.steer_before_call(out);
        self.requests.hold(id, request);
    }

    fn answer(&mut self, id: &str, answer: Answer, out: &mut Output) {
        let Some((response, refusal)) = self.requests.answer(id, answer, &mut self.calls) else {
            return;
        };
        if refusal.is_some() {
            self.note_refusal(refusal);
            self.steer_before_call(out);
        }
        out.send_line(response);
    }

    /// Does whatever was waiting for a message or an order to come.
    fn follow_up(&mut self, out: &mut Output) {
        let refusal = self.requests.ask_ready(&mut self.calls, out);
        self.note_refusal(refusal);
        self.steer_if_safe(out);
    }

    /// Some agents leave a cancelled command running, and some kill it outright.
    fn end_commands(&self, out: &mut Output) {
        if !self.calls.quirks.is_seats {
            out.end_commands_first();
        }
    }
}

impl Codec for Client {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let mut arguments = match self.preset {
            Some(Preset::Gemini) => {
                gemini::arguments(self.model.as_deref(), self.policy_file.as_deref())
            }
            Some(Preset::Opencode) => opencode::ARGUMENTS.map(OsString::from).into(),
            None => Vec::new(),
        };
        arguments.extend_from_slice(users);
        arguments
    }

    fn open(&mut self, out: &mut Output) {
        match self.obstacle.take() {
            Some(failure) => out.emit(Event::Failed(failure)),
            None => self.initialize(out),
        }
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let line = json::message(line, out);
        if let Some((head, tail)) = wire::ends_if_too_intricate(line) {
            out.notice(&format!("skipped a message with too many values, which began: {head}"));
            return self.long_line(head, tail, out);
        }
        match Message::parse(line) {
            // A log line in JSON may have an `error`.
            Ok(Message::Response { id: None, .. }) if !line.contains(r#""jsonrpc""#) => {
                out.notice(line);
            }
            Ok(Message::Response { id, outcome }) => self.answered(id, outcome, out),
            Ok(Message::Request { id, method, params }) => {
                self.asked(id, &method, params, line.len(), out);
            }
            Ok(Message::Notification { method, params }) if method == wire::UPDATE => {
                if let Some(update) = read(&method, params, out) {
                    self.update(update, line.len(), out);
                }
            }
            Ok(Message::Notification { method, params }) if method == wire::CANCEL_REQUEST => {
                if let Some(CancelRequest { request_id }) = read(&method, params, out) {
                    self.requests.withdraw(Some(&request_id), out);
                }
            }
            Ok(Message::Notification { .. }) => {}
            Err(_) => out.notice(line),
        }
        self.follow_up(out);
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        let either_end =
            |key| json::find_string(head, key).or_else(|| json::find_string(tail, key));
        let id = json::find(head, "id").and_then(|id| serde_json::from_str::<Id>(id).ok());
        match (either_end("method").as_deref(), id) {
            (Some(wire::UPDATE), _) if self.is_prompting() => match either_end("toolCallId") {
                Some(tool_call_id) => {
                    let status = either_end("status").map(Value::from).unwrap_or_default();
                    let status = serde_json::from_value::<Status>(status).ok();
                    let fields = CallFields { tool_call_id, status, ..CallFields::default() };
                    self.call(&fields, false, 0, out);
                    self.calls.show_life(out);
                }
                None if either_end("sessionUpdate").as_deref() == Some("agent_message_chunk") => {
                    out.fail(FailureKind::Protocol, "the agent's message is longer than 16 MiB");
                }
                None => {}
            },
            (Some(wire::UPDATE), _) | (Some(_), None) => {}
            (Some(wire::REQUEST_PERMISSION), Some(id)) => {
                let description = "a request that is too large to read".to_owned();
                out.emit(Event::Denied(Request::Other { description }));
                out.send_line(requests::cancelled(id));
                self.progress.was_denied = true;
            }
            (Some(method), Some(id)) => {
                out.send_line(Message::error(Some(id), RpcError::unknown_method(method)));
            }
            (None, id) if id == Some(Id::Number(self.last_id)) && self.awaited.is_some() => {
                out.fail(FailureKind::Protocol, "the agent's response is too large to read");
            }
            (None, _) => {}
        }
        self.follow_up(out);
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match control {
            Control::Answer { id, decision } => self.answer(&id, decision.into(), out),
            Control::Respond { id, answer } => self.answer(&id, answer, out),
            Control::NextTurn { prompt, images } => self.next_turn(&prompt, &images, out),
            Control::Nudge(_) | Control::Interrupt(_) if self.awaited.is_none() => {
                out.emit(Event::Undelivered { reason: "the turn had ended".to_owned() });
            }
            Control::Nudge(_) | Control::Interrupt(_) if self.prompts.is_full() => {
                out.emit(Event::Undelivered {
                    reason: "too many messages wait already".to_owned(),
                });
            }
            Control::Nudge(text) => self.prompts.nudge(text),
            Control::Interrupt(text) => {
                self.prompts.interrupt(text);
                self.cancel(Purpose::AnotherPrompt, out);
                self.end_commands(out);
            }
            // The nudge that says why is waiting already.
            Control::StopCommand { .. } if self.calls.quirks.misses_stopped_commands => {
                self.end_commands(out);
                self.cancel(Purpose::AnotherPrompt, out);
            }
            Control::CancelTurn if self.awaited.is_none() => self.release(out),
            Control::CancelTurn => {
                self.prompts.clear();
                self.cancel(Purpose::Idle, out);
            }
            _ => {}
        }
        self.follow_up(out);
    }

    /// The cancel comes first, since gemini answers the end of its input by asking its model again.
    fn wind_down(&mut self, out: &mut Output) -> bool {
        // A retry needs what it would forget, so it is left to the signal.
        if self.is_prompting() && self.would_forget() {
            return false;
        }
        self.cancel(Purpose::Exit, out);
        self.end_commands(out);
        out.close_input();
        !matches!(self.awaited, Some(Awaited::Handshake(_)))
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        self.meter.prompt_ended(None, self.calls.quirks.counting, false, out);
        fail_by_exit(exit, stderr, out);
    }
}

/// Reads a known method's parameters. Any that have changed their shape are warned of.
fn read<T: DeserializeOwned>(method: &str, params: Value, out: &mut Output) -> Option<T> {
    json::or_warn(method, serde_json::from_value(params), out)
}
