//! One run, as the list shows it.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Deserializer, Serialize};

use crate::contract::observation::Wait;
use crate::contract::record::millis;
use crate::contract::usage::Usage;
use crate::support::rfc3339;

pub(super) const LOST: &str = "LOST";
pub(super) const SUSPENDED: &str = "SUSPENDED";

/// A run on a [list](super::RunList), at the moment of reading. It serialises as in
/// `seats ps --json`.
///
/// Its text comes from a file, so make it safe before a terminal gets it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveRun {
    /// The id that its record will have.
    pub run_id: String,
    /// The name that its host gave it.
    pub seat: String,
    /// The agent of the latest attempt.
    pub agent: String,
    /// The worker's [`State`](crate::State), such as `WORKING`, or else the run's
    /// [phase](crate::RunPhase), such as `BACKOFF`. It is `SUSPENDED` while the host is stopped by a
    /// signal, which only Linux shows, and `LOST` if the host has died.
    pub state: String,
    /// What the worker is waiting for, while one is being watched.
    #[serde(default, deserialize_with = "known_wait")]
    pub waiting_for: Option<Wait>,
    /// The name of the tool that is awaited, without its arguments.
    pub tool: Option<String>,
    /// How long that wait has been without progress. With no worker, how long the phase has lasted.
    #[serde(rename = "quiet_ms", with = "millis")]
    pub quiet_for: Duration,
    /// What is left of the window, the grace period or the pause.
    #[serde(default, rename = "time_left_ms", with = "millis::optional")]
    pub time_left: Option<Duration>,
    /// The [name](crate::FailureKind::name) of the failure for which it is stopping or waiting.
    pub reason: Option<String>,
    /// The agent's id for the conversation, once that is known.
    pub conversation_id: Option<String>,
    /// How many workers have been started so far.
    pub attempts: u32,
    /// When supervision began.
    #[serde(with = "rfc3339")]
    pub started_at: SystemTime,
    /// What all its attempts have consumed so far.
    #[serde(default)]
    pub usage: Usage,
    /// The shell command that attaches to the worker's terminal, if it has one.
    pub attach: Option<String>,
    /// The worker's folder. A remote worker's is as the task gives it.
    pub folder: Option<PathBuf>,
    /// The host's process id, as the host sees it.
    pub host_pid: u32,
    /// The shell command that carries on with the run once it is lost.
    pub resume: Option<String>,
    /// What a person should know before they run that command.
    pub resume_note: Option<String>,
    /// Whether an agent has begun the turn, so that its conversation has the prompt.
    #[serde(default)]
    pub has_begun: bool,
}

impl LiveRun {
    /// Whether its host died before the run ended. The other fields are then the last that it wrote.
    pub fn is_lost(&self) -> bool {
        self.state == LOST
    }

    /// The same run this much later, if nothing has happened.
    pub(super) fn after(mut self, time: Duration) -> Self {
        self.quiet_for = self.quiet_for.saturating_add(time);
        self.time_left = self.time_left.map(|left| left.saturating_sub(time));
        self
    }
}

/// A wait from a later release must not hide its run.
fn known_wait<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Wait>, D::Error> {
    Ok(Wait::deserialize(serde_json::Value::deserialize(from)?).ok())
}
