//! The stored format: one JSON object for each run.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::host::Host;
use super::live_run::LiveRun;
use crate::contract::diagnosis::Diagnosis;
use crate::support::rfc3339;

/// A reader skips any other. A new field needs no new version.
const VERSION: u32 = 1;

/// Times that differ by less are the same, read from two clocks.
const JITTER: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    v: u32,
    /// The run's durations are as of this time, so their passing needs no write.
    #[serde(with = "rfc3339")]
    written_at: SystemTime,
    pub(super) host: Option<Host>,
    pub(super) run: LiveRun,
    #[serde(default)]
    pub(super) answer: Answer,
}

/// The answer to the latest request for a diagnosis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Answer {
    /// Tells a new answer from the one before.
    pub(super) number: u64,
    pub(super) diagnosis: Option<Diagnosis>,
}

impl Entry {
    pub(super) fn new(host: Option<Host>, run: LiveRun, answer: Answer) -> Self {
        Self { v: VERSION, written_at: SystemTime::now(), host, run, answer }
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|entry: &Self| entry.v == VERSION)
    }

    pub(super) fn age_at(&self, now: SystemTime) -> Duration {
        now.duration_since(self.written_at).unwrap_or_default()
    }

    pub(super) fn run_at(&self, now: SystemTime) -> LiveRun {
        self.run.clone().after(self.age_at(now))
    }

    /// Whether a reader of this entry can work out all that a later one says.
    pub(super) fn implies(&self, later: &Self) -> bool {
        let (expected, &LiveRun { quiet_for, time_left, .. }) =
            (self.run_at(later.written_at), &later.run);
        let is_near = |a: Duration, b: Duration| a.abs_diff(b) < JITTER;
        let ends_alike = match (expected.time_left, time_left) {
            (Some(a), Some(b)) => is_near(a, b),
            (a, b) => a == b,
        };
        ends_alike
            && is_near(expected.quiet_for, quiet_for)
            && self.answer.number == later.answer.number
            && LiveRun { quiet_for, time_left, ..expected } == later.run
    }
}
