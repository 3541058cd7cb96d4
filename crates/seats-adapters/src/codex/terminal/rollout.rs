//! The rollout file, in which codex records a thread as it goes: one JSON record a line.
//!
//! It holds the model's calls and their results as app-server's raw events do, but an item only
//! once it is complete, and no deltas. Each subagent has a file of its own.

mod ending;
mod transcribe;

use std::path::PathBuf;

use seats_core::transcript::{CallStatus, ConversationInfo, Item as Entry};
use seats_core::{Event, Failure, FailureKind, ToolCall, Warning};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::pending::{PendingCall, denied};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::codex::calls::{MOST_CALLS, Scope};
use crate::codex::goal::Goal;
use crate::codex::limits::Limits;
use crate::codex::meanings::{self, Abort, ItemKind, Record};
use crate::codex::reply::Reply;
use crate::codex::subagents::{Agent, Subagents};
use crate::codex::transcript::Transcript;
use crate::codex::wire::{Error, Item, RawItem, RolloutLine, Tag, Tokens, result_text};
use crate::codex::{REVIEWER_DENIAL, failure};
use crate::json;
use crate::provider::report_usage;

/// The fields of every record that is acted on.
#[derive(Deserialize)]
struct Payload<'a> {
    thread_id: Option<&'a str>,
    forked_from_id: Option<&'a str>,
    cwd: Option<PathBuf>,
    model: Option<String>,
    model_context_window: Option<u64>,
    item: Option<&'a RawValue>,
    usage: Option<Tokens>,
    info: Option<&'a RawValue>,
    rate_limits: Option<&'a RawValue>,
    last_agent_message: Option<String>,
    error: Option<&'a RawValue>,
    reason: Option<&'a RawValue>,
    message: Option<&'a RawValue>,
    turn_attribution: Option<&'a RawValue>,
    guardian: Option<&'a RawValue>,
}

/// Whose file a line is from.
#[derive(Default)]
pub(super) struct Source {
    subagent: Option<String>,
    cwd: PathBuf,
    /// A forked subagent's file begins with a copy of its parent's.
    is_inherited: bool,
    /// The thread's tokens so far, which an old codex repeats between responses.
    total_tokens: String,
}

impl Source {
    pub(super) fn subagent(thread_id: String) -> Self {
        Self { subagent: Some(thread_id), ..Self::default() }
    }

    /// What the last response used, unless it has been counted.
    fn new_tokens(&mut self, info: Option<&RawValue>) -> Option<Tokens> {
        let info = info?.get();
        let total =
            json::find(info, "total_token_usage").filter(|total| *total != self.total_tokens)?;
        total.clone_into(&mut self.total_tokens);
        serde_json::from_str(json::find(info, "last_token_usage")?).ok()
    }
}

#[derive(Default)]
enum TurnState {
    #[default]
    None,
    Running,
    Aborted,
    /// It ended before the model was given the prompt.
    Untaken,
    /// It succeeded, but a subagent or a queued message may yet add to it.
    Completed {
        reply: String,
        is_reported: bool,
    },
}

/// Turns the records of a thread and its subagents into events.
#[derive(Default)]
pub(super) struct Rollout {
    pub(super) conversation: Option<String>,
    context_window: Option<u64>,
    transcript: Transcript,
    turn: TurnState,
    agent: Agent,
    subagents: Subagents,
    spawned: Vec<String>,
    pending: Vec<PendingCall>,
    user_messages: u64,
    /// The turn's first message is counted, but a hook has yet to let it be recorded.
    awaits_prompt: bool,
    reply: Reply,
    goal: Goal,
    limits: Limits,
    /// What the model has asked since a person last wrote to it.
    question: Option<String>,
    /// The automatic reviewer has been asked in this turn.
    was_reviewed: bool,
    /// The latest call to end, unless it is known to have been denied.
    last_call: Option<PendingCall>,
    /// seats itself has interrupted this turn.
    has_interrupted: bool,
    /// Messages are recorded as events and not as items, as by codex 0.142. Such a file has no
    /// record of a turn's error, and none of its own for usage.
    is_old_format: bool,
    /// The turn ended with no message in such a file, so only the screen can tell if it failed.
    may_have_failed: bool,
    looks_since_ending: u32,
    own_work: Option<ToolCall>,
    own_works: u64,
}

impl Rollout {
    /// A retry answers for the goal that the last attempt left.
    pub(super) fn for_a_retry() -> Self {
        let mut rollout = Self::default();
        rollout.goal.adopt();
        rollout
    }

