//! The rollout file, in which codex records a thread as it goes: one JSON record a line.
//!
//! It holds the model's calls and their results as app-server's raw events do, but an item only
//! once it is complete, and no deltas. Each subagent has a file of its own.

use std::path::PathBuf;
use std::time::SystemTime;

use seats_core::{Event, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::codec::Output;
use crate::codex::calls::MOST_CALLS;
use crate::codex::failure;
use crate::codex::subagents::{Agent, Subagents};
use crate::codex::wire::{Error, Item, RateLimits, RawItem, Tokens};
use crate::json;

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    payload: &'a RawValue,
}

/// The fields of every record that is acted on.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    thread_id: Option<&'a str>,
    forked_from_id: Option<&'a str>,
    cwd: Option<PathBuf>,
    item: Option<&'a RawValue>,
    usage: Option<Tokens>,
    rate_limits: Option<&'a RawValue>,
    last_agent_message: Option<String>,
    error: Option<&'a RawValue>,
}

/// Whose file a line is from.
#[derive(Default)]
pub(super) struct Source {
    subagent: Option<String>,
    cwd: PathBuf,
    /// A forked subagent's file begins with a copy of its parent's.
    is_inherited: bool,
}

impl Source {
    pub(super) fn subagent(thread_id: String) -> Self {
        Self { subagent: Some(thread_id), ..Self::default() }
    }
}

/// A call that has no result yet, and which codex may therefore be asking about.
#[derive(Debug, Clone, Default)]
pub(super) struct PendingCall {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) input: String,
    pub(super) cwd: PathBuf,
}

#[derive(Default)]
enum TurnState {
    #[default]
    None,
    Running,
    Aborted,
    /// It succeeded, but a subagent or a queued message may yet add to it.
    Completed {
        reply: String,
        is_reported: bool,
    },
}

/// Turns the records of a thread and its subagents into events.
#[derive(Default)]
pub(super) struct Rollout {
    turn: TurnState,
    agent: Agent,
    subagents: Subagents,
    spawned: Vec<String>,
    pending: Vec<PendingCall>,
    user_messages: u64,
    quota_resets_at: Option<SystemTime>,
}

impl Rollout {
    pub(super) fn line(&mut self, line: &str, source: &mut Source, out: &mut Output) -> Option<()> {
        let Record { kind, payload } = json::read("rollout", line, out)?;
        if kind == "response_item" && !source.is_inherited {
            return self.model_item(json::read(kind, payload.get(), out)?, source, out);
        }
        if !matches!(kind, "event_msg" | "token_usage_record" | "turn_context" | "session_meta") {
            return None;
        }
        let payload: Payload<'_> = json::read(kind, payload.get(), out)?;
        let subagent = source.subagent.as_deref();
        source.is_inherited = subagent.is_some()
            && payload.thread_id != subagent
            && (source.is_inherited || payload.forked_from_id.is_some());
        match (payload.kind.unwrap_or(kind), subagent) {
            _ if source.is_inherited => {}
            ("turn_context", _) => source.cwd = payload.cwd?,
            ("item_completed", _) => self.item(payload.item?.get(), subagent, out)?,
            ("token_usage_record", _) => {
                let Tokens { input_tokens, output_tokens } = payload.usage?;
                let spent = Usage::default().with_tokens(input_tokens, output_tokens);
                out.emit(Event::Usage(spent.with_turns(subagent.is_none().into())));
            }
            ("token_count", _) => {
                let limits: RateLimits = serde_json::from_str(payload.rate_limits?.get()).ok()?;
                self.quota_resets_at = limits.reset_time();
            }
            ("task_started", Some(id)) => self.subagents.turn_started(id, out),
            ("task_complete" | "turn_aborted", Some(id)) => self.subagents.turn_completed(id, out),
            ("task_started", None) => self.turn_started(out),
            ("task_complete", None) => self.turn_completed(payload, out),
            ("turn_aborted", None) => {
                // Whoever did that may say how to go on, so it is no failure.
                self.turn = TurnState::Aborted;
                self.abort(out);
                out.notice("the turn was interrupted");
            }
            _ => {}
        }
        Some(())
    }

    /// Reports a completed turn's result, which is final once nothing can add to it.
    pub(super) fn settle(&mut self, has_more_to_hear: bool, out: &mut Output) {
        let TurnState::Completed { reply, is_reported } = &mut self.turn else { return };
        if !has_more_to_hear && !self.subagents.are_working() {
            self.subagents.stop_waiting(out);
            out.emit(Event::Finished { reply: std::mem::take(reply) });
            self.turn = TurnState::None;
        } else if !std::mem::replace(is_reported, true) {
            self.agent.calls.leave_running(out);
            out.emit(Event::Interim { reply: reply.clone() });
            if self.subagents.are_working() {
                self.subagents.start_waiting(out);
            }
        }
    }

    /// Closes the calls that the turn is waiting for.
    pub(super) fn abort(&mut self, out: &mut Output) {
        self.agent.calls.abort(out);
        self.subagents.stop_waiting(out);
    }

