//! What each of app-server's notifications does to the run.

use seats_core::transcript::{CallStatus, ConversationInfo, Item as Entry};
use seats_core::{DeltaKind, Event, FailureKind, RetryCause};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, json};

use super::hooks::{HookRun, SIGN_IN};
use super::review::Reviewed;
use super::warm::TaskPhase;
use super::{AppServer, RequestPurpose};
use crate::codec::Output;
use crate::codex::limits::Limit;
use crate::codex::meanings::{self, GoalStatus, ItemKind, Notification, TurnStatus};
use crate::codex::wire::{Error, Item, RawItem, TokenUsage, Tokens, TurnInfo};
use crate::codex::{REVIEW, SAFETY_CHECK, failure, transcript};
use crate::json;
use crate::provider::report_usage;

/// A goal that stopped this many seconds before its thread did, stopped with it.
const SAME_MOMENT: u64 = 5;

/// The fields of every notification that is acted on.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    thread_id: Option<&'a str>,
    turn_id: Option<&'a str>,
    item_id: Option<String>,
    review_id: Option<String>,
    delta: Option<String>,
    message: Option<String>,
    item: Option<&'a RawValue>,
    turn: Option<TurnInfo>,
    run: Option<HookRun>,
    goal: Option<GoalInfo>,
    error: Option<Error>,
    will_retry: Option<bool>,
    token_usage: Option<TokenUsage>,
    rate_limits: Option<Limit>,
    request_id: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GoalInfo {
    status: String,
    #[serde(default)]
    updated_at: u64,
}

