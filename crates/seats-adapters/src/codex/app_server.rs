//! The conversation with `codex app-server`: JSON-RPC, one message a line.

mod handshake;
mod hooks;
mod notifications;
mod review;

use std::ffi::OsString;

use seats_core::{Control, Event, Failure, FailureKind, Request, Task};
use serde_json::{Value, json};

pub(super) use self::handshake::introduction;
use self::handshake::{Handshake, IN_MEMORY, Step, cannot_begin};
use self::hooks::Hooks;
use super::failure;
use super::goal::Goal;
use super::limits::Limits;
use super::meanings::{self, Notification, TurnStatus};
use super::reply::Reply;
use super::requests::{Requests, refuse};
use super::subagents::{Agent, Subagents};
use super::wire::{Error, Rpc, TurnInfo};
use crate::codec::{Codec, Output};
use crate::json;

/// What a request of ours was for.
enum RequestPurpose {
    Handshake(Step),
    Turn,
    Steer(String),
    /// Its failure changes nothing.
    BestEffort,
}

#[derive(Default)]
pub(super) struct AppServer {
    handshake: Handshake,
    is_retry: bool,
    /// On a retry, when the thread last changed, in Unix seconds.
    last_attempt_ended_at: Option<u64>,
    thread_id: Option<String>,
    turn_id: Option<String>,
    last_request: u64,
    asked: Vec<(u64, RequestPurpose)>,
    /// Messages for the next turn, the first of which is the prompt.
    queued: Vec<String>,
    /// A turn has been asked for, and has not completed.
    is_busy: bool,
    wants_interrupt: bool,
    interrupted_turn: Option<String>,
    /// The turn has completed, but a subagent is still at work or the goal is still active.
    is_lingering: bool,
    agent: Agent,
    subagents: Subagents,
    requests: Requests,
    hooks: Hooks,
    goal: Goal,
    limits: Limits,
    reply: Reply,
    /// What the automatic reviewer said, if the model has done nothing since.
    review_warning: Option<String>,
}

impl AppServer {
    pub(super) fn new(task: &Task, model: Option<&str>, key: Option<String>) -> Self {
        Self {
            handshake: Handshake::new(task, model, key),
            is_retry: task.has_begun(),
            queued: vec![task.prompt().to_owned()],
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
            (RequestPurpose::Turn, Ok(_)) | (RequestPurpose::BestEffort, _) => {}
            (RequestPurpose::Turn, Err(error)) => cannot_begin(&error, out),
        }
        Some(())
    }

    /// Between turns: starts the next one, or finishes if there is nothing left to say.
    fn carry_on(&mut self, out: &mut Output) {
        if self.is_busy || self.thread_id.is_none() {
            return;
        }
        self.subagents.stop_waiting(out);
        self.is_lingering = false;
        if !self.queued.is_empty() {
            let input: Vec<_> = self.queued.drain(..).map(text_input).collect();
            (self.is_busy, self.wants_interrupt) = (true, false);
            let params = json!({"threadId": self.thread_id, "input": input});
            self.request("turn/start", params, RequestPurpose::Turn, out);
        } else if self.goal.is_active() {
            // codex starts the next turn itself. No result is reported that could pass for the end.
            self.linger(out);
        } else if let Some(failure) = self.unfinished_work().filter(|_| !self.is_steering()) {
            fail(failure, out);
        } else if self.subagents.are_working() {
            out.emit(Event::Interim { reply: self.reply.text() });
            self.linger(out);
        } else if !self.is_steering() {
            out.emit(Event::Finished { reply: self.reply.text() });
            out.close_input();
        }
    }

    fn linger(&mut self, out: &mut Output) {
        self.is_lingering = true;
        self.agent.calls.leave_running(out);
        self.subagents.keep_waiting(out);
    }