    /// The event for a retry, which only the screen shows.
    pub(super) fn retry(notice: String) -> Event {
        failure::retry(&Error { message: notice, ..Error::default() })
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.turn, TurnState::Running)
    }

    pub(super) fn was_aborted(&self) -> bool {
        matches!(self.turn, TurnState::Aborted)
    }

    /// Whether a call is under way that runs a command, or may.
    pub(super) fn awaits_a_command(&self) -> bool {
        let names = ["exec_command", "write_stdin", "exec", "wait"];
        self.pending.iter().any(|call| names.contains(&call.name.as_str()))
    }

    pub(super) fn user_messages(&self) -> u64 {
        self.user_messages
    }

    /// Every call that codex may be asking about, or none if the rollout cannot tell.
    pub(super) fn pending_calls(&mut self) -> &[PendingCall] {
        let mut agents = self.subagents.agents().chain([&mut self.agent]);
        if agents.any(|agent| agent.calls.has_script_in_background()) { &[] } else { &self.pending }
    }

    /// The threads of the subagents that have started since the last call.
    pub(super) fn take_spawned(&mut self) -> Vec<String> {
        std::mem::take(&mut self.spawned)
    }

    fn agent(&mut self, subagent: Option<&str>) -> &mut Agent {
        match subagent {
            Some(thread_id) => self.subagents.get_or_add(thread_id),
            None => &mut self.agent,
        }
    }

    fn model_item(&mut self, item: RawItem<'_>, source: &Source, out: &mut Output) -> Option<()> {
        let (id, subagent) = (item.call_id.clone()?, source.subagent.as_deref());
        let is_our_wait = |name: &str| name == "wait_agent" && subagent.is_none();
        if let Some(name) = item.name.clone().filter(|_| item.output.is_none()) {
            if is_our_wait(&name) {
                self.subagents.start_waiting(out);
            }
            if self.pending.len() == MOST_CALLS {
                self.pending.remove(0);
            }
            let (input, cwd) = (json::text(item.arguments), source.cwd.clone());
            self.pending.push(PendingCall { id, name, input, cwd });
        } else {
            let call = self.pending.extract_if(.., |call| call.id == id).next();
            if call.is_some_and(|call| is_our_wait(&call.name)) {
                self.subagents.stop_waiting(out);
            }
            if self.agent(subagent).calls.continues_as_command(&id, item.output, out) {
                return None;
            }
        }
        self.agent(subagent).calls.raw(item, out);
        Some(())
    }

    fn item(&mut self, json: &str, subagent: Option<&str>, out: &mut Output) -> Option<()> {
        let mut item: Item<'_> = json::read("item_completed", json, out)?;
        let calls = &mut self.agent(subagent).calls;
        if let Some(id) = item.process_id.as_deref().and_then(|id| calls.running_as(id)) {
            item.id = id;
        }
        calls.item_completed(&item, out);
        if let Some(thread_id) = item.spawned_thread() {
            self.subagents.get_or_add(thread_id);
            self.spawned.push(thread_id.clone());
        }
        match item.kind {
            "CollabAgentToolCall" => {}
            _ if subagent.is_some() => self.subagents.showed_life(out),
            "UserMessage" => {
                self.user_messages += 1;
                // In a pane that was attached to, the message may have joined an earlier turn.
                if !self.is_running() {
                    self.turn_started(out);
                }
            }
            "AgentMessage" | "Plan" => {
                out.emit(Event::Message { text: json::find_string(json, "text")? });
            }
            "Reasoning" | "ContextCompaction" | "WebSearch" => out.emit(Event::Progress),
            _ => {}
        }
        Some(())
    }

    fn turn_started(&mut self, out: &mut Output) {
        self.turn = TurnState::Running;
        out.emit(Event::TurnStarted);
        self.subagents.stop_waiting(out);
    }

    fn turn_completed(&mut self, payload: Payload<'_>, out: &mut Output) {
        // Otherwise it began before anyone was reading.
        if !matches!(std::mem::take(&mut self.turn), TurnState::Running) {
            return;
        }
        match payload.error {
            Some(error) => {
                let failure = failure::name(&as_app_server_puts_it(error), self.quota_resets_at);
                out.emit(Event::Failed(failure));
            }
            None => {
                let reply = payload.last_agent_message.unwrap_or_default();
                self.turn = TurnState::Completed { reply, is_reported: false };
            }
        }
    }
}

/// The rollout names an error's type in snake case, and app-server in camel case.
fn as_app_server_puts_it(error: &RawValue) -> Error {
    let camel_case = |snake: &str| {
        let mut words = snake.split('_');
        let first = words.next().unwrap_or_default().chars();
        let capitalised = words.flat_map(|word| {
            word.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c })
        });
        RawValue::from_string(first.chain(capitalised).collect()).ok()
    };
    let json = error.get();
    Error {
        message: json::find_string(json, "message").unwrap_or_else(|| json.to_owned()),
        codex_error_info: json::find(json, "codex_error_info").and_then(camel_case),
        ..Error::default()
    }
}
