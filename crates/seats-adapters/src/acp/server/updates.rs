//! Makes the protocol's updates of a turn's transcript.

use std::path::PathBuf;

use seats_core::transcript::{Item, Line, Plan, Recovery, RecoveryStep, Text, UsageReport};
use serde_json::{Value, json};
use uuid::Uuid;

use super::calls::{Calls, call_id, tail};
use crate::acp::wire::{Block, Chunk, Cost, PlanEntry, Update};

/// How much of a message is remembered, to tell what its deltas left out.
const STREAMED_BYTES: usize = 1 << 20;
const STORED_TEXT_BYTES: usize = 128 << 10;

/// What one line gives.
#[derive(Default)]
pub(super) struct News {
    pub(super) live: Vec<Update>,
    /// Only what is whole, for a later replay.
    pub(super) history: Vec<Update>,
}

pub(super) struct Updates {
    pub(super) calls: Calls,
    pub(super) has_handed_off: bool,
    message: Option<Streamed>,
    reasoning: Option<Streamed>,
    last_message: Option<String>,
    /// The whole conversation's.
    cost_usd: Option<f64>,
    takes_notices: bool,
}

/// A text that has been sent in part.
struct Streamed {
    id: String,
    /// `None` once it is too long to keep.
    sent: Option<String>,
}

impl Updates {
    pub(super) fn new(folder: PathBuf, cost_usd: Option<f64>, takes_notices: bool) -> Self {
        let (has_handed_off, message, reasoning, last_message) = Default::default();
        let calls = Calls::new(folder);
        Self { calls, has_handed_off, message, reasoning, last_message, cost_usd, takes_notices }
    }

    pub(super) fn of(&mut self, line: &Line) -> News {
        let id = |call: &str| call_id(&line.run_id, line.attempt, call);
        let mut news = News::default();
        match &line.item {
            // A subagent's words are its call's output, and no part of the reply.
            Item::Message(Text { text, parent: Some(call), .. })
            | Item::Reasoning(Text { text, parent: Some(call), .. }) => {
                self.calls.add_output(&id(call), &format!("{text}\n"));
            }
            Item::Delta(Text { text, parent: None, .. }) => {
                news.live.push(Update::AgentMessageChunk(piece(&mut self.message, text)));
            }
            Item::ReasoningDelta(Text { text, parent: None, .. }) => {
                news.live.push(Update::AgentThoughtChunk(piece(&mut self.reasoning, text)));
            }
            Item::Message(message) => self.message(&message.text, &mut news),
            Item::Reasoning(Text { text, .. }) => {
                whole(self.reasoning.take(), text, Update::AgentThoughtChunk, &mut news);
            }
            Item::ToolStarted(call) => {
                let parent = call.parent.as_deref().map(id);
                news.live.push(self.calls.start(id(&call.id), parent, call));
            }
            Item::ToolOutput(call) => self.calls.add_output(&id(&call.id), &call.output),
            Item::ToolFinished(call) => {
                if let Some((end, whole)) = self.calls.finish(&id(&call.id), call) {
                    news = News { live: vec![end], history: vec![whole] };
                }
            }
            Item::FileChange(change) => {
                let own_id = id(&format!("change-{}", line.seq));
                let call = change.call.as_deref().map(id);
                news.live.extend(self.calls.add_change(call.as_deref(), own_id, change));
                news.history.clone_from(&news.live);
            }
            Item::Plan(plan) => {
                news.live.extend(checklist(plan));
                news.history.clone_from(&news.live);
            }
            Item::Usage(report) => news.live.push(self.usage(report)),
            Item::Recovery(recovery) => {
                if recovery.step != RecoveryStep::StopTool {
                    // What is sent again is a new message.
                    (self.message, self.reasoning) = (None, None);
                }
                let detail = recovery.failure.as_ref().map(ToString::to_string);
                news.live.push(self.notice(step(recovery), detail, json!({"recovery": recovery})));
            }
            Item::Warning(warned) => {
                let (title, detail) = (warned.warning.to_string(), Some(warned.detail.clone()));
                news.live.push(self.notice(&title, detail, json!({"warning": warned})));
            }
            Item::Record { record } => {
                // A plain command's reply was in no message, nor is every answer to a schema.
                let is_unsent = |reply: &&String| match &self.last_message {
                    Some(last) => record.output.is_some() && !has_same_words(last, reply),
                    None => true,
                };
                if let Some(reply) = record.reply.as_ref().filter(is_unsent) {
                    self.message(reply, &mut news);
                }
            }
            _ => {}
        }
        news
    }

