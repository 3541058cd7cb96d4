//! Tells the requests of the conversation from those that a CLI makes on the side.

use serde_json::{Value, json};

use super::conversation::{CLAUDE_COMPACTION, Input, elements};
use super::{ProviderRequest, Response, Wire};

const CLAUDE_STOP_CHECK: &str = r#""hook_event_name":"Stop""#;
const CLAUDE_SUGGESTION: &str = "[SUGGESTION MODE";
const CLAUDE_PROGRESS_LABEL: &str = "most recent action in 3-5 words using present tense";
/// In the system prompt of `gemini`, and of `qwen`, which began as a fork of it.
const GEMINI_COMPACTION: &str = "<state_snapshot>";
const OPENCODE_COMPACTION: &str = "You are a context summarization agent";
/// In the system prompt of `opencode`'s conversation, even one that has no tools.
const OPENCODE_ENVIRONMENT: &str = "<env>";
/// The only tool in a side question of `qwen`'s that wants JSON.
const QWEN_ANSWER_TOOL: &str = "respond_in_schema";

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

pub(super) fn of(request: &ProviderRequest) -> Purpose {
    match request.wire() {
        Wire::OpenAi => codex_purpose(request),
        Wire::Anthropic => claude_purpose(request),
        Wire::Gemini => gemini_purpose(request),
        Wire::ChatCompletions => chat_purpose(request),
    }
}

/// The answer to a [`Purpose::SideQuestion`].
pub(super) fn side_answer(request: &ProviderRequest) -> Response {
    if let Some(tool) = request.tools().into_iter().find(|tool| tool["name"] == QWEN_ANSWER_TOOL) {
        return Response::new().tool(QWEN_ANSWER_TOOL, least_value(&tool["parameters"]));
    }
    let schema = &request.body()["generationConfig"]["responseJsonSchema"];
    match request.wire() {
        Wire::OpenAi | Wire::Anthropic => Response::reply(r#"{"title": "Fake title"}"#),
        Wire::Gemini if schema.is_object() => Response::reply(least_value(schema).to_string()),
        Wire::Gemini | Wire::ChatCompletions => Response::reply("Fake title"),
    }
}

/// The plainest value that fits a schema. To `gemini`'s questions it says that the task is simple,
/// that there is no loop, that nothing needs correcting and that the user speaks next.
fn least_value(schema: &Value) -> Value {
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str().unwrap_or_default().to_ascii_lowercase().as_str() {
        "object" => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(name, field)| (name.clone(), least_value(field))).collect()
        }
        "array" => json!([]),
        "boolean" => json!(false),
        "number" => json!(0),
        "integer" => json!(1), // scores start here
        _ => json!(""),
    }
}

fn codex_purpose(request: &ProviderRequest) -> Purpose {
    const METADATA: &str = "x-codex-turn-metadata";
    let metadata =
        request.body()["client_metadata"][METADATA].as_str().or(request.header(METADATA));
    let metadata: Value = serde_json::from_str(metadata.unwrap_or_default()).unwrap_or_default();
    if request.body()["generate"] == false {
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
    let has_tools = !elements(&request.body()["tools"]).is_empty();
    let system = elements(&request.body()["system"]);
    let is_one_off =
        !system.is_empty() && system.iter().all(|part| part["cache_control"].is_null());
    // One asks how much of a subscription is left. With the other, an old claude fills the cache.
    let is_probe = request.body()["max_tokens"] == 1 || last_text == "Warmup";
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

/// `gemini` streams its conversation, and nothing else.
fn gemini_purpose(request: &ProviderRequest) -> Purpose {
    if request.wants_stream() || !request.tools().is_empty() {
        Purpose::Turn
    } else if request.system_text().contains(GEMINI_COMPACTION) {
        Purpose::Compaction
    } else {
        Purpose::SideQuestion
    }
}

/// A side question has a system prompt of its own, and none of the conversation's tools.
fn chat_purpose(request: &ProviderRequest) -> Purpose {
    let system = request.system_text();
    if request.offers_tool(QWEN_ANSWER_TOOL) {
        Purpose::SideQuestion
    } else if !request.tools().is_empty() || system.is_empty() {
        Purpose::Turn
    } else if system.contains(OPENCODE_COMPACTION) || system.contains(GEMINI_COMPACTION) {
        Purpose::Compaction
    } else if system.contains(OPENCODE_ENVIRONMENT) {
        Purpose::Turn
    } else {
        Purpose::SideQuestion
    }
}
