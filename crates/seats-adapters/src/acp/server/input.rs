//! Cuts the client's bytes into messages, in bounded memory.

#[cfg(test)]
mod fuzz;

use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::acp::wire::{Id, MOST_VALUES, Malformed, Message, RpcError, ends_if_too_intricate};
use crate::process::{Line, Splitter};

/// It has room for the largest image, in base64.
const LONGEST_LINE_MIB: usize = 32;

pub(super) struct Input(Splitter);

impl Input {
    pub(super) fn new() -> Self {
        Self(Splitter::new(LONGEST_LINE_MIB << 20))
    }

    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<Result<Message, Malformed>> {
        let mut messages = Vec::new();
        self.0.push(bytes, |line| match line {
            Line::Whole(line) => match ends_if_too_intricate(line) {
                Some((head, tail)) => messages.extend(too_long(head, tail)),
                None => messages.push(Message::parse(line)),
            },
            Line::Long { head, tail } => messages.extend(too_long(head, tail)),
        });
        messages
    }
}

pub(super) fn parameters<T: DeserializeOwned>(params: Value) -> Result<T, RpcError> {
    serde_json::from_value(params).map_err(|error| invalid(format_args!("bad `params`: {error}")))
}

pub(super) fn invalid(problem: impl fmt::Display) -> RpcError {
    RpcError::new(RpcError::INVALID_PARAMS, seats_core::abridged(&problem.to_string()))
}

/// Whichever side waits for the line's id gets the error.
fn too_long(head: &str, tail: &str) -> Vec<Result<Message, Malformed>> {
    let problem = format!(
        "the message is longer than {LONGEST_LINE_MIB} MiB, or has over {MOST_VALUES} values"
    );
    let error = RpcError::new(RpcError::INVALID_REQUEST, problem);
    let mut envelope = Envelope::default();
    // It ends in an error where the head does.
    serde_json::Deserializer::from_str(head).deserialize_map(&mut envelope).ok();
    match envelope.id.or_else(|| trailing_id(tail)) {
        id @ Some(_) if envelope.is_response => {
            vec![Ok(Message::error(id, error.clone())), Err(Malformed { id: None, error })]
        }
        id => vec![Err(Malformed { id, error })],
    }
}

/// Only a key of the message itself is followed by exactly one closing brace.
fn trailing_id(tail: &str) -> Option<Id> {
    let last_keys = format!("{{{}", &tail[tail.rfind("\"id\"")?..]);
    Id::deserialize(&serde_json::from_str::<Value>(&last_keys).ok()?["id"]).ok()
}

/// What the start of a message says of it.
#[derive(Default)]
struct Envelope {
    id: Option<Id>,
    is_response: bool,
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            self.is_response |= key == "result" || key == "error";
            if key == "id" {
                self.id = fields.next_value()?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[test]
fn a_long_line_is_known_by_its_own_id_and_no_other() {
    let id = |head, tail| too_long(head, tail).pop().unwrap().unwrap_err().id;
    assert_eq!(id(r#"{"id":7,"method":"m","params":{"id":1,"a":"x"#, ""), Some(Id::Number(7)));
    assert_eq!(id(r#"{"params":{"id":1,"a":"x"#, r#"x"},"id":"z"}"#), Some(Id::Text("z".into())));
    assert_eq!(id(r#"{"params":{"id":1,"a":"x"#, r#"x","id":2}}"#), None);
    assert_eq!(id(r#"{"id":7,"result":"x"#, ""), None);
}
