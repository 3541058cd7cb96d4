//! The lines of an actions block, read strictly.

use std::collections::HashSet;
use std::error::Error;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::outcome::{DETAIL_CHARS, Refusal};
use super::{MOST_BYTES, MOST_REQUESTS, block};
use crate::support::text::one_line;

/// Why a request is invalid or failed. The error's text is reported, and is also journalled if the
/// action failed.
pub type ActionError = Box<dyn Error + Send + Sync>;

/// One thing that an agent asks for. Everything but its batch id and number is the agent's own
/// text.
#[derive(Debug, Clone)]
pub struct ActionRequest {
    batch_id: String,
    number: usize,
    pub(super) line: usize,
    action: String,
    json: String,
    fields: Value,
}

impl ActionRequest {
    /// The id of its batch.
    pub fn batch_id(&self) -> &str {
        &self.batch_id
    }

    /// Its place in the batch, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The action's name.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// The JSON object as the agent wrote it, on one line and with no key repeated.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Every field but `action`, as a type of the action's own.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T, ActionError> {
        Ok(T::deserialize(&self.fields)?)
    }
}

/// The requests in a reply. There are none if it has no block.
pub(super) fn read(batch_id: &str, reply: &str) -> Result<Vec<ActionRequest>, Refusal> {
    let block::Body { mut lines, bytes } = block::find(reply)?.unwrap_or_default();
    if bytes > MOST_BYTES {
        return Err(Refusal::TooLarge { bytes });
    }
    lines.retain(|(_, text)| !text.trim().is_empty());
    if lines.len() > MOST_REQUESTS {
        return Err(Refusal::TooMany { requests: lines.len() });
    }
    let request = |(number, (line, text)): (usize, block::Line<'_>)| {
        let (action, fields) = parse(text.trim()).map_err(|problem| Refusal::BadLine {
            line,
            problem: one_line(&problem, DETAIL_CHARS),
        })?;
        // In valid JSON a carriage return is only spacing, but some readers end a line at it.
        let json = text.trim().replace('\r', " ");
        Ok(ActionRequest { batch_id: batch_id.to_owned(), number, line, action, json, fields })
    };
    (1..).zip(lines).map(request).collect()
}

fn parse(json: &str) -> Result<(String, Value), String> {
    let parsed = serde_json::from_str(json).and_then(|UniqueKeys| serde_json::from_str(json));
    let parsed = parsed.map_err(|error| error.to_string().replace("at line 1 column", "at column"));
    let Value::Object(mut fields) = parsed? else {
        return Err("a request must be a JSON object".to_owned());
    };
    match fields.remove("action") {
        Some(Value::String(action)) => Ok((action, Value::Object(fields))),
        _ => Err("a request needs an `action`, as a string".to_owned()),
    }
}

/// Any JSON in which no object repeats a key. Parsers differ on which copy counts, so an action
/// could otherwise be checked with one value and carried out with the other.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64),
        visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::<String>::new();
        while let Some((key, Self)) = entries.next_entry()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format_args!("the key `{key}` is repeated")));
            }
        }
        Ok(self)
    }
}
