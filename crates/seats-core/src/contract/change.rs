//! A change to one file.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A change to one file, made or proposed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// The file, where it is after the change.
    pub path: PathBuf,
    /// A unified diff with `---` and `+++` lines, in which `/dev/null` stands for a file that is
    /// new or deleted. It is empty where the agent does not say what changed.
    #[serde(default)]
    pub diff: String,
    /// The id of the call that made it.
    pub call: Option<String>,
}

impl FileChange {
    /// A change by no known call.
    pub fn new(path: impl Into<PathBuf>, diff: impl Into<String>) -> Self {
        Self { path: path.into(), diff: diff.into(), call: None }
    }
}