impl AppServer {
    /// Takes one of the commonest lines in a single pass, if it is laid out as codex does it. `None`
    /// leaves the line to be read in full.
    pub(super) fn common_notification(&mut self, line: &str, out: &mut Output) -> Option<()> {
        use Notification::*;

        let (method, rest) = line.strip_prefix(r#"{"method":""#)?.split_once('"')?;
        let rest = rest.strip_prefix(r#","params":"#).filter(|_| !out.is_input_closed())?;
        match meanings::notification(method)? {
            Ignored => {}
            meaning @ (Delta(_) | ToolOutput | ItemStarted | ItemCompleted | RawItem | Usage
            | RateLimits) => {
                let params = Params::deserialize(&mut Deserializer::from_str(rest)).ok()?;
                self.act_on(meaning, method, params, rest, out);
            }
            _ => return None,
        }
        Some(())
    }

    pub(super) fn notification(
        &mut self,
        method: &str,
        body: &str,
        out: &mut Output,
    ) -> Option<()> {
        use Notification::*;

        let Some(meaning) = meanings::notification(method) else {
            out.unknown(method, body);
            return None;
        };
        let params: Params<'_> = match meaning {
            Ignored => return None,
            Notice => {
                out.notice(body);
                return None;
            }
            // With its input closed codex is about to exit, and nothing can reopen the turn.
            ItemStarted | ItemCompleted | Delta(_) | CallProgress | ToolOutput | TurnStarted
                if out.is_input_closed() =>
            {
                return None;
            }
            TurnCompleted => json::require(method, body, out)?,
            _ => json::read(method, body, out)?,
        };
        self.act_on(meaning, method, params, body, out)
    }

    fn act_on(
        &mut self,
        meaning: Notification,
        method: &str,
        params: Params<'_>,
        body: &str,
        out: &mut Output,
    ) -> Option<()> {
        use Notification::*;

        let subagent = self.other_thread(params.thread_id);
        match (meaning, subagent) {
            (TurnStarted, Some(id)) => self.subagent_started(id, params.turn, out),
            (TurnCompleted, Some(id)) => self.subagent_ended(id, params.turn, out),
            (TurnStarted | TurnCompleted, None) if params.turn.is_none() => {
                out.fail(FailureKind::Protocol, format!("`{method}` came without its turn"));
            }
            (TurnStarted, None) => self.turn_started(params.turn?, out),
            (TurnCompleted, None) => self.turn_completed(params.turn?, out),
            (ThreadClosed, Some(id)) if self.subagents.is_working(id) => {
                self.subagent_ended(id, None, out);
            }
            (ThreadClosed, None) if !out.is_input_closed() => {
                out.fail(FailureKind::Exited, "codex closed the thread before its work was over");
            }

            (ItemStarted, _) => {
                self.item_started(&Item::read(params.item?, out)?, params.turn_id, subagent, out);
            }
            (ItemCompleted, _) => {
                self.item_completed(&Item::read(params.item?, out)?, subagent, out);
            }
            (RawItem, _) => self.raw(json::read(method, params.item?.get(), out)?, subagent, out),
            (Delta(_) | CallProgress, _) => {
                self.hooks.model_answered(subagent, out);
                match (meaning, subagent) {
                    (_, Some(_)) => self.subagent_wrote(meaning, params.delta, subagent, out),
                    (Delta(kind), None) => out.emit(Event::Delta { kind, text: params.delta? }),
                    (_, None) => out.emit(Event::Progress),
                }
            }
            (ToolOutput, _) => {
                let (id, text) = (params.item_id?, params.delta.unwrap_or_default());
                self.transcript.output(&id, &text, out);
                out.emit(Event::ToolOutput { id, text });
            }
            (PollReturned, _) => self.agent(subagent).calls.poll_returned(&params.item_id?),

            (Checklist, None) => out.item(transcript::checklist(body)?),
            (Rerouted, _) => {
                out.notice(body);
                let id = self.thread_id.as_ref().filter(|_| subagent.is_none())?;
                let model = json::find_string(body, "toModel");
                out.item(Entry::Conversation(ConversationInfo::new(id, model)));
            }

            (HookStarted, _) => {
                let parent = self.transcript.parent(subagent, out);
                self.hooks.started(&params.run?, subagent, parent, out);
            }
            (HookCompleted, _) => self.hooks.completed(&params.run?, subagent, out),
            (SafetyCheck, _) => self.begin_wait(SAFETY_CHECK, SAFETY_CHECK, subagent, out),
            (SignInStarted, _) => self.begin_wait(SIGN_IN, SIGN_IN, subagent, out),
            (SignInCompleted, _) => self.hooks.end(SIGN_IN, subagent, out),

            (GoalUpdated, None) => self.goal_updated(&params.goal?, out),
            (GoalCleared, None) => {
                self.goal.update(None);
                self.end_lingering(out);
            }
            (ReviewStarted, _) => self.begin_wait(&params.review_id?, REVIEW, subagent, out),
            (ReviewCompleted, _) => {
                self.hooks.end(&params.review_id.unwrap_or_default(), subagent, out);
                json::read::<Reviewed<'_>>(method, body, out)?.report(out);
            }
            (ReviewWarning, _) => {
                out.notice(params.message.as_deref()?);
                self.review_warning = params.message.filter(|_| subagent.is_none());
            }
            (RequestResolved, _) => {
                let id = params.request_id?.get();
                self.requests.withdraw(|open| open.id == id, out);
            }

            (Usage, _) => self.usage(params.token_usage?, subagent, out),
            (RateLimits, _) => self.limits.update(params.rate_limits?, out),
            (Error, _) if params.will_retry == Some(true) => {
                self.retry(&params.error?, subagent, out);
            }
            // The turn's end gives the error again.
            (Error, _) => out.notice(body),
            (ThreadClosed | GoalUpdated | GoalCleared | Checklist | Notice | Ignored, _) => {}
        }
        Some(())
    }

    fn begin_wait(&mut self, key: &str, name: &str, subagent: Option<&str>, out: &mut Output) {
        let parent = self.transcript.parent(subagent, out);
        self.hooks.begin(key, name, subagent, parent, out);
    }

    fn subagent_started(&mut self, thread_id: &str, turn: Option<TurnInfo>, out: &mut Output) {
        let turn_id = turn.map(|turn| turn.id);
        if let Some(turn_id) = turn_id.as_ref().filter(|_| self.stage == TaskPhase::Cancelling) {
            self.interrupt_turn(thread_id, turn_id, out);
        }
        self.subagents.turn_started(thread_id, turn_id, out);
    }

    fn subagent_wrote(
        &mut self,
        meaning: Notification,
        delta: Option<String>,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        self.subagents.showed_life(out);
        let kind = match meaning {
            Notification::Delta(DeltaKind::Text) => Entry::Delta,
            Notification::Delta(DeltaKind::Reasoning) => Entry::ReasoningDelta,
            _ => return,
        };
        self.transcript.say(kind, delta.unwrap_or_default(), subagent, out);
    }

    fn subagent_ended(&mut self, thread_id: &str, turn: Option<TurnInfo>, out: &mut Output) {
        self.hooks.turn_ended(Some(thread_id), out);
        let status = match turn.and_then(|turn| meanings::turn_status(&turn.status?)) {
            Some(TurnStatus::Completed) => CallStatus::Ok,
            Some(TurnStatus::Failed) => CallStatus::Failed,
            _ => CallStatus::Interrupted,
        };
        self.transcript.subagent_ended(thread_id, status, out);
        self.subagents.turn_completed(thread_id, out);
        self.end_lingering(out);
        self.end_cancelling(out);
    }

    fn item_started(
        &mut self,
        item: &Item<'_>,
        turn_id: Option<&str>,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        if !matches!(item.meaning(), Some(ItemKind::UserMessage | ItemKind::Ignored)) {
            self.hooks.model_answered(subagent, out);
            self.review_warning.take_if(|_| subagent.is_none());
        }
        self.transcript.item_started(item, subagent, out);
        self.agent(subagent).calls.item_started(item, out);
        if subagent.is_none() && item.waits_for_subagents() {
            self.subagents.start_waiting(out);
        }
        // This crossed our interrupt, which did not yet know of its process. By now the next turn
        // may have begun.
        let is_interrupted = turn_id.is_some() && turn_id == self.interrupted_turn.as_deref();
        if is_interrupted || self.stage == TaskPhase::Cancelling {
            self.stop_call(subagent, &item.id, item.process_id.as_deref(), out);
        }
    }

    fn item_completed(&mut self, item: &Item<'_>, subagent: Option<&str>, out: &mut Output) {
        // codex does not say that it has stopped waiting for the host's tool.
        self.requests.withdraw(|open| open.awaits_result_of(&item.id), out);
        self.transcript.item_completed(item, subagent, out);
        self.agent(subagent).calls.item_completed(item, out);
        if let Some(thread_id) = item.spawned_thread() {
            self.subagents.get_or_add(thread_id);
        }
        self.ask_in_passing(item, subagent.is_none(), out);
        match item.meaning() {
            _ if item.waits_for_subagents() && subagent.is_some() => {}
            _ if item.waits_for_subagents() => self.subagents.stop_waiting(out),
            _ if subagent.is_some() => self.subagents.showed_life(out),
            Some(ItemKind::Message) => self.reply.message(item, out),
            Some(ItemKind::Step) => out.emit(Event::Progress),
            _ => {}
        }
    }

    fn raw(&mut self, item: RawItem<'_>, subagent: Option<&str>, out: &mut Output) {
        if item.arguments.is_some() {
            self.hooks.model_answered(subagent, out);
        }
        self.agent(subagent).calls.raw(item, out);
    }

    fn usage(&mut self, usage: TokenUsage, subagent: Option<&str>, out: &mut Output) {
        let is_in_turn = subagent.is_some() || self.turn_id.is_some();
        let agent = self.agent(subagent);
        agent.calls.next_batch();
        // A resumed thread first repeats its old count, and so does a failed request.
        let is_new = std::mem::replace(&mut agent.total, usage.total) != usage.total;
        if is_new && is_in_turn && usage.last != Tokens::default() {
            let report = usage.last.of_a_response(subagent.is_none(), usage.model_context_window);
            report_usage(report, out);
            agent.calls.response_ended(out);
        }
    }

    fn retry(&mut self, error: &Error, subagent: Option<&str>, out: &mut Output) {
        self.hooks.request_ended(subagent, out);
        self.agent(subagent).calls.stream_broke(out);
        failure::check_type(error, out);
        match failure::retry(error) {
            // The parent may do without a subagent whose request is refused.
            Event::Retry { cause: RetryCause::Error(cause), .. }
                if subagent.is_some() && !cause.kind().is_retryable() =>
            {
                out.notice(cause.detail());
            }
            retry => out.emit(retry),
        }
    }

    fn goal_updated(&mut self, goal: &GoalInfo, out: &mut Output) {
        let status = meanings::goal_status(&goal.status);
        if status.is_none() {
            out.unknown("goal status", &goal.status);
        }
        self.goal.update(status);

        // codex stops a goal when a turn fails, and a retry must set it going again.
        let ended_at = self.last_attempt_ended_at.take();
        if matches!(status, Some(GoalStatus::Blocked | GoalStatus::UsageLimited))
            && !self.goal.is_this_runs()
            && ended_at.is_some_and(|end| end <= goal.updated_at.saturating_add(SAME_MOMENT))
        {
            self.goal.adopt();
            let params = json!({"threadId": self.thread_id, "status": "active"});
            self.request("thread/goal/set", params, RequestPurpose::BestEffort, out);
        }
        self.end_lingering(out);
    }
}
