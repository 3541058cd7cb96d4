//! A tool call, as updates and permission requests describe it.

use seats_core::transcript::CallKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Block, or_default};

/// What is new about a call. Each field that is set replaces the last. The first one needs a title.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CallFields {
    pub(crate) tool_call_id: String,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) name: Option<String>,
    /// The protocol has no `Subagent` or `Hook`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<CallKind>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<Status>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<Vec<CallContent>>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub(crate) locations: Option<Vec<Location>>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) raw_input: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) raw_output: Value,
    #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Pending,
    InProgress,
    Completed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum CallContent {
    Content {
        content: Block,
    },
    Diff {
        path: String,
        /// `None` for a new file.
        old_text: Option<String>,
        new_text: String,
    },
    /// A terminal of the client's, which seats does not offer. It is never sent.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Location {
    pub(crate) path: String,
}
