//! The conversation with `codex app-server`: JSON-RPC, one message a line.

use std::ffi::OsString;
use std::time::SystemTime;

use seats_core::{Control, DeltaKind, Event, FailureKind, Request, Task, Usage};
use serde_json::{Value, json};

use super::failure;
use super::requests::{METHOD_NOT_FOUND, Requests, refuse};
use super::subagents::{Agent, Subagents};
use super::wire::{Error, Item, Opened, Params, Rpc, TokenUsage, Tokens, TurnInfo};
use crate::codec::{Codec, Output};
use crate::json;

/// Notifications that say nothing about progress or the ending.
const ROUTINE: &[&str] = &[
    "thread/",
    "turn/",
    "account/",
    "hook/",
    "mcpServer/",
    "remoteControl/",
    "rawResponse/",
    "skills/",
    "item/reasoning/",
    "item/commandExecution/",
];

/// What a request of ours was for.
enum RequestPurpose {
    Initialize,
    Thread,
    Turn,
    Steer(String),
    /// Its failure changes nothing.
    BestEffort,
}

#[derive(Default)]
pub(super) struct AppServer {
    thread_params: Value,
    thread_id: Option<String>,
    turn_id: Option<String>,
    last_request: u64,
    asked: Vec<(u64, RequestPurpose)>,
    /// Messages for the next turn, the first of which is the prompt.
    queued: Vec<String>,
    /// A turn has been asked for, and has not completed.
    is_busy: bool,
    wants_interrupt: bool,
    /// The turn has completed, but a subagent is still at work.
    is_lingering: bool,
    agent: Agent,
    subagents: Subagents,
    requests: Requests,
    reply: String,
    quota_resets_at: Option<SystemTime>,
}

