//! How each API spells a response.

mod anthropic;
mod chat;
mod gemini;
mod openai;
mod tools;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::http::{Header, header};
use super::response::{Call, Stop, TextKind, Usage};
use super::{ProviderError, ProviderRequest, Response};

/// A request with this header is told to retry an error without a wait. It is for a CLI whose
/// retries cannot be turned off.
pub(crate) const RETRY_AT_ONCE: &str = "x-fake-provider-retry-at-once";

/// The API that a request was made to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wire {
    /// OpenAI's Responses API, at `/v1/responses`, which `codex` speaks.
    OpenAi,
    /// Anthropic's Messages API, at `/v1/messages`, which `claude` speaks.
    Anthropic,
    /// Google's Gemini API, at `/v1beta/models/MODEL:METHOD`, which `gemini` speaks.
    Gemini,
    /// OpenAI's Chat Completions API, at `/v1/chat/completions`, which `opencode` and `qwen` speak.
    ChatCompletions,
}

impl Wire {
    /// An event as it appears in an HTTP stream. A string stands for itself.
    pub(super) fn frame(self, event: &Value) -> String {
        match (self, event) {
            (Self::OpenAi | Self::Anthropic, _) => {
                let name = event["type"].as_str().unwrap_or_default();
                format!("event: {name}\ndata: {event}\n\n")
            }
            (_, Value::String(text)) => text.clone(),
            (Self::Gemini, _) => format!("data: {event}\r\n\r\n"),
            (Self::ChatCompletions, _) => format!("data: {event}\n\n"),
        }
    }
}

pub(super) fn encoder(request: &ProviderRequest, response: &Response) -> Box<dyn Encoder> {
    match request.wire() {
        Wire::OpenAi => Box::new(openai::Responses::new(request, response)),
        Wire::Anthropic => Box::new(anthropic::Messages::new(request, response.usage)),
        Wire::Gemini => Box::new(gemini::GenerateContent::new(request, response.usage)),
        Wire::ChatCompletions => Box::new(chat::Completions::new(request, response.usage)),
    }
}

/// Turns one response into stream events, and keeps the finished content for its end.
pub(super) trait Encoder: Send + Sync {
    fn start(&self) -> Option<Value>;
    fn open(&self, kind: TextKind) -> Option<Value>;
    fn delta(&self, kind: TextKind, text: &str) -> Value;
    /// Ends the open block, whose deltas add up to `text`.
    fn close(&mut self, kind: TextKind, text: &str) -> Vec<Value>;
    fn call(&mut self, call: &Call) -> Vec<Value>;
    /// The events that stand for one of a call's, if its arguments come a word at a time.
    fn split_arguments(&self, event: Value) -> Vec<Value>;
    /// Takes note of an event that the script wrote itself, which may use up an index.
    fn count_raw(&mut self, event: &Value);
    fn ping(&self) -> Value;
    fn finish(&self, stop: Stop) -> Vec<Value>;
    fn fail(&self, error: ProviderError, retry_after: Option<Duration>) -> Value;
    /// The body that stands for all the events when the client wants no stream.
    fn whole(&self, stop: Stop) -> Value;
    fn reject(&self, error: ProviderError, retry_after: Option<Duration>) -> Rejection;

    /// A whole message, for what one CLI takes as a message and another as a call.
    fn say(&mut self, text: &str) -> Vec<Value> {
        let mut events = Vec::from_iter(self.open(TextKind::Text));
        events.push(self.delta(TextKind::Text, text));
        events.extend(self.close(TextKind::Text, text));
        events
    }
}

/// An HTTP error.
pub(super) struct Rejection {
    pub(super) status: u16,
    pub(super) headers: Vec<Header>,
    pub(super) body: Value,
}

/// A question as the CLIs' tools take it.
fn question(text: &str, choices: &[String]) -> Value {
    let options = Vec::from_iter(choices.iter().map(|it| json!({"label": it, "description": it})));
    json!({"header": "Question", "question": text, "options": options})
}

fn seconds_until(unix_time: u64) -> u64 {
    unix_time.saturating_sub(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
}

/// Random, because a resumed session may hold ids from another provider, and the CLIs merge or
/// drop items whose ids repeat.
fn unique_token() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
