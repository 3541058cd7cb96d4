//! What became of a batch.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{LONGEST_ID, MOST_BYTES, MOST_REQUESTS};
use crate::contract::secrets::Secrets;
use crate::support::text::one_line;

/// How much of an agent's or an action's text goes into a message.
pub(super) const DETAIL_CHARS: usize = 500;

/// What became of a batch. It displays as a headline, and a line for each request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[non_exhaustive]
pub enum BatchOutcome {
    /// The executor is off.
    Off,
    /// The reply has no block, or an empty one.
    NoRequests,
    /// Nothing ran, and no cap was spent.
    #[non_exhaustive]
    Refused {
        /// Why.
        refusal: Refusal,
    },
    /// The batch passed every check, and nothing changed.
    #[non_exhaustive]
    Previewed {
        /// What would run.
        requests: Vec<Step>,
    },
    /// Every request took effect.
    #[non_exhaustive]
    Applied {
        /// What ran.
        requests: Vec<Step>,
        /// It ran in an earlier call, and nothing ran in this one.
        repeated: bool,
    },
    /// A request failed or its result is unknown, which ended the batch for good.
    #[non_exhaustive]
    Ended {
        /// What ran, and what was skipped.
        requests: Vec<Step>,
        /// It ran in an earlier call, and nothing ran in this one.
        repeated: bool,
    },
}

impl BatchOutcome {
    /// The code with which `seats execute` exits: 3 if refused, 4 if ended, and otherwise 0.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Refused { .. } => 3,
            Self::Ended { .. } => 4,
            Self::Off | Self::NoRequests | Self::Previewed { .. } | Self::Applied { .. } => 0,
        }
    }

    /// The batch's requests, if it passed its checks.
    pub fn requests(&self) -> &[Step] {
        match self {
            Self::Off | Self::NoRequests | Self::Refused { .. } => &[],
            Self::Previewed { requests }
            | Self::Applied { requests, .. }
            | Self::Ended { requests, .. } => requests,
        }
    }

    pub(super) fn of(requests: Vec<Step>, repeated: bool) -> Self {
        match requests.iter().all(|step| step.status == StepStatus::Done) {
            true => Self::Applied { requests, repeated },
            false => Self::Ended { requests, repeated },
        }
    }
}

impl fmt::Display for BatchOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused { refusal } => return write!(f, "refused: {refusal}"),
            Self::Off => "the executor is off",
            Self::NoRequests => "the reply asks for nothing",
            Self::Previewed { .. } => "previewed; nothing was changed",
            Self::Applied { repeated: false, .. } => "applied",
            Self::Applied { repeated: true, .. } => "applied before; nothing was repeated",
            Self::Ended { repeated: false, .. } => "ended short",
            Self::Ended { repeated: true, .. } => "ended short before; nothing was repeated",
        })?;
        self.requests().iter().try_for_each(|step| write!(f, "\n{step}"))
    }
}

/// One request, and how far it got.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The id of its batch.
    pub batch: String,
    /// Its place in the batch, from 1.
    pub number: usize,
    /// The action's name.
    pub action: String,
    /// The JSON that the agent wrote, with known credentials concealed.
    pub request: String,
    /// How far it got.
    pub status: StepStatus,
    /// Why it failed, or why its result is unknown.
    pub detail: Option<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Whole, since a person may be deciding from a preview whether to apply it.
        write!(f, "{}. {}: {}", self.number, self.status, one_line(&self.request, MOST_BYTES))?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({detail})"))
    }
}

/// How far a request got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepStatus {
    /// It passed its checks, and has not begun.
    Planned,
    /// It began, and no end is journalled yet.
    Running,
    /// It took effect.
    Done,
    /// Its action returned an error or panicked.
    Failed,
    /// A crash, a signal or its time limit cut it short, so it may have taken effect. It is never
    /// repeated.
    Unknown,
    /// The batch ended before it began. It spends no cap.
    Skipped,
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a whole batch was refused. Line numbers count from 1, at the start of the reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Refusal {
    #[error("a batch id must have 1 to {LONGEST_ID} bytes of text, and no control character")]
    BadId,
    #[error("this batch id was used for other requests; give these a new one")]
    ReusedId,
    #[error("line {line}: the actions block is never closed")]
    Unclosed { line: usize },
    #[error("line {line}: a second actions block begins, and a reply may have only one")]
    SecondBlock { line: usize },
    #[error("the block has {bytes} bytes, and may have {MOST_BYTES}")]
    TooLarge { bytes: usize },
    #[error("the block has {requests} requests, and may have {MOST_REQUESTS}")]
    TooMany { requests: usize },
    #[error("line {line}: {problem}")]
    BadLine { line: usize, problem: String },
    #[error("line {line}: there is no action `{action}`")]
    UnknownAction { line: usize, action: String },
    #[error("line {line}: `{action}` cannot take this request: {problem}")]
    Invalid { line: usize, action: String, problem: String },
    #[error("`{action}` is capped at {cap} a batch, and this one asks for {asked}")]
    BatchCap { action: String, cap: u32, asked: u32 },
    #[error("`{action}` is capped at {cap} a day, with {spent} spent and {asked} more asked for")]
    DailyCap { action: String, cap: u32, spent: u32, asked: u32 },
    #[error("the reply has a NUL and no block, so it is not text; save it as UTF-8")]
    NotText,
}

impl Refusal {
    /// Without the credentials that it may quote from the reply.
    pub(super) fn concealed(mut self, secrets: &Secrets) -> Self {
        if let Self::BadLine { problem: quoted, .. }
        | Self::Invalid { problem: quoted, .. }
        | Self::UnknownAction { action: quoted, .. } = &mut self
        {
            *quoted = secrets.conceal(quoted);
        }
        self
    }
}
