//! The parts of claude's lines that matter here. Large values that do not are skipped unread.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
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
    #[serde(alias = "toolUseResult")]
    pub(super) tool_use_result: Option<&'a RawValue>,
    pub(super) tool_result_meta: Option<&'a RawValue>,
    pub(super) local_command_outcome: Option<&'a RawValue>,
}

impl<'a> MessageLine<'a> {
    pub(super) fn blocks(&self) -> Vec<Block<'a>> {
        let blocks = self.message.content.and_then(|raw| serde_json::from_str(raw.get()).ok());
        blocks.unwrap_or_default()
    }

    /// The content, if it is a plain string.
    pub(super) fn plain_text(&self) -> Option<String> {
        serde_json::from_str(self.message.content?.get()).ok()
    }

    /// claude writes some messages in the model's place, such as an error or a command's output.
    pub(super) fn is_from_model(&self) -> bool {
        self.message.model.as_deref() != Some("<synthetic>")
    }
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
    pub(super) thinking: Option<String>,
    #[serde(alias = "input")]
    pub(super) content: Option<&'a RawValue>,
    pub(super) is_error: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Subtype<'a> {
    pub(super) subtype: &'a str,
}

#[derive(Deserialize)]
pub(super) struct System<'a> {
    pub(super) claude_code_version: Option<String>,
    pub(super) session_id: Option<String>,
    #[serde(borrow)]
    pub(super) status: Option<&'a RawValue>,
    pub(super) error: Option<&'a RawValue>,
    pub(super) error_status: Option<u16>,
    pub(super) retry_delay_ms: Option<f64>,
    pub(super) tasks: Option<Vec<Task>>,
    pub(super) task_id: Option<String>,
    pub(super) tool_use_id: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) task_type: Option<String>,
    pub(super) is_backgrounded: Option<bool>,
    pub(super) description: Option<String>,
    pub(super) usage: Option<&'a RawValue>,
    pub(super) summary: Option<&'a RawValue>,
    pub(super) usage_limit: Option<UsageLimit>,
    pub(super) hook_id: Option<String>,
    pub(super) hook_name: Option<String>,
    pub(super) hook_event: Option<String>,
    pub(super) stdout: Option<&'a RawValue>,
    pub(super) content: Option<&'a RawValue>,
    pub(super) prevent_continuation: Option<bool>,
    pub(super) model: Option<String>,
    pub(super) tools: Option<&'a RawValue>,
    pub(super) output: Option<&'a RawValue>,
    pub(super) outcome: Option<&'a RawValue>,
    pub(super) exit_code: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct UsageLimit {
    pub(super) resets_at: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Task {
    pub(super) task_id: String,
    /// Housekeeping or a watcher, which no turn waits for.
    pub(super) ambient: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct ControlRequest<'a> {
    pub(super) request_id: String,
    #[serde(borrow)]
    pub(super) request: Option<Question<'a>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Question<'a> {
    pub(super) subtype: String,
    pub(super) mcp_server_name: Option<String>,
    pub(super) tool_name: Option<String>,
    #[serde(borrow)]
    pub(super) input: Option<&'a RawValue>,
    pub(super) requires_user_interaction: Option<bool>,
    pub(super) tool_use_id: Option<String>,
    pub(super) description: Option<String>,
    pub(super) decision_reason: Option<String>,
    pub(super) decision_reason_type: Option<&'a RawValue>,
    pub(super) mcp_server: Option<&'a RawValue>,
    pub(super) server_name: Option<String>,
    /// An MCP message for the host's tools, or a form's text.
    pub(super) message: Option<&'a RawValue>,
    pub(super) requested_schema: Option<Value>,
    pub(super) url: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ControlResponse<'a> {
    #[serde(borrow)]
    pub(super) response: Response<'a>,
}

#[derive(Default, Deserialize)]
pub(super) struct Response<'a> {
    pub(super) request_id: String,
    pub(super) error: Option<String>,
    #[serde(borrow)]
    pub(super) response: Option<&'a RawValue>,
}

/// The reply to `mcp_set_servers`.
#[derive(Deserialize)]
pub(super) struct ServersSet {
    pub(super) errors: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Lifecycle {
    pub(super) command_uuid: String,
    pub(super) state: String,
}

#[derive(Deserialize)]
pub(super) struct TranscriptMirror<'a> {
    #[serde(borrow)]
    pub(super) entries: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct RateLimitEvent {
    pub(super) rate_limit_info: RateLimit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RateLimit {
    pub(super) status: String,
    pub(super) resets_at: Option<f64>,
    pub(super) is_using_overage: Option<bool>,
    pub(super) overage_status: Option<String>,
    pub(super) rate_limit_type: Option<String>,
    pub(super) utilization: Option<f64>,
    pub(super) unified_windows: Option<BTreeMap<String, Option<LimitUse>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LimitUse {
    /// From 0 to 1.
    pub(super) utilization: Option<f64>,
    pub(super) resets_at: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct TurnResult<'a> {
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
    #[serde(rename = "modelUsage")]
    pub(super) model_usage: Option<BTreeMap<String, ModelUsage>>,
    pub(super) total_cost_usd: Option<f64>,
    pub(super) num_turns: Option<u64>,
    pub(super) stopped_by_permission_check: Option<bool>,
    #[serde(borrow)]
    pub(super) origin: Option<&'a RawValue>,
    pub(super) structured_output: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) permission_denials: Option<Vec<Denial<'a>>>,
}

#[derive(Deserialize)]
pub(super) struct Denial<'a> {
    pub(super) tool_use_id: Option<String>,
    #[serde(borrow)]
    pub(super) tool_input: Option<&'a RawValue>,
    /// Why auto mode's review gave no verdict on it.
    pub(super) auto_mode_unchecked: Option<String>,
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
    pub(super) context_window: Option<u64>,
}