impl AppServer {
    pub(super) fn new(task: &Task, model: Option<&str>) -> Self {
        let mut thread_params = match task.conversation_id() {
            Some(id) => json!({"threadId": id, "excludeTurns": true}),
            None => json!({"experimentalRawEvents": true}),
        };
        // Without these, a resumed thread keeps its old folder and model.
        thread_params["cwd"] = ".".into();
        thread_params["model"] = model.into();
        Self { thread_params, queued: vec![task.prompt().to_owned()], ..Self::default() }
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
            (RequestPurpose::Initialize, Ok(_)) => {
                out.send_line(json!({"method": "initialized"}));
                let params = self.thread_params.take();
                let method =
                    if params["threadId"].is_null() { "thread/start" } else { "thread/resume" };
                self.request(method, params, RequestPurpose::Thread, out);
            }
            (RequestPurpose::Thread, Ok(result)) => {
                let Opened { thread } = json::require("thread", result, out)?;
                out.emit(Event::Conversation { id: thread.id.clone() });
                self.thread_id = Some(thread.id);
                self.carry_on(out);
            }
            (RequestPurpose::Steer(text), result) => {
                // A turn that ended first refuses the message, which then gets a turn of its own.
                self.queued.extend(result.err().map(|_| text));
                self.carry_on(out);
            }
            (RequestPurpose::Turn, Ok(_)) | (RequestPurpose::BestEffort, _) => {}
            (
                RequestPurpose::Initialize | RequestPurpose::Thread | RequestPurpose::Turn,
                Err(error),
            ) => {
                let is_unknown = error.code == Some(METHOD_NOT_FOUND);
                let kind = if is_unknown { FailureKind::Unsupported } else { FailureKind::Setup };
                out.fail(kind, error.message);
            }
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
        } else if self.subagents.are_working() {
            self.is_lingering = true;
            self.agent.calls.leave_running(out);
            out.emit(Event::Interim { reply: self.reply.clone() });
            self.subagents.start_waiting(out);
        } else if !self.is_steering() {
            out.emit(Event::Finished { reply: std::mem::take(&mut self.reply) });
            out.close_input();
        }
    }

    /// The subagent's thread that a message is about, unless it is about our own.
    fn other_thread<'a>(&self, thread_id: Option<&'a str>) -> Option<&'a str> {
        thread_id.filter(|id| Some(*id) != self.thread_id.as_deref())
    }

    fn agent(&mut self, subagent: Option<&str>) -> &mut Agent {
        match subagent {
            Some(thread_id) => self.subagents.get_or_add(thread_id),
            None => &mut self.agent,
        }
    }

    /// A message to send, or the last subagent's end, is what a lingering run waits for.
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
        self.terminate_commands(out);
    }

    /// An interrupt alone leaves the turn's commands running.
    fn terminate_commands(&mut self, out: &mut Output) {
        for process_id in
            self.agent.calls.awaited_processes().map(str::to_owned).collect::<Vec<_>>()
        {
            let params = json!({"threadId": self.thread_id, "processId": process_id});
            self.request(
                "thread/backgroundTerminals/terminate",
                params,
                RequestPurpose::BestEffort,
                out,
            );
        }
    }

    fn notification(&mut self, method: &str, params: &str, out: &mut Output) -> Option<()> {
        let read = |out: &mut Output| {
            let read = if method == "turn/completed" { json::require } else { json::read };
            let params: Params<'_> = read(method, params, out)?;
            Some((self.other_thread(params.thread_id), params))
        };
        let delta_kind = match method {
            "item/agentMessage/delta" | "item/plan/delta" => Some(DeltaKind::Text),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                Some(DeltaKind::Reasoning)
            }
            _ => None,
        };
        match method {
            _ if delta_kind.is_some() => match read(out)? {
                (None, params) => out.emit(Event::Delta { kind: delta_kind?, text: params.delta? }),
                (Some(_), _) => self.subagents.showed_life(out),
            },
            "item/commandExecution/outputDelta"
            | "item/fileChange/outputDelta"
            | "item/mcpToolCall/progress" => {
                let (_, params) = read(out)?;
                let text = params.delta.unwrap_or_default();
                out.emit(Event::ToolOutput { id: params.item_id?, text });
            }
            "item/fileChange/patchUpdated" => out.emit(Event::Progress),
            "item/commandExecution/terminalInteraction" => {
                let (subagent, params) = read(out)?;
                self.agent(subagent).calls.poll_returned(&params.item_id?);
            }
            "item/started" => {
                let (subagent, params) = read(out)?;
                self.item_started(&json::read(method, params.item?.get(), out)?, subagent, out);
            }
            "item/completed" => {
                let (subagent, params) = read(out)?;
                self.item_completed(json::read(method, params.item?.get(), out)?, subagent, out);
            }
            "rawResponseItem/completed" => {
                let (subagent, params) = read(out)?;
                self.agent(subagent).calls.raw(json::read(method, params.item?.get(), out)?, out);
            }
            "thread/tokenUsage/updated" => {
                let (subagent, params) = read(out)?;
                self.usage(params.token_usage?, subagent, out);
            }
            "account/rateLimits/updated" => {
                self.quota_resets_at = read(out)?.1.rate_limits?.reset_time();
            }
            "serverRequest/resolved" => self.requests.resolved(read(out)?.1.request_id?.get(), out),
            "error" => match read(out)? {
                (None, Params { will_retry: Some(true), error: Some(error), .. }) => {
                    out.emit(failure::retry(&error));
                }
                _ => out.notice(params),
            },
            "turn/started" | "turn/completed" => match read(out)? {
                (Some(id), _) if method == "turn/started" => self.subagents.turn_started(id, out),
                (Some(id), _) => {
                    self.subagents.turn_completed(id, out);
                    self.end_lingering(out);
                }
                (None, Params { turn: None, .. }) => {
                    out.fail(FailureKind::Protocol, format!("`{method}` came without its turn"));
                }
                (None, params) if method == "turn/started" => self.turn_started(params.turn?, out),
                (None, params) => self.turn_completed(params.turn?, out),
            },
            "warning" | "configWarning" | "deprecationNotice" => out.notice(params),
            _ if ROUTINE.iter().any(|prefix| method.starts_with(prefix)) => {}
            _ => out.unknown(method, params),
        }
        Some(())
    }

    fn item_started(&mut self, item: &Item<'_>, subagent: Option<&str>, out: &mut Output) {
        self.agent(subagent).calls.item_started(item, out);
        if subagent.is_none() && item.waits_for_subagents() {
            self.subagents.start_waiting(out);
        }
        // This crossed our interrupt, which did not yet know of its process.
        if self.wants_interrupt {
            self.terminate_commands(out);
        }
    }

    fn item_completed(&mut self, item: Item<'_>, subagent: Option<&str>, out: &mut Output) {
        self.agent(subagent).calls.item_completed(&item, out);
        if let Some(thread_id) = item.spawned_thread() {
            self.subagents.get_or_add(thread_id);
        }
        match item.kind {
            _ if item.waits_for_subagents() && subagent.is_some() => {}
            _ if item.waits_for_subagents() => self.subagents.stop_waiting(out),
            _ if subagent.is_some() => self.subagents.showed_life(out),
            "agentMessage" | "plan" => {
                self.reply = item.text.unwrap_or_default();
                out.emit(Event::Message { text: self.reply.clone() });
            }
            "reasoning" | "imageView" => out.emit(Event::Progress),
            _ => {}
        }
    }

    fn usage(&mut self, usage: TokenUsage, subagent: Option<&str>, out: &mut Output) {
        let is_in_turn = subagent.is_some() || self.turn_id.is_some();
        let agent = self.agent(subagent);
        // A resumed thread first repeats its old count, and so does a failed request.
        let is_new = std::mem::replace(&mut agent.total, usage.total) != usage.total;
        if is_new && is_in_turn && usage.last != Tokens::default() {
            let spent =
                Usage::default().with_tokens(usage.last.input_tokens, usage.last.output_tokens);
            out.emit(Event::Usage(if subagent.is_none() { spent.with_turns(1) } else { spent }));
            agent.calls.response_ended(out);
        }
    }

    fn turn_started(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (Some(turn.id), true);
        out.emit(Event::TurnStarted);
        self.subagents.stop_waiting(out);
        if self.wants_interrupt {
            self.interrupt(out);
        }
    }

    fn turn_completed(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (None, false);
        match turn.status.as_deref() {
            Some("completed") if self.queued.is_empty() && !self.is_steering() => {}
            Some("completed") => out.emit(Event::Interim { reply: self.reply.clone() }),
            Some("interrupted") if self.wants_interrupt && self.queued.is_empty() => return,
            Some("interrupted") if self.wants_interrupt => self.agent.calls.abort(out),
            Some("interrupted") => {
                return out
                    .fail(FailureKind::Exited, "something other than seats interrupted the turn");
            }
            Some("failed") => {
                let error = turn.error.unwrap_or_default();
                out.emit(Event::Failed(failure::name(&error, self.quota_resets_at)));
                return out.close_input();
            }
            status => {
                let status = status.unwrap_or_default();
                return out.fail(FailureKind::Protocol, format!("the turn ended as `{status}`"));
            }
        }
        self.carry_on(out);
    }
}

