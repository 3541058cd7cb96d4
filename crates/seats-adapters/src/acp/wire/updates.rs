//! What an agent reports while it works.

use seats_core::transcript::StepStatus;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Block, CallFields, ConfigOption, or_default};

pub(crate) const UPDATE: &str = "session/update";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SessionUpdate {
    pub(crate) session_id: String,
    pub(crate) update: Update,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[allow(clippy::enum_variant_names, reason = "the names are the protocol's")]
pub(crate) enum Update {
    UserMessageChunk(Chunk),
    AgentMessageChunk(Chunk),
    AgentThoughtChunk(Chunk),
    ToolCall(CallFields),
    ToolCallUpdate(CallFields),
    Plan {
        entries: Vec<PlanEntry>,
    },
    UsageUpdate {
        /// How many tokens the context holds, which is not what was spent.
        used: u64,
        size: u64,
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
        cost: Option<Cost>,
        #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
        meta: Value,
    },
    /// Only for a client that offers `session.notices`.
    Notice {
        /// `info`, `warning` or `error`.
        severity: String,
        title: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        description: Option<String>,
    },
    /// Only for a client that offers `session.compaction`.
    CompactionUpdate {
        compaction_id: String,
        /// `in_progress`, `completed`, `failed` or `cancelled`.
        status: String,
    },
    /// Every field is optional, so agents use it to carry `_meta`.
    SessionInfoUpdate {
        #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
        meta: Value,
    },
    CurrentModeUpdate {
        current_mode_id: String,
    },
    ConfigOptionUpdate {
        #[serde(default, deserialize_with = "or_default")]
        config_options: Vec<ConfigOption>,
    },
    /// Any other, such as the list of slash commands. It is never sent.
    #[serde(other)]
    Other,
}

/// A piece of a message or of reasoning.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Chunk {
    pub(crate) content: Block,
    /// A new id begins a new message.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) message_id: Option<String>,
    #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlanEntry {
    pub(crate) content: String,
    /// `high`, `medium` or `low`.
    #[serde(default)]
    pub(crate) priority: String,
    pub(crate) status: StepStatus,
}

/// The whole conversation's cost so far.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub(crate) amount: f64,
    pub(crate) currency: String,
}
