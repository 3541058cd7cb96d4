//! The lines of an actions block, read strictly.

use std::collections::HashSet;
use std::error::Error;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::outcome::{DETAIL_CHARS, Refusal};
use super::{MOST_BYTES, MOST_REQUESTS, block};
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::supervise::{Run, RunSet};
use crate::support::text::one_line;

/// Why a request is invalid or failed. The error's text is reported, and is also journalled if the
/// action failed.
pub type ActionError = Box<dyn Error + Send + Sync>;

/// The [`ActionError`] of an action that was cut short, and may have taken effect. Its request is
/// [unknown](super::StepStatus::Unknown), and not failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CutShort(String);

impl CutShort {
    /// `how` becomes the request's detail.
    pub fn new(how: impl Into<String>) -> Self {
        Self(how.into())
    }
}

/// One thing that an agent asks for. Everything but its batch id and number is the agent's own
/// text.
#[derive(Debug, Clone)]
pub struct ActionRequest {
    batch_id: String,
    number: usize,
    pub(super) line: usize,
    action: String,
    json: String,
    /// `json` as it is journalled and shown.
    pub(super) concealed: String,
    fields: Value,
    pub(super) runs: RunSet,
    /// Locked while a worker of this batch has processes.
    pub(super) lease: Option<PathBuf>,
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

    /// Supervises a run that carries out this request.
    ///
    /// If the action is dropped, as at its time limit, the run is cancelled, and the executor waits
    /// for its processes to end before it reports the request. So does the next executor after a
    /// crash, unless the run's task has a [lease](crate::Task::with_lease) of its own. Only one of
    /// a request's runs can have the executor's lease at a time.
    pub async fn supervise(&self, mut run: Run<'static>) -> Record {
        if let Some(lease) = self.lease.clone().filter(|_| run.task.lease().is_none()) {
            run.task = run.task.with_lease(lease);
        }
        self.runs.supervise(run).await
    }
}

/// The requests in a reply. There are none if it has no block.
pub(super) fn read(
    batch_id: &str,
    reply: &str,
    secrets: &Secrets,
) -> Result<Vec<ActionRequest>, Refusal> {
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
        Ok(ActionRequest {
            batch_id: batch_id.to_owned(),
            number,
            line,
            action,
            concealed: secrets.conceal(&json),
            json,
            fields,
            runs: RunSet::default(),
            lease: None,
        })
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