impl Codec for AppServer {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        std::iter::once("app-server".into()).chain(users.iter().cloned()).collect()
    }

    fn open(&mut self, out: &mut Output) {
        let params = json!({
            "clientInfo": {"name": "seats", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {"experimentalApi": true},
        });
        self.request("initialize", params, RequestPurpose::Initialize, out);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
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
            // With its input closed codex is about to exit, and nothing can reopen the turn.
            (Some(method), None) if out.is_input_closed() && method.starts_with("item/") => {}
            (Some(method), None) => drop(self.notification(method, body, out)),
            (None, Some(id)) => drop(self.response(id.get(), rpc.error.map_or(Ok(body), Err), out)),
            (None, None) => out.notice(line),
        }
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        let envelope = head.split_once(r#""params":"#).map_or(head, |(envelope, _)| envelope);
        match (json::find_string(envelope, "method").as_deref(), json::find(envelope, "id")) {
            (Some(_), Some(id)) => {
                let description = "a request of more than 16 MiB".to_owned();
                out.emit(Event::Denied(Request::Other { description }));
                refuse(id, out);
            }
            (Some("turn/completed"), _) | (None, Some(_)) => {
                out.fail(FailureKind::Protocol, "an essential message is longer than 16 MiB");
            }
            (Some("item/completed" | "rawResponseItem/completed"), _) => {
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

fn text_input(text: String) -> Value {
    json!({"type": "text", "text": text})
}
