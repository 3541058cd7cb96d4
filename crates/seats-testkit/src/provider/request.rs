//! What a CLI asked, in terms that belong to no wire.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Wire;
use super::conversation::{self, Input};
use super::http::{HttpRequest, STREAM};
use super::purpose::{self, Purpose};

/// A request for the model's next response. Cheap to clone.
#[derive(Clone)]
pub struct ProviderRequest {
    pub(super) number: usize,
    pub(super) purpose: Purpose,
    wire: Wire,
    body: Arc<Value>,
    /// Of the upgrade, on a WebSocket.
    head: Arc<HttpRequest>,
}

impl ProviderRequest {
    pub(super) fn new(wire: Wire, body: Value, http: &HttpRequest) -> Self {
        let head = Arc::new(http.without_body());
        let mut request =
            Self { number: 0, purpose: Purpose::Turn, wire, body: Arc::new(body), head };
        request.purpose = purpose::of(&request);
        request
    }

    /// How many requests reached the script before this one.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The API that was called.
    pub fn wire(&self) -> Wire {
        self.wire
    }

    /// The model that was asked for.
    pub fn model(&self) -> &str {
        let in_path = self.head.gemini_call().map(|(model, _)| model);
        in_path.or(self.body["model"].as_str()).unwrap_or_default()
    }

    /// The reasoning effort that was asked for, in the API's own word, such as `low`. Gemini's
    /// are in capitals.
    pub fn effort(&self) -> Option<&str> {
        let pointer = match self.wire {
            Wire::OpenAi => "/reasoning/effort",
            Wire::Anthropic => "/output_config/effort",
            Wire::Gemini => "/generationConfig/thinkingConfig/thinkingLevel",
            Wire::ChatCompletions => "/reasoning_effort",
        };
        // For some models, codex changes it with an item of the input.
        let changes = self.body["input"].as_array().into_iter().flatten().rev();
        changes.chain([&*self.body]).find_map(|holder| holder.pointer(pointer)?.as_str())
    }

    /// The system prompt and any developer messages, joined by newlines.
    pub fn system_text(&self) -> String {
        conversation::system_texts(self.wire, &self.body).join("\n")
    }

    /// The media type of each image in the user's messages, oldest first.
    pub fn image_types(&self) -> Vec<&str> {
        let media_type = |input| if let Input::Image(kind) = input { Some(kind) } else { None };
        self.inputs().into_iter().filter_map(media_type).collect()
    }

    /// The last of the [`user_texts`](Self::user_texts), or `""` if there are none.
    pub fn prompt(&self) -> &str {
        self.user_texts().pop().unwrap_or_default()
    }

    /// What the user has said, oldest first, without the reminders and context that a CLI adds.
    pub fn user_texts(&self) -> Vec<&str> {
        self.inputs().iter().filter_map(Input::users_own_words).collect()
    }

    /// The output of each tool call since the [`prompt`](Self::prompt), oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let mut results = Vec::new();
        for input in self.inputs() {
            match input {
                Input::ToolResult(output) => results.push(conversation::texts(output).join("\n")),
                Input::UserText(_) if input.users_own_words().is_some() => results.clear(),
                Input::UserText(_) | Input::Image(_) => {}
            }
        }
        results
    }

    /// Whether `text` occurs anywhere in the conversation: in a message from either side, a
    /// reminder, a tool call or its result. The system prompt and tool definitions do not count.
    pub fn mentions(&self, text: &str) -> bool {
        let messages = conversation::messages(self.wire, &self.body);
        messages
            .iter()
            .any(|item| !conversation::is_system(self.wire, item) && contains(item, text))
    }

    /// The session to [`poll`](crate::Response::poll), if the last tool result says that `codex`
    /// left its command running.
    pub fn running_session(&self) -> Option<u64> {
        let result = self.tool_results().pop()?;
        // A script prints the result of its call as JSON.
        let printed = result.lines().last().filter(|_| result.starts_with("Script completed"));
        if let Some(printed) = printed {
            return serde_json::from_str::<Value>(printed).ok()?["session_id"].as_u64();
        }
        let mut status = result.lines().take_while(|line| *line != "Output:");
        status.find_map(|line| line.strip_prefix("Process running with session ID ")?.parse().ok())
    }

    /// Whether the model is offered a tool of this name, in any namespace.
    pub fn offers_tool(&self, name: &str) -> bool {
        self.tools().iter().any(|tool| tool["name"] == name)
    }

    /// Whether the CLI wants a summary to replace the conversation with.
    pub fn is_compaction(&self) -> bool {
        self.purpose == Purpose::Compaction
    }

    /// Whether `claude` asks if it may stop, for a goal or for a Stop hook that is a prompt. It
    /// expects JSON such as `{"ok": false, "reason": "two tests fail"}`.
    pub fn is_stop_check(&self) -> bool {
        self.purpose == Purpose::StopCheck
    }

    /// The value of an HTTP header, such as `authorization`. On a WebSocket it is the upgrade's.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    /// Whether the request came over a WebSocket.
    pub fn is_over_websocket(&self) -> bool {
        self.head.is_websocket_upgrade()
    }

    /// The request as it was sent. If it continues an earlier response on a WebSocket, its `input`
    /// is filled in to hold the whole conversation.
    pub fn body(&self) -> &Value {
        &self.body
    }

    pub(super) fn wants_stream(&self) -> bool {
        self.body["stream"] == true
            || matches!(self.head.gemini_call(), Some((_, STREAM)))
            || self.is_over_websocket()
    }

    pub(super) fn inputs(&self) -> Vec<Input<'_>> {
        conversation::inputs(self.wire, &self.body)
    }

    pub(super) fn tools(&self) -> Vec<&Value> {
        conversation::tools(self.wire, &self.body)
    }
}

/// Leaves out the body, which starts with tens of kilobytes of instructions.
impl fmt::Debug for ProviderRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderRequest")
            .field("number", &self.number)
            .field("wire", &self.wire)
            .field("purpose", &self.purpose)
            .field("model", &self.model())
            .field("prompt", &self.prompt())
            .field("tool_results", &self.tool_results())
            .finish_non_exhaustive()
    }
}

fn contains(value: &Value, needle: &str) -> bool {
    const FRAMING: &[&str] = &["type", "role", "id", "call_id", "tool_use_id", "tool_call_id"];
    match value {
        Value::String(text) => text.contains(needle),
        Value::Array(values) => values.iter().any(|value| contains(value, needle)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| !FRAMING.contains(&key.as_str()) && contains(value, needle)),
        _ => false,
    }
}