    fn message(&mut self, text: &str, news: &mut News) {
        whole(self.message.take(), text, Update::AgentMessageChunk, news);
        self.last_message = Some(text.to_owned());
    }

    fn usage(&mut self, report: &UsageReport) -> Update {
        if let Some(cost) = report.usage.cost_usd.filter(|cost| (0.0..1e12).contains(cost)) {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
        let meta = json!({"seats": {"usage": report.usage}});
        let cost = self.cost_usd.map(|amount| Cost { amount, currency: "USD".to_owned() });
        match report.context_tokens.zip(report.context_window) {
            Some((used, size)) => Update::UsageUpdate { used, size, cost, meta },
            None => Update::SessionInfoUpdate { meta },
        }
    }

    fn notice(&self, title: &str, description: Option<String>, seats: Value) -> Update {
        if self.takes_notices {
            Update::Notice { severity: "warning".to_owned(), title: title.to_owned(), description }
        } else {
            Update::SessionInfoUpdate { meta: json!({"seats": seats}) }
        }
    }
}

pub(super) fn chunk(text: impl Into<String>, id: &str) -> Chunk {
    Chunk { content: Block::text(text), message_id: Some(id.to_owned()), meta: Value::Null }
}

pub(super) fn stored_text(text: &str) -> String {
    tail(text, STORED_TEXT_BYTES)
}

fn new_id() -> String {
    Uuid::now_v7().to_string()
}

fn piece(streamed: &mut Option<Streamed>, text: &str) -> Chunk {
    let Streamed { id, sent } =
        streamed.get_or_insert_with(|| Streamed { id: new_id(), sent: Some(String::new()) });
    *sent = sent.take().map(|sent| sent + text).filter(|sent| sent.len() <= STREAMED_BYTES);
    chunk(text, id)
}

/// Sends what the deltas left out. If they said something else, the text is a new message.
fn whole(streamed: Option<Streamed>, text: &str, update: fn(Chunk) -> Update, news: &mut News) {
    let (id, unsent) = match streamed {
        Some(Streamed { id, sent: None }) => (id, ""),
        Some(Streamed { id, sent: Some(sent) }) => match text.strip_prefix(&sent) {
            Some(rest) => (id, rest),
            None if has_same_words(&sent, text) => (id, ""),
            None => (new_id(), text),
        },
        None => (new_id(), text),
    };
    news.live.extend((!unsent.is_empty()).then(|| update(chunk(unsent, &id))));
    news.history.extend((!text.is_empty()).then(|| update(chunk(stored_text(text), &id))));
}

fn has_same_words(one: &str, other: &str) -> bool {
    let is_shown = |c: &char| !c.is_whitespace();
    one.chars().filter(is_shown).eq(other.chars().filter(is_shown))
}

/// A proposal is shown in its permission request.
fn checklist(plan: &Plan) -> Option<Update> {
    let entries = plan.steps.iter().map(|step| PlanEntry {
        content: step.text.clone(),
        priority: "medium".to_owned(),
        status: step.status.clone(),
    });
    (!plan.steps.is_empty() || plan.text.is_none())
        .then(|| Update::Plan { entries: entries.collect() })
}

fn step(recovery: &Recovery) -> &'static str {
    match recovery.step {
        RecoveryStep::ProviderRetry => "The agent is asking its provider again",
        RecoveryStep::Nudge => "seats nudged the agent",
        RecoveryStep::Wait => "seats is waiting for the account that this run shares",
        RecoveryStep::Retry => "seats is starting another attempt",
        RecoveryStep::HandOff => "The fallback is taking over",
        RecoveryStep::StopTool => "seats is stopping a stalled command",
        _ => "seats is recovering",
    }
}
