//! What an agent asks of its client.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{CallFields, Id, or_default};

pub(crate) const REQUEST_PERMISSION: &str = "session/request_permission";
pub(crate) const ELICIT: &str = "elicitation/create";
/// Either side may withdraw a request of its own.
pub(crate) const CANCEL_REQUEST: &str = "$/cancel_request";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PermissionRequest {
    pub(crate) session_id: String,
    pub(crate) tool_call: CallFields,
    pub(crate) options: Vec<PermissionOption>,
    #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PermissionOption {
    pub(crate) option_id: String,
    #[serde(default)]
    pub(crate) name: String,
    pub(crate) kind: OptionKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OptionKind {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    RejectAlways,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PermissionResponse {
    pub(crate) outcome: Outcome,
    #[serde(default, rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum Outcome {
    Selected { option_id: String },
    Cancelled,
}

/// A form for the user to fill in, or a page to visit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Elicitation {
    pub(crate) session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool_call_id: Option<String>,
    /// `form` or `url`.
    pub(crate) mode: String,
    pub(crate) message: String,
    /// The JSON Schema of a flat object.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) requested_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) url: Option<String>,
    /// Needed with a `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) elicitation_id: Option<String>,
    #[serde(rename = "_meta", skip_serializing_if = "Value::is_null")]
    pub(crate) meta: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum ElicitationResponse {
    Accept {
        #[serde(default, deserialize_with = "or_default")]
        content: Map<String, Value>,
    },
    Decline,
    #[serde(other)]
    Cancel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CancelRequest {
    pub(crate) request_id: Id,
}
