//! What a client asks of an agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Block, or_default};

pub(crate) const INITIALIZE: &str = "initialize";
pub(crate) const NEW: &str = "session/new";
/// Replays the conversation as updates, before its response.
pub(crate) const LOAD: &str = "session/load";
pub(crate) const RESUME: &str = "session/resume";
/// Not yet stable.
pub(crate) const FORK: &str = "session/fork";
pub(crate) const CLOSE: &str = "session/close";
pub(crate) const SET_MODE: &str = "session/set_mode";
pub(crate) const SET_CONFIG_OPTION: &str = "session/set_config_option";
pub(crate) const PROMPT: &str = "session/prompt";
pub(crate) const CANCEL: &str = "session/cancel";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub(crate) protocol_version: u16,
    #[serde(default)]
    pub(crate) client_capabilities: Capabilities,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) client_info: Implementation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialized {
    pub(crate) protocol_version: u16,
    #[serde(default)]
    pub(crate) agent_capabilities: Capabilities,
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) agent_info: Implementation,
}

/// A tree in which `true` or an object offers something.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Capabilities(pub(crate) Value);

impl Capabilities {
    /// `path` is a JSON pointer, such as `/promptCapabilities/image`.
    pub(crate) fn offers(&self, path: &str) -> bool {
        matches!(self.0.pointer(path), Some(Value::Bool(true) | Value::Object(_)))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Implementation {
    pub(crate) name: String,
    pub(crate) version: String,
}

impl Implementation {
    pub(crate) fn seats() -> Self {
        Self { name: "seats".to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() }
    }
}

/// The parameters of [`NEW`], [`LOAD`], [`RESUME`] and [`FORK`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OpenSession {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_id: Option<String>,
    /// An absolute path.
    pub(crate) cwd: String,
    #[serde(default)]
    pub(crate) mcp_servers: Vec<McpServer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) system_prompt: Option<SystemPrompt>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "an MCP server with a `name`, and a `command` or a `type` and `url`")]
pub(crate) enum McpServer {
    Remote {
        /// `http` or `sse`.
        #[serde(rename = "type")]
        transport: String,
        name: String,
        url: String,
        #[serde(default)]
        headers: Vec<NamedValue>,
    },
    Stdio {
        name: String,
        command: String,
        #[serde(default)]
        args: Vec<String>,
        #[serde(default)]
        env: Vec<NamedValue>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct NamedValue {
    pub(crate) name: String,
    pub(crate) value: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SystemPrompt {
    /// `append` or `override`.
    pub(crate) mode: String,
    pub(crate) content: Vec<Block>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SessionOpened {
    /// Only for a new conversation or a fork.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_id: Option<String>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(crate) config_options: Vec<ConfigOption>,
    /// Where agents named their model before there were config options.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) models: Value,
    #[serde(rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

/// A setting that the client may change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ConfigOption {
    pub(crate) id: String,
    /// Such as `mode`, `model` or `thought_level`.
    pub(crate) category: Option<String>,
    pub(crate) current_value: Value,
    /// Its values, or groups of them.
    pub(crate) options: Vec<Value>,
}

/// The parameters of [`CANCEL`] and [`CLOSE`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct InSession {
    pub(crate) session_id: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prompt {
    pub(crate) session_id: String,
    pub(crate) prompt: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnEnded {
    pub(crate) stop_reason: StopReason,
    /// Not yet stable, so seats reads it and does not send it.
    #[serde(default, deserialize_with = "or_default", skip_serializing)]
    pub(crate) usage: Option<Tokens>,
    #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StopReason {
    EndTurn,
    MaxTokens,
    MaxTurnRequests,
    Refusal,
    Cancelled,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tokens {
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    pub(crate) total_tokens: Option<u64>,
    pub(crate) thought_tokens: Option<u64>,
    pub(crate) cached_read_tokens: Option<u64>,
    pub(crate) cached_write_tokens: Option<u64>,
}
