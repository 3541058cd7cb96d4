//! The parts of claude's lines that matter here. Large values that do not are skipped unread.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub(super) struct Tag {
    #[serde(rename = "type")]
    pub(super) kind: String,
}

/// Most lines are deltas, and this reads one whole in a single pass.
#[derive(Deserialize)]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) parent_tool_use_id: Option<&'a str>,
    #[serde(borrow)]
    pub(super) event: Option<StreamEvent<'a>>,
    pub(super) abandoned_blocks: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct StreamEvent<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    pub(super) delta: Option<Delta>,
    pub(super) message: Option<&'a RawValue>,
    pub(super) usage: Option<Tokens>,
}

#[derive(Deserialize)]
pub(super) struct Delta {
    pub(super) text: Option<String>,
    pub(super) thinking: Option<String>,
    pub(super) partial_json: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Tokens {
    pub(super) input_tokens: Option<u64>,
    pub(super) cache_read_input_tokens: Option<u64>,
    pub(super) cache_creation_input_tokens: Option<u64>,
    pub(super) output_tokens: Option<u64>,
}

/// An `assistant` or a `user` line.
#[derive(Deserialize)]
pub(super) struct MessageLine<'a> {
    #[serde(borrow)]
    pub(super) message: Message<'a>,
    pub(super) parent_tool_use_id: Option<String>,
    pub(super) error: Option<String>,
    #[serde(default)]
    pub(super) refusal_retry: bool,
}

#[derive(Deserialize)]
pub(super) struct Message<'a> {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) usage: Option<Tokens>,
    /// A list of [`Block`]s, or a plain string.
    #[serde(borrow)]
    pub(super) content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub(super) kind: &'a str,
    #[serde(alias = "tool_use_id")]
    pub(super) id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) text: Option<String>,
    #[serde(alias = "input")]
    pub(super) content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct System<'a> {
    pub(super) subtype: &'a str,
    pub(super) session_id: Option<String>,
    pub(super) status: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
    pub(super) error_status: Option<u16>,
    pub(super) retry_delay_ms: Option<f64>,
    pub(super) tasks: Option<Vec<Task>>,
    pub(super) task_id: Option<String>,
    pub(super) tool_use_id: Option<String>,
    pub(super) tool_name: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Task {
    pub(super) task_id: String,
}

#[derive(Deserialize)]
pub(super) struct ControlRequest<'a> {
    pub(super) request_id: String,
    #[serde(borrow)]
    pub(super) request: Option<Question<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Question<'a> {
    pub(super) subtype: String,
    pub(super) tool_name: Option<String>,
    #[serde(borrow)]
    pub(super) input: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub(super) struct ToolInput {
    pub(super) command: Option<String>,
    #[serde(alias = "notebook_path")]
    pub(super) file_path: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Lifecycle {
    pub(super) command_uuid: String,
    pub(super) state: String,
}

#[derive(Deserialize)]
pub(super) struct RateLimitEvent {
    pub(super) rate_limit_info: RateLimit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RateLimit {
    pub(super) status: String,
    pub(super) resets_at: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct TurnResult {
    pub(super) is_error: bool,
    pub(super) subtype: Option<String>,
    pub(super) result: Option<String>,
    pub(super) errors: Option<Vec<String>>,
    pub(super) terminal_reason: Option<String>,
    pub(super) stop_reason: Option<String>,
    pub(super) api_error: Option<String>,
    pub(super) api_error_status: Option<u16>,
    pub(super) queued_turn_count: Option<u64>,
    pub(super) model_usage_since_last_result: Option<BTreeMap<String, ModelUsage>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelUsage {
    pub(super) input_tokens: u64,
    pub(super) cache_read_input_tokens: u64,
    pub(super) cache_creation_input_tokens: u64,
    pub(super) output_tokens: u64,
    #[serde(rename = "costUSD")]
    pub(super) cost_usd: f64,
}