    pub(super) fn line(&mut self, line: &str, source: &mut Source, out: &mut Output) -> Option<()> {
        let RolloutLine { mut kind, payload } = json::read("rollout", line, out)?;
        if meanings::record(kind) == Some(Record::Event) {
            kind = json::read::<Tag<'_>>(kind, payload.get(), out)?.kind;
        }
        let Some(meaning) = meanings::record(kind) else {
            out.unknown(kind, line);
            return None;
        };
        let payload: Payload<'_> = match meaning {
            Record::ModelItem if !source.is_inherited => {
                return self.model_item(json::read(kind, payload.get(), out)?, source, out);
            }
            Record::ModelItem | Record::Event | Record::Ignored => return None,
            _ => json::read(kind, payload.get(), out)?,
        };
        let subagent = source.subagent.as_deref();
        source.is_inherited = subagent.is_some()
            && payload.thread_id != subagent
            && (source.is_inherited || payload.forked_from_id.is_some());
        match (meaning, subagent) {
            _ if source.is_inherited => {}
            (Record::TurnContext, _) => {
                if let Some(id) = self.conversation.as_ref().filter(|_| subagent.is_none()) {
                    out.item(Entry::Conversation(ConversationInfo::new(id, payload.model)));
                }
                source.cwd = payload.cwd?;
            }
            (Record::ItemCompleted, _) => self.item(Item::read(payload.item?, out)?, subagent, out),
            (Record::UserMessage, None) => {
                self.is_old_format = true;
                self.user_message(out);
            }
            (Record::AgentMessage, None) => {
                let text = json::text(payload.message);
                self.transcript.say(Entry::Message, text.clone(), None, out);
                out.emit(Event::Message { text });
            }
            (Record::AgentMessage, Some(_)) => self.subagents.showed_life(out),
            (Record::SideResponse, _) => self.was_reviewed |= payload.guardian.is_some(),
            (Record::Usage, _) => self.spent(payload.usage?, subagent.is_none(), out),
            (Record::RateLimits, _) => {
                let is_main = subagent.is_none();
                if self.is_old_format
                    && let Some(tokens) = source.new_tokens(payload.info)
                {
                    self.spent(tokens, is_main, out);
                }
                self.limits.update(serde_json::from_str(payload.rate_limits?.get()).ok()?, out);
            }
            (Record::TurnStarted, Some(id)) => self.subagents.turn_started(id, None, out),
            (Record::TurnCompleted | Record::TurnAborted, Some(id)) => {
                let status = match (meaning, payload.error) {
                    (Record::TurnAborted, _) => CallStatus::Interrupted,
                    (_, Some(_)) => CallStatus::Failed,
                    (_, None) => CallStatus::Ok,
                };
                self.transcript.subagent_ended(id, status, out);
                self.subagents.turn_completed(id, out);
            }
            (Record::TurnStarted, None) => {
                self.context_window = payload.model_context_window;
                let attribution = payload.turn_attribution.map_or("", RawValue::get);
                self.turn_started(json::find_string(attribution, "turn_trigger").as_deref(), out);
            }
            (Record::TurnCompleted, None) => self.turn_completed(payload, out),
            (Record::TurnAborted, None) => self.turn_aborted(&payload, out),
            (Record::UserMessage | Record::Settings, _) => {}
            (Record::ModelItem | Record::Event | Record::Ignored, _) => {}
        }
        Some(())
    }

    /// seats is about to interrupt the turn.
    pub(super) fn interrupt(&mut self, out: &mut Output) {
        self.has_interrupted = true;
        self.abort(out);
    }

    /// Closes the calls that the turn is waiting for.
    fn abort(&mut self, out: &mut Output) {
        for (id, _) in self.agent.calls.running(Scope::Awaited) {
            self.transcript.expect(&id, CallStatus::Interrupted);
        }
        self.transcript.abort(out);
        self.agent.calls.abort(Scope::Awaited, out);
        self.subagents.stop_waiting(out);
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

    /// Whether a call or a script is under way, either of which may need an approval.
    pub(super) fn may_ask(&mut self) -> bool {
        let mut agents = self.subagents.agents().chain([&mut self.agent]);
        !self.pending.is_empty() || agents.any(|agent| agent.calls.has_script_in_background())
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
            let (input, cwd) = (json::text(item.arguments), source.cwd.clone());
            if subagent.is_none() && [&name, &input].iter().any(|s| s.contains("create_goal")) {
                self.goal.adopt();
            }
            let call = PendingCall { id, name, input, cwd };
            self.transcribe_call(&call, subagent, out);
            push_bounded(&mut self.pending, MOST_CALLS, call);
        } else {
            let call = self.pending.extract_if(.., |call| call.id == id).next();
            if call.as_ref().is_some_and(|call| is_our_wait(&call.name)) {
                self.subagents.stop_waiting(out);
            }
            if let Some(call) = &call {
                self.transcribe_result(call, &result_text(item.output), out);
            }
            self.last_call = call;
            let is_denied = self.was_reviewed
                && item.output.is_some_and(|output| output.get().contains(REVIEWER_DENIAL));
            if let Some(call) = self.last_call.take_if(|_| is_denied) {
                out.emit(Event::Denied(denied(&call)));
            }
            if self.agent(subagent).calls.continues_as_command(&id, item.output, out) {
                return None;
            }
        }
        self.agent(subagent).calls.raw(item, out);
        Some(())
    }

    fn item(&mut self, mut item: Item<'_>, subagent: Option<&str>, out: &mut Output) {
        let calls = &mut self.agent(subagent).calls;
        if let Some(id) = item.process_id.as_deref().and_then(|id| calls.running_as(id)) {
            item.id = id;
        }
        calls.catch_up_with(&item, out);
        calls.item_completed(&item, out);
        self.transcript.item_completed(&item, subagent, out);
        if let Some(thread_id) = item.spawned_thread() {
            self.subagents.get_or_add(thread_id);
            self.spawned.push(thread_id.clone());
        }
        self.question = item.question().or(self.question.take());
        match item.meaning() {
            Some(ItemKind::Collaboration) => {}
            _ if subagent.is_some() => self.subagents.showed_life(out),
            Some(ItemKind::UserMessage) => self.user_message(out),
            Some(ItemKind::Message) => self.reply.message(&item, out),
            Some(ItemKind::Step | ItemKind::Compaction | ItemKind::Search) => {
                out.emit(Event::Progress);
            }
            _ => {}
        }
    }

    fn spent(&self, tokens: Tokens, is_main: bool, out: &mut Output) {
        report_usage(tokens.of_a_response(is_main, self.context_window), out);
    }

    fn user_message(&mut self, out: &mut Output) {
        self.user_messages += u64::from(!std::mem::take(&mut self.awaits_prompt));
        self.question = None;
        // In a pane that was attached to, the message may have joined an earlier turn.
        if !self.is_running() {
            self.turn_started(None, out);
        }
    }

    fn turn_started(&mut self, trigger: Option<&str>, out: &mut Output) {
        self.turn = TurnState::Running;
        (self.was_reviewed, self.has_interrupted) = (false, false);
        self.awaits_prompt = trigger == Some("user");
        self.user_messages += u64::from(self.awaits_prompt);
        if trigger == Some("goal") {
            self.goal.adopt();
        }
        self.reply.turn_started();
        out.emit(Event::TurnStarted);
        self.subagents.stop_waiting(out);
    }

    fn turn_completed(&mut self, payload: Payload<'_>, out: &mut Output) {
        // Otherwise it began before anyone was reading.
        if !matches!(std::mem::take(&mut self.turn), TurnState::Running) {
            return;
        }
        self.looks_since_ending = 0;
        self.may_have_failed = self.is_old_format && payload.last_agent_message.is_none();
        if let Some(question) = self.question.take() {
            out.warn(Warning::QuestionUnanswered, &question);
        }
        match payload.error {
            Some(error) => self.turn_failed(error, out),
            None if self.awaits_prompt => self.turn = TurnState::Untaken,
            None => {
                let reply = Some(self.reply.text()).filter(|reply| !reply.is_empty());
                let reply = reply.or(payload.last_agent_message).unwrap_or_default();
                self.turn = TurnState::Completed { reply, is_reported: false };
            }
        }
    }

    fn turn_aborted(&mut self, payload: &Payload<'_>, out: &mut Output) {
        let was_running = self.is_running();
        (self.turn, self.looks_since_ending) = (TurnState::Aborted, 0);
        self.abort(out);
        let reason = json::text(payload.reason);
        match (payload.error.filter(|_| was_running), meanings::abort(&reason)) {
            (Some(error), _) => self.turn_failed(error, out),
            (None, Some(Abort::OutOfBudget)) if was_running => {
                self.fail(Failure::new(FailureKind::Budget, "the turn ran out of its budget"), out);
            }
            (None, Some(_)) => out.notice("the turn was interrupted"),
            (None, None) => out.unknown("turn_aborted", &reason),
        }
    }

    fn turn_failed(&mut self, error: &RawValue, out: &mut Output) {
        let error = as_app_server_puts_it(error);
        failure::check_type(&error, out);
        self.fail(failure::name(&error, self.limits.reset_time()), out);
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
