//! JSON-RPC 2.0, with one message on each line.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::or_default;
use crate::json::replace_lone_surrogates;

/// A parsed value takes up to a hundred times its bytes.
pub(crate) const MOST_VALUES: usize = 200_000;

/// Each side numbers its own requests, so an id is unique only in one direction.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Id {
    Number(i64),
    Text(String),
}

/// It displays as its line, without the newline.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Message {
    Request {
        id: Id,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// The id is `None` in an error about a request that could not be read.
    Response {
        id: Option<Id>,
        outcome: Result<Value, RpcError>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RpcError {
    #[serde(deserialize_with = "or_default")]
    pub(crate) code: i64,
    #[serde(deserialize_with = "or_default")]
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) data: Value,
}

/// A line that is no message, with the id that an error about it should carry.
#[derive(Debug, PartialEq)]
pub(crate) struct Malformed {
    pub(crate) id: Option<Id>,
    pub(crate) error: RpcError,
}

impl RpcError {
    pub(crate) const PARSE: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const UNKNOWN_METHOD: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL: i64 = -32603;
    pub(crate) const CANCELLED: i64 = -32800;
    pub(crate) const SIGN_IN: i64 = -32000;
    pub(crate) const NOT_FOUND: i64 = -32002;

    pub(crate) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }

    pub(crate) fn unknown_method(method: &str) -> Self {
        Self::new(Self::UNKNOWN_METHOD, format!("seats does not serve `{method:.80}`"))
    }
}

impl Message {
    pub(crate) fn request(id: Id, method: &str, params: impl Serialize) -> Self {
        Self::Request { id, method: method.to_owned(), params: to_json(params) }
    }

    pub(crate) fn notification(method: &str, params: impl Serialize) -> Self {
        Self::Notification { method: method.to_owned(), params: to_json(params) }
    }

    pub(crate) fn result(id: Id, result: impl Serialize) -> Self {
        Self::Response { id: Some(id), outcome: Ok(to_json(result)) }
    }

    pub(crate) fn error(id: Option<Id>, error: RpcError) -> Self {
        Self::Response { id, outcome: Err(error) }
    }

    pub(crate) fn parse(line: &str) -> Result<Self, Malformed> {
        let json = serde_json::from_str(&replace_lone_surrogates(line)).map_err(|error| {
            let error = RpcError::new(RpcError::PARSE, format!("the line is not JSON: {error}"));
            Malformed { id: None, error }
        })?;
        let invalid = |id, problem| {
            Err(Malformed { id, error: RpcError::new(RpcError::INVALID_REQUEST, problem) })
        };
        let Value::Object(mut fields) = json else {
            return invalid(None, "a message must be one JSON object; batches are not supported");
        };
        let Ok(id) = serde_json::from_value(take(&mut fields, "id")) else {
            return invalid(None, "`id` must be an integer or a string");
        };
        let (params, error) = (take(&mut fields, "params"), take(&mut fields, "error"));
        match (take(&mut fields, "method"), id, fields.remove("result")) {
            (Value::String(method), Some(id), _) => Ok(Self::Request { id, method, params }),
            (Value::String(method), None, _) => Ok(Self::Notification { method, params }),
            (Value::Null, id, _) if !error.is_null() => {
                let unread = |_| RpcError::new(RpcError::INTERNAL, error.to_string());
                Ok(Self::error(id, RpcError::deserialize(&error).unwrap_or_else(unread)))
            }
            (Value::Null, id @ Some(_), Some(result)) => {
                Ok(Self::Response { id, outcome: Ok(result) })
            }
            (_, id, _) => invalid(id, "a message needs a `method`, a `result` or an `error`"),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The id comes first, so that a reader can find it in a line that is too long for it.
        f.write_str(r#"{"jsonrpc":"2.0","#)?;
        match self {
            Self::Request { id, method, params } => {
                write!(f, r#""id":{},"method":{},"params":{params}"#, json!(id), json!(method))
            }
            Self::Notification { method, params } => {
                write!(f, r#""method":{},"params":{params}"#, json!(method))
            }
            Self::Response { id, outcome: Ok(result) } => {
                write!(f, r#""id":{},"result":{result}"#, json!(id))
            }
            Self::Response { id, outcome: Err(error) } => {
                write!(f, r#""id":{},"error":{}"#, json!(id), json!(error))
            }
        }?;
        f.write_str("}")
    }
}

/// The two ends of a line that has more than [`MOST_VALUES`], and so should not be parsed.
pub(crate) fn ends_if_too_intricate(line: &str) -> Option<(&str, &str)> {
    const END_BYTES: usize = 4096;
    let (mut is_in_string, mut is_escaped) = (false, false);
    let mut begins_a_value = |byte: &u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_in_string && b"{[,".contains(byte)
    };
    if line.len() <= MOST_VALUES {
        return None;
    }
    line.bytes().filter(|byte| begins_a_value(byte)).nth(MOST_VALUES)?;
    let head = (0..=END_BYTES).rev().find_map(|end| line.get(..end))?;
    Some((head, (line.len() - END_BYTES..line.len()).find_map(|start| line.get(start..))?))
}

/// The wire types hold only strings, numbers and JSON, which always serialise.
fn to_json(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn take(fields: &mut Map<String, Value>, key: &str) -> Value {
    fields.remove(key).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_read_as_it_was_written() {
        let messages = [
            Message::request(Id::Number(0), "a\"b", json!({"text": "two\nlines"})),
            Message::notification("note", json!({})),
            Message::result(Id::Text("x".into()), Value::Null),
            Message::error(None, RpcError::new(429, "slow down")),
        ];
        for message in messages {
            assert!(!message.to_string().contains('\n'));
            assert_eq!(Message::parse(&message.to_string()), Ok(message));
        }
    }

    #[test]
    fn only_values_outside_strings_make_a_line_too_intricate() {
        let many = "{},".repeat(MOST_VALUES);
        assert!(ends_if_too_intricate(&format!(r#"["\\",{many}0]"#)).is_some());
        assert!(ends_if_too_intricate(&format!(r#"["\"{many}"]"#)).is_none());
    }

    #[test]
    fn a_malformed_line_keeps_its_id_where_it_has_one() {
        let read = |line| Message::parse(line).map_err(|bad| (bad.id, bad.error.code)).unwrap_err();
        assert_eq!(read("{"), (None, RpcError::PARSE));
        assert_eq!(read("[]"), (None, RpcError::INVALID_REQUEST));
        assert_eq!(read(r#"{"id":{},"method":"a"}"#), (None, RpcError::INVALID_REQUEST));
        assert_eq!(
            read(r#"{"id":7,"method":3}"#),
            (Some(Id::Number(7)), RpcError::INVALID_REQUEST)
        );
    }
}
