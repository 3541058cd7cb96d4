//! One thing that the doctor looked at.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    Warning,
    Missing,
    Broken,
}

#[derive(Serialize)]
pub(super) struct Finding {
    check: &'static str,
    pub(super) status: Status,
    detail: String,
    advice: Vec<String>,
    #[serde(flatten)]
    facts: Map<String, Value>,
}

impl Finding {
    pub(super) fn new(check: &'static str, detail: impl Into<String>) -> Self {
        let (advice, facts) = Default::default();
        Self { check, status: Status::Ok, detail: detail.into(), advice, facts }
    }

    /// The only way to a status other than ok, so that every problem says what to do.
    pub(super) fn problem(mut self, status: Status, advice: impl Into<String>) -> Self {
        self.status = self.status.max(status);
        self.advice.push(advice.into());
        self
    }

    /// Gives scripts a part of the detail as a field.
    pub(super) fn fact(mut self, name: &str, value: impl Serialize) -> Self {
        self.facts.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Missing => "missing",
            Status::Broken => "broken",
        };
        let detail = self.detail.replace(char::is_control, " ");
        writeln!(f, "{status:9}{:13}{detail}", self.check)?;
        self.advice.iter().try_for_each(|advice| writeln!(f, "{:22}-> {advice}", ""))
    }
}