    /// Why a turn that codex calls complete has not done its work.
    fn unfinished_work(&self) -> Option<Failure> {
        let of_the_goal = || self.goal.failure(&self.reply.text());
        self.agent.calls.sandbox.failure().or_else(of_the_goal)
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

    /// A lingering run waits for a message to send, the last subagent's end, or the goal's.
    fn end_lingering(&mut self, out: &mut Output) {
        if self.is_lingering && !(self.queued.is_empty() && self.subagents.are_working()) {
            self.carry_on(out);
        }
    }

    fn is_steering(&self) -> bool {
        self.asked.iter().any(|(_, asked)| matches!(asked, RequestPurpose::Steer(_)))
    }

    /// Interrupts the turn now, or as soon as it has started.
    fn interrupt(&mut self, out: &mut Output) {
        self.wants_interrupt = true;
        let Some(turn_id) = &self.turn_id else { return };
        let params = json!({"threadId": self.thread_id, "turnId": turn_id});
        self.request("turn/interrupt", params, RequestPurpose::BestEffort, out);
        self.interrupted_turn.clone_from(&self.turn_id);
        out.end_commands_first();
        self.terminate_commands(|_| true, out);
    }

    /// An interrupt alone leaves the turn's commands running. `which` is given a process id.
    fn terminate_commands(&mut self, which: impl Fn(&str) -> bool, out: &mut Output) {
        let processes = self.agent.calls.awaited_processes().filter(|id| which(id));
        for process_id in processes.map(str::to_owned).collect::<Vec<_>>() {
            let params = json!({"threadId": self.thread_id, "processId": process_id});
            self.request(
                "thread/backgroundTerminals/terminate",
                params,
                RequestPurpose::BestEffort,
                out,
            );
        }
    }

    fn turn_started(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (Some(turn.id), true);
        self.reply.turn_started();
        out.emit(Event::TurnStarted);
        self.subagents.stop_waiting(out);
        if self.wants_interrupt {
            self.interrupt(out);
        }
    }

    fn turn_completed(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (None, false);
        let halt = self.hooks.turn_ended(None, out);
        let name = turn.status.unwrap_or_default();
        let status = meanings::turn_status(&name);
        if status.is_none() {
            out.unknown("turn status", &name);
        }
        let error =
            turn.error.or_else(|| (status == Some(TurnStatus::Failed)).then(Error::default));
        if let Some(error) = error {
            failure::check_type(&error, out);
            return fail(failure::name(&error, self.limits.reset_time()), out);
        }
        match (status, halt) {
            (Some(TurnStatus::Interrupted), _) if self.wants_interrupt => {
                if self.queued.is_empty() {
                    return;
                }
                self.agent.calls.abort(out);
            }
            (_, Some(halt)) => return fail(halt, out),
            (Some(TurnStatus::Interrupted), None) => return fail(self.interruption(), out),
            (Some(TurnStatus::Completed), None) => {
                if (!self.queued.is_empty() || self.is_steering()) && !self.goal.is_active() {
                    out.emit(Event::Interim { reply: self.reply.text() });
                }
            }
            (Some(TurnStatus::Failed | TurnStatus::NotOver) | None, None) => {
                return out.fail(FailureKind::Protocol, format!("the turn ended as `{name}`"));
            }
        }
        self.carry_on(out);
    }

    /// Why codex interrupted its own turn.
    fn interruption(&self) -> Failure {
        let by_review = |warning| Failure::new(FailureKind::Blocked, warning);
        let known = self.review_warning.as_ref().map(by_review).or_else(|| self.unfinished_work());
        known.unwrap_or_else(|| {
            Failure::new(FailureKind::Exited, "something other than seats interrupted the turn")
        })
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
        let Ok(rpc) = serde_json::from_str::<Rpc<'_>>(line) else { return out.notice(line) };
        let body = rpc.params.or(rpc.result).map_or("{}", |raw| raw.get());
        match (rpc.method, rpc.id) {
            (Some(method), Some(id)) => {
                let thread_id = json::find_string(body, "threadId");
                let agent = match self.other_thread(thread_id.as_deref()) {
                    Some(thread_id) => self.subagents.get_or_add(thread_id),
                    None => &mut self.agent,
                };
                self.requests.ask(id.get(), method, body, &mut agent.calls, out);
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
                }
            }
            _ => {}
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match (control, &self.turn_id) {
            (Control::Answer { id, decision }, _) => self.requests.answer(&id, decision, out),
            (Control::Nudge(text), Some(turn_id)) if !self.wants_interrupt => {
                let input = [text_input(text.clone())];
                let params =
                    json!({"threadId": self.thread_id, "expectedTurnId": turn_id, "input": input});
                self.request("turn/steer", params, RequestPurpose::Steer(text), out);
            }
            (Control::Nudge(text), _) => self.queued.push(text),
            (Control::Interrupt(text), _) => {
                self.queued.push(text);
                self.interrupt(out);
            }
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

fn fail(failure: Failure, out: &mut Output) {
    out.emit(Event::Failed(failure));
    out.close_input();
}

fn text_input(text: String) -> Value {
    json!({"type": "text", "text": text})
}
