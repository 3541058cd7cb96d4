//! How each API spells a response.

mod anthropic;
mod openai;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use serde_json::{Value, json};

use super::http::{Header, header};
use super::response::{Call, Stop, TextKind, Usage};
use super::{ProviderError, ProviderRequest, Response};

/// The API that a request was made to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wire {
    /// OpenAI's Responses API, at `/v1/responses`, which `codex` speaks.
    OpenAi,
    /// Anthropic's Messages API, at `/v1/messages`, which `claude` speaks.
    Anthropic,
}

pub(super) fn encoder(request: &ProviderRequest, response: &Response) -> Box<dyn Encoder> {
    match request.wire() {
        Wire::OpenAi => Box::new(openai::Responses::new(request, response)),
        Wire::Anthropic => Box::new(anthropic::Messages::new(request, response.usage)),
    }
}

/// Turns one response into stream events, and keeps the finished content for its end.
pub(super) trait Encoder: Send + Sync {
    fn start(&self) -> Value;
    fn open(&self, kind: TextKind) -> Value;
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
}

/// An HTTP error.
pub(super) struct Rejection {
    pub(super) status: u16,
    pub(super) headers: Vec<Header>,
    pub(super) body: Value,
}

/// A question as both CLIs' tools take it.
fn question(text: &str, choices: &[String]) -> Value {
    let options = Vec::from_iter(choices.iter().map(|it| json!({"label": it, "description": it})));
    json!({"header": "Question", "question": text, "options": options})
}

/// Random, because a resumed session may hold ids from another provider, and the CLIs merge or
/// drop items whose ids repeat.
fn unique_token() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}
