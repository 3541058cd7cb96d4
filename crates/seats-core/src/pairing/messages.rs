//! What an observer may ask, and what it is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contract::failure::FailureKind;
use crate::contract::state::State;
use crate::support::journal::JournalError;
use crate::support::window::Window;
use crate::transcript::CallSummary;

const WATCH_TIMEOUT: Window = Window::from_secs(2 * 60);
const LONGEST_WATCH: Duration = Duration::from_secs(10 * 60);

const GUIDANCE_CHARS: usize = 8000;
const REASON_CHARS: usize = 1000;
const COMMAND_ID_CHARS: usize = 200;

/// What to wait for. By default: the next milestone of any worker, for two minutes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    pub(super) subject: Option<String>,
    pub(super) after: u64,
    pub(super) until: Until,
    timeout: Option<Window>,
}

impl Watch {
    /// Watches this worker or follow-up.
    #[must_use]
    pub fn subject(self, name: impl Into<String>) -> Self {
        Self { subject: Some(name.into()), ..self }
    }

    /// Skips the milestones up to an earlier [`Snapshot::cursor`].
    #[must_use]
    pub fn after(self, cursor: u64) -> Self {
        Self { after: cursor, ..self }
    }

    /// Sets what ends the wait.
    #[must_use]
    pub fn until(self, until: Until) -> Self {
        Self { until, ..self }
    }

    /// Sets the longest wait, of up to ten minutes. Zero returns a snapshot at once.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout.into()), ..self }
    }

    pub(super) fn patience(&self) -> Duration {
        self.timeout.unwrap_or(WATCH_TIMEOUT).get().unwrap_or_default().min(LONGEST_WATCH)
    }
}

/// What ends a watch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Until {
    /// The next message, tool call, change of state or steer, or the end.
    #[default]
    Milestone,
    /// Only the subject's end.
    End,
}

/// The state of a subject (a worker's first run, or a follow-up) when a watch ended. It never holds
/// reasoning, a tool's output or stderr. It holds a tool's arguments only in [`calls`](Self::calls).
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The worker's name, or `NAME+1` for its first follow-up.
    pub subject: String,
    /// Its latest state.
    pub state: State,
    /// Whether its run is over.
    pub has_ended: bool,
    /// Its failure, if it ended with one.
    pub failure: Option<FailureKind>,
    /// Pass this to the next [`Watch::after`]. Keep a separate cursor for each subject that you
    /// name.
    pub cursor: u64,
    /// Up to 500 characters of each of its last 8 messages, oldest first.
    pub messages: Vec<String>,
    /// The names of the last 64 different tools that it called.
    pub tools: Vec<String>,
    /// Steers spent on this worker's turn and all its follow-ups.
    pub steers: u32,
    /// How many steers are allowed in all.
    pub steer_limit: u32,
    /// The subjects that are running or queued. The task is over when there are none.
    pub unfinished: Vec<String>,
    /// Whether the watch ended because its timeout ran out.
    pub timed_out: bool,
    /// Its last 16 calls, oldest first, if the pair [shows them](super::Pair::show_calls). In JSON
    /// the key is present only if there are any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallSummary>,
}

/// An observer's guidance for a worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Steer {
    /// Whether to stop the turn first.
    pub kind: SteerKind,
    /// Why, in up to 1,000 characters.
    pub reason: String,
    /// What the worker should do, in up to 8,000 characters.
    pub guidance: String,
    /// An id that makes retrying safe: a steer that is repeated with the same id is neither sent
    /// nor counted again.
    pub command_id: String,
    /// The worker to steer. By default, the worker of this observer's last snapshot, or else the
    /// first that is running.
    #[serde(default)]
    pub subject: Option<String>,
}

impl Steer {
    /// A steer for the worker that was last watched.
    pub fn new(
        kind: SteerKind,
        reason: impl Into<String>,
        guidance: impl Into<String>,
        command_id: impl Into<String>,
    ) -> Self {
        let (reason, guidance, command_id) = (reason.into(), guidance.into(), command_id.into());
        Self { kind, reason, guidance, command_id, subject: None }
    }

    /// Steers this worker.
    #[must_use]
    pub fn subject(self, name: impl Into<String>) -> Self {
        Self { subject: Some(name.into()), ..self }
    }

    pub(super) fn check(&self) -> Result<(), PostError> {
        let fields = [
            ("reason", &self.reason, REASON_CHARS),
            ("guidance", &self.guidance, GUIDANCE_CHARS),
            ("command_id", &self.command_id, COMMAND_ID_CHARS),
        ];
        for (field, text, most) in fields {
            if text.trim().is_empty() || text.chars().nth(most).is_some() {
                return Err(PostError::BadText { field, most });
            }
        }
        Ok(())
    }
}

/// How a steer reaches the worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SteerKind {
    /// Joins the turn where the agent can take it, and otherwise queues behind it.
    Nudge,
    /// Stops the turn and its running tools, and resumes the conversation with the guidance.
    Interrupt,
}

/// A steer that was accepted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Steered {
    /// Who has the guidance: the subject, or the follow-up that was queued for it.
    pub subject: String,
    /// Steers spent on that worker, this one included.
    pub steers: u32,
    /// Whether the command id had been used, so that nothing was done this time.
    pub repeated: bool,
}

/// Why a watch or a steer was refused. A refused steer does not count towards the limit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PostError {
    /// This pair has no such subject.
    #[error("this task has no such subject; take its name from a snapshot, or leave it out")]
    UnknownSubject,
    /// The turn is over.
    #[error("the turn is over, so there is nothing to steer")]
    TurnOver,
    /// The worker has been steered as often as the limit allows.
    #[error("the limit of {0} steers for this turn and its follow-ups has been reached")]
    LimitReached(u32),
    /// The worker can neither take a message nor resume its conversation.
    #[error("this worker cannot be steered")]
    Unsupported,
    /// A text is blank or too long.
    #[error("`{field}` must have from 1 to {most} characters")]
    BadText {
        /// Its name.
        field: &'static str,
        /// Its limit.
        most: usize,
    },
    /// The command id was used for another steer.
    #[error("that command id was used for a different steer; choose a new one")]
    CommandIdReused,
    /// The steer could not be journalled, so it was not sent.
    #[error(transparent)]
    Journal(#[from] JournalError),
}

impl PostError {
    /// A fixed word, such as `turn_over`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::UnknownSubject => "unknown_subject",
            Self::TurnOver => "turn_over",
            Self::LimitReached(_) => "limit_reached",
            Self::Unsupported => "unsupported",
            Self::BadText { .. } => "bad_text",
            Self::CommandIdReused => "command_id_reused",
            Self::Journal(_) => "journal",
        }
    }
}
