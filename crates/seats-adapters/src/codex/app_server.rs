//! The conversation with `codex app-server`: JSON-RPC, one message a line.

mod answers;
#[cfg(all(test, feature = "claude"))]
mod fuzz;
mod handshake;
mod hooks;
mod notifications;
mod params;
mod planning;
mod review;
mod turns;
mod warm;

use std::ffi::OsString;

use seats_core::{Attempt, Control, Decision, Event, FailureKind, Image, Request};
use serde_json::{Value, json};

pub(super) use self::handshake::introduction;
use self::handshake::{Handshake, IN_MEMORY, Step, cannot_begin};
use self::hooks::Hooks;
use self::params::TurnOptions;
use self::planning::Planning;
use self::warm::TaskPhase;
use super::Codex;
use super::goal::Goal;
use super::limits::Limits;
use super::meanings::{self, Notification};
use super::reply::Reply;
use super::requests::{Open, Requests, refuse};
use super::subagents::{Agent, Subagents};
use super::transcript::{self, Transcript};
use super::wire::{Error, Rpc};
use crate::codec::{Codec, Output};
use crate::json;

/// What a request of ours was for.
enum RequestPurpose {
    Handshake(Step),
    Turn,
    Steer(String),
    /// It tells the model why this request is about to be refused.
    Explain(Open, String),
    /// It ends some work, which a cancelled turn waits for.
    Stop,
    /// Its failure changes nothing.
    BestEffort,
}

#[derive(Default)]
pub(super) struct AppServer {
    handshake: Handshake,
    options: TurnOptions,
    stays_warm: bool,
    has_answerer: bool,
    is_literal: bool,
    is_retry: bool,
    stage: TaskPhase,
    /// On a retry, when the thread last changed, in Unix seconds.
    last_attempt_ended_at: Option<u64>,
    thread_id: Option<String>,
    turn_id: Option<String>,
    last_request: u64,
    asked: Vec<(u64, RequestPurpose)>,
    /// Messages for the next turn, the first of which is the prompt.
    queued: Vec<String>,
    images: Vec<Image>,
    /// A turn has been asked for, and has not completed.
    is_busy: bool,
    wants_interrupt: bool,
    interrupted_turn: Option<String>,
    /// The turn has completed, but a subagent, the goal or a request to the host goes on.
    is_lingering: bool,
    agent: Agent,
    subagents: Subagents,
    requests: Requests,
    hooks: Hooks,
    goal: Goal,
    limits: Limits,
    planning: Planning,
    reply: Reply,
    transcript: Transcript,
    /// What the automatic reviewer said, if the model has done nothing since.
    review_warning: Option<String>,
}

impl AppServer {
    pub(super) fn new(codex: &Codex, attempt: &Attempt, key: Option<String>) -> Self {
        let task = &attempt.task;
        Self {
            handshake: Handshake { thread: params::for_thread(codex, attempt), key },
            options: TurnOptions::new(task),
            stays_warm: attempt.stays_warm,
            has_answerer: attempt.has_answerer,
            is_literal: task.has_literal_prompt(),
            is_retry: task.has_begun(),
            queued: vec![task.prompt().to_owned()],
            images: task.images().to_vec(),
            planning: Planning::new(task),
            reply: Reply::for_task(task),
            ..Self::default()
        }
    }

    fn request(&mut self, method: &str, params: Value, purpose: RequestPurpose, out: &mut Output) {
        self.last_request += 1;
        self.asked.push((self.last_request, purpose));
        out.send_line(json!({"id": self.last_request, "method": method, "params": params}));
    }

    fn response(&mut self, id: &str, result: Result<&str, Error>, out: &mut Output) -> Option<()> {
        let id: u64 = id.parse().ok()?;
        let (_, asked) = self.asked.extract_if(.., |(open, _)| *open == id).next()?;
        match (asked, result) {
            (RequestPurpose::Handshake(step), result) => self.step_answered(step, result, out)?,
            (RequestPurpose::Steer(text), result) => {
                // A turn that ended first refuses the message, which then gets a turn of its own.
                self.queued.extend(result.err().map(|_| text));
                self.carry_on(out);
            }
            (RequestPurpose::Explain(open, text), result) => {
                open.answer(&Decision::Deny.into(), out);
                // The thread takes no such item, so a message must do.
                if result.is_err() && self.turn_id.is_some() {
                    self.pass_on(&text, out);
                }
            }
            (RequestPurpose::Stop, _) => self.end_cancelling(out),
            (RequestPurpose::Turn, Ok(_)) | (RequestPurpose::BestEffort, _) => {}
            (RequestPurpose::Turn, Err(error)) => cannot_begin(&error, out),
        }
        Some(())
    }

