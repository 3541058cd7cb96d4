//! The tables that describe a plan, in a pipeline file and in Temporal's input alike.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The `packet` table: what is to be done, and where.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PacketSpec {
    /// The name under which the journal knows the pipeline.
    pub id: String,
    /// The root of the work tree.
    pub repository: PathBuf,
    /// What all the phases are for.
    pub task: String,
    /// See [`Plan::branch`](super::Plan::branch).
    pub branch: Option<String>,
    /// See [`Plan::base`](super::Plan::base).
    pub base: Option<String>,
}

/// The `grant` table: what the worker may do.
// The journal stores it with a pipeline's progress.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GrantSpec {
    /// See [`Plan::allow`](super::Plan::allow).
    pub allow: Vec<String>,
    /// See [`Plan::write`](super::Plan::write).
    pub write: Option<Vec<String>>,
    /// See [`Plan::prohibited`](super::Plan::prohibited).
    pub prohibited: Vec<String>,
}

impl GrantSpec {
    pub(super) fn limits_writes(&self) -> bool {
        self.write.is_some() || self.prohibited.iter().any(|action| action.starts_with("write:"))
    }
}

/// One `phase` table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PhaseSpec {
    /// Its name, which must not change once the pipeline has begun.
    pub id: String,
    /// What the worker is to do in this phase.
    pub prompt: String,
    /// The shell commands that must succeed before the phase is done.
    #[serde(default)]
    pub gates: Vec<String>,
}
