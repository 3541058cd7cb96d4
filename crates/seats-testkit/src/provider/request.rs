//! What a CLI asked, in terms that belong to neither wire.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::Wire;
use super::http::HttpRequest;

/// How the texts begin that the CLIs write themselves, and send in the user's name.
const INJECTED: &[&str] = &[
    // codex
    "<environment_context>",
    "<turn_aborted>",
    "<request_denied>", // the reason for a denial, which seats adds to the history
    "# AGENTS.md instructions",
    "You are performing a CONTEXT CHECKPOINT COMPACTION",
    "Another language model started to solve this problem",
    // claude
    "[Request interrupted by user",
    "This session is being continued from a previous conversation",
    CLAUDE_COMPACTION,
];
const CLAUDE_COMPACTION: &str = "CRITICAL: Respond with TEXT ONLY";
const CLAUDE_STOP_CHECK: &str = r#""hook_event_name":"Stop""#;
const CLAUDE_SUGGESTION: &str = "[SUGGESTION MODE";
const CLAUDE_PROGRESS_LABEL: &str = "most recent action in 3-5 words using present tense";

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Turn,
    Compaction,
    StopCheck,
    /// A few words on what a subagent is doing, or on what the user might type next.
    Label,
    /// Any other question outside the conversation, usually for its title.
    SideQuestion,
    /// Gives a WebSocket the start of the conversation, and asks for no output.
    WarmUp,
}

/// A piece of the conversation that came from the CLI's side.
enum Input<'a> {
    UserText(&'a str),
    ToolResult(&'a Value),
}

impl ProviderRequest {
    pub(super) fn new(wire: Wire, body: Value, http: &HttpRequest) -> Self {
        let head = Arc::new(http.without_body());
        let mut request =
            Self { number: 0, purpose: Purpose::Turn, wire, body: Arc::new(body), head };
        request.purpose = match wire {
            Wire::OpenAi => codex_purpose(&request),
            Wire::Anthropic => claude_purpose(&request),
        };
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
        self.body["model"].as_str().unwrap_or_default()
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
                Input::ToolResult(output) => results.push(texts(output).join("\n")),
                Input::UserText(_) if input.users_own_words().is_some() => results.clear(),
                Input::UserText(_) => {}
            }
        }
        results
    }

    /// Whether `text` occurs anywhere in the conversation: in a message from either side, a
    /// reminder, a tool call or its result. The system prompt and tool definitions do not count.
    pub fn mentions(&self, text: &str) -> bool {
        self.messages().iter().any(|item| item["role"] != "developer" && contains(item, text))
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
        fn is_among(tools: &Value, name: &str) -> bool {
            elements(tools)
                .iter()
                .any(|tool| tool["name"] == name || is_among(&tool["tools"], name))
        }
        // For some models, codex lists the tools in the conversation.
        self.messages().iter().chain([&*self.body]).any(|item| is_among(&item["tools"], name))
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
        self.body["stream"] == true || self.is_over_websocket()
    }

    fn messages(&self) -> &[Value] {
        elements(match self.wire {
            Wire::OpenAi => &self.body["input"],
            Wire::Anthropic => &self.body["messages"],
        })
    }

    /// OpenAI lists tool results beside the messages, and Anthropic inside the user's.
    fn inputs(&self) -> Vec<Input<'_>> {
        let mut inputs = Vec::new();
        for item in self.messages() {
            if item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
                inputs.push(Input::ToolResult(&item["output"]));
            } else if item["role"] == "user" {
                inputs.extend(item["content"].as_str().map(Input::UserText));
                let mut parts = elements(&item["content"]).iter().peekable();
                while let Some(part) = parts.next() {
                    if part["type"] == "tool_result" {
                        inputs.push(Input::ToolResult(&part["content"]));
                    } else if let Some(text) = part["text"].as_str() {
                        // claude adds a newline to a text when it puts another straight after.
                        let joined = parts.peek().is_some_and(|next| next["type"] == "text");
                        let unjoined = text.strip_suffix('\n').filter(|_| joined);
                        inputs.push(Input::UserText(unjoined.unwrap_or(text)));
                    }
                }
            }
        }
        inputs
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

impl<'a> Input<'a> {
    fn users_own_words(&self) -> Option<&'a str> {
        let Self::UserText(mut text) = *self else { return None };
        while let Some(reminder) = text.trim_start().strip_prefix("<system-reminder>") {
            text = reminder.split_once("</system-reminder>")?.1.trim_start();
        }
        let injected = INJECTED.iter().any(|opening| text.starts_with(opening));
        (!injected && !text.is_empty()).then_some(text)
    }
}

fn codex_purpose(request: &ProviderRequest) -> Purpose {
    const METADATA: &str = "x-codex-turn-metadata";
    let metadata = request.body["client_metadata"][METADATA].as_str().or(request.header(METADATA));
    let metadata: Value = serde_json::from_str(metadata.unwrap_or_default()).unwrap_or_default();
    if request.body["generate"] == false {
        Purpose::WarmUp
    } else if metadata["thread_source"] == "thread_title" {
        Purpose::SideQuestion
    } else if metadata["request_kind"] == "compaction" {
        Purpose::Compaction
    } else {
        Purpose::Turn
    }
}

/// `claude` does not say what a request is for, so this goes by its wording and shape.
fn claude_purpose(request: &ProviderRequest) -> Purpose {
    let last_text = match request.inputs().pop() {
        Some(Input::UserText(text)) => text,
        _ => "",
    };
    // A conversation may have its tools turned off, but its system prompt is still cached.
    let has_tools = !elements(&request.body["tools"]).is_empty();
    let system = elements(&request.body["system"]);
    let is_one_off =
        !system.is_empty() && system.iter().all(|part| part["cache_control"].is_null());
    // One asks how much of a subscription is left. With the other, an old claude fills the cache.
    let is_probe = request.body["max_tokens"] == 1 || last_text == "Warmup";
    if last_text.starts_with(CLAUDE_COMPACTION) {
        Purpose::Compaction
    } else if last_text.contains(CLAUDE_PROGRESS_LABEL) || last_text.starts_with(CLAUDE_SUGGESTION)
    {
        Purpose::Label
    } else if !has_tools && last_text.contains(CLAUDE_STOP_CHECK) {
        Purpose::StopCheck
    } else if is_one_off && !has_tools || is_probe {
        Purpose::SideQuestion
    } else {
        Purpose::Turn
    }
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// On both wires, content is a string or a list of parts.
fn texts(content: &Value) -> Vec<&str> {
    let parts = elements(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

fn contains(value: &Value, needle: &str) -> bool {
    const FRAMING: &[&str] = &["type", "role", "id", "call_id", "tool_use_id"];
    match value {
        Value::String(text) => text.contains(needle),
        Value::Array(values) => values.iter().any(|value| contains(value, needle)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| !FRAMING.contains(&key.as_str()) && contains(value, needle)),
        _ => false,
    }
}