    fn name_conversation(&self, out: &mut Output) {
        if let Some(id) = &self.thread_id {
            transcript::name_conversation(id, self.options.model.clone(), out);
        }
    }

    /// The subagent's thread that a message is about, unless it is about our own.
    fn other_thread<'a>(&self, thread_id: Option<&'a str>) -> Option<&'a str> {
        thread_id.filter(|id| self.thread_id.as_deref().is_some_and(|ours| ours != *id))
    }

    fn agent(&mut self, subagent: Option<&str>) -> &mut Agent {
        match subagent {
            Some(thread_id) => self.subagents.get_or_add(thread_id),
            None => &mut self.agent,
        }
    }
}

impl Codec for AppServer {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        // Last, so that no argument of the user's can send the key to the disk.
        let in_memory = self.handshake.key.as_ref().map(|_| IN_MEMORY.into());
        ["app-server".into()].into_iter().chain(users.iter().cloned()).chain(in_memory).collect()
    }

    fn reports_hooks(&self) -> bool {
        true
    }

    fn open(&mut self, out: &mut Output) {
        self.take_step(Step::Initialize, out);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let line = json::message(line, out);
        if self.common_notification(line, out).is_some() {
            return;
        }
        let Ok(rpc) = serde_json::from_str::<Rpc<'_>>(line) else { return out.notice(line) };
        let body = rpc.params.or(rpc.result).map_or("{}", |raw| raw.get());
        match (rpc.method, rpc.id) {
            (Some(method), Some(id)) => {
                let thread_id = json::find_string(body, "threadId");
                let agent = match self.other_thread(thread_id.as_deref()) {
                    Some(thread_id) => self.subagents.get_or_add(thread_id),
                    None => &mut self.agent,
                };
                self.requests.ask(id.get(), method, body, &agent.calls, out);
            }
            (Some(method), None) => drop(self.notification(method, body, out)),
            (None, Some(id)) => drop(self.response(id.get(), rpc.error.map_or(Ok(body), Err), out)),
            (None, None) => out.notice(line),
        }
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        let envelope = head.split_once(r#""params":"#).map_or(head, |(envelope, _)| envelope);
        let method = json::find_string(envelope, "method");
        match (method.as_deref().map(meanings::notification), json::find(envelope, "id")) {
            (Some(_), Some(id)) => {
                let description = "a request of more than 16 MiB".to_owned();
                out.emit(Event::Denied(Request::Other { description }));
                refuse(id, out);
            }
            (Some(Some(Notification::TurnCompleted)), _) | (None, Some(_)) => {
                out.fail(FailureKind::Protocol, "an essential message is longer than 16 MiB");
            }
            (Some(Some(Notification::ItemCompleted | Notification::RawItem)), _) => {
                let ids = [(head, "call_id"), (tail, "call_id"), (head, "id")];
                for id in ids.into_iter().filter_map(|(end, key)| json::find_string(end, key)) {
                    for agent in self.subagents.agents().chain([&mut self.agent]) {
                        agent.calls.finish(&id, id.clone(), out);
                    }
                    self.transcript.finish(transcript::too_long(id, head, tail), out);
                }
            }
            _ => {}
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match control {
            Control::Answer { id, decision } => self.answer(&id, &decision.into(), out),
            Control::Respond { id, answer } => self.answer(&id, &answer, out),
            Control::HostToolReturned { id, result } => {
                if let Some(open) = self.requests.take(&id) {
                    open.return_result(result, out);
                }
            }
            Control::Nudge(text) => self.nudge(text, out),
            Control::Interrupt(text) => {
                self.queued.push(text);
                self.interrupt(out);
            }
            Control::NextTurn { prompt, images } => self.next_turn(prompt, images, out),
            Control::CancelTurn => self.cancel_turn(out),
            _ => {}
        }
        self.end_lingering(out);
    }

    fn wind_down(&mut self, out: &mut Output) -> bool {
        self.is_lingering = false;
        self.queued.clear();
        self.interrupt(out);
        out.close_input();
        true
    }
}
