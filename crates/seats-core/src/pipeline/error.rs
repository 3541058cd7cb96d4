//! Why a pipeline could not be ticked. A phase that fails is a report, and not one of these.

use std::io;

use crate::contract::failure::Failure;
use crate::contract::grant::RuleError;
use crate::support::journal::JournalError;

/// Nothing was lost: mend the cause, and tick again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// The plan cannot be used, or does not fit the repository.
    #[error("{0}")]
    Plan(String),
    /// A rule or a glob of the plan is malformed.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// The plan is not the one with which this packet began.
    #[error("{0}")]
    Edited(String),
    /// The worker could not start, so the pipeline has not begun.
    #[error("the worker cannot start: {}", .0.detail())]
    Worker(#[source] Failure),
    /// There is no such request to answer, or nothing to resume.
    #[error("{0}")]
    NothingToDo(&'static str),
    /// The repository could not be read.
    #[error("cannot use the repository: {0}")]
    Workspace(#[source] io::Error),
    /// The runner that was to own the worker did not start.
    #[error("the runner did not start: {0}")]
    Runner(#[source] io::Error),
    /// The journal could not be read or written.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The worker was told to stop, but was not seen to end. The order stands.
    #[error("the worker may still be running: {0}")]
    NotStopped(&'static str),
    /// A tick has held the pipeline for too long.
    #[error("a tick is still under way; if its process is suspended, continue or kill it")]
    Busy,
}

impl PipelineError {
    pub(super) const NOT_BEGUN: Self = Self::NothingToDo("the pipeline has not begun");
}
