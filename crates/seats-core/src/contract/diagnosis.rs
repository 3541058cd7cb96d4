//! Why a run is quiet, for a person or a program to read.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a quiet worker was waiting for at one moment. Known credentials are concealed.
///
/// It displays as its [summary](Self::summary).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The reason in a word.
    pub cause: Cause,
    /// The reason in a sentence, such as "`git commit` (pid 4121) is waiting for input on its
    /// terminal". Its wording may change.
    pub summary: String,
    /// The awaited command, or the name of a tool that is not a command. Up to 500 characters.
    pub call: Option<String>,
    /// The last 2,000 bytes that the call printed, where they can be seen.
    pub last_output: Option<String>,
    /// The call's first 32 processes, each after its parent.
    pub processes: Vec<WaitingProcess>,
}

impl Diagnosis {
    pub(crate) fn without_a_worker() -> Self {
        Self { summary: "no worker could be inspected".to_owned(), ..Self::default() }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)
    }
}

/// One process of a quiet call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingProcess {
    /// As the host sees it.
    pub pid: u32,
    /// Its program's name.
    pub name: String,
    /// A phrase for people, such as "input on its terminal", or `unknown`.
    pub waits_for: String,
}

impl WaitingProcess {
    /// A process, and what it waits for.
    pub fn new(pid: u32, name: impl Into<String>, waits_for: impl Into<String>) -> Self {
        Self { pid, name: name.into(), waits_for: waits_for.into() }
    }
}

/// Why a tool or the model is quiet. It displays and serialises as `input` and so on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// A tool waits for something to be typed.
    Input,
    /// A tool waits for a lock on a file.
    Lock,
    /// A tool's threads or processes wait only for each other.
    Deadlock,
    /// A tool listens for connections.
    Server,
    /// A tool watches files for changes.
    Watch,
    /// A tool waits for the other end of a connection.
    Network,
    /// A tool waits for time to pass.
    Sleep,
    /// A tool was suspended by a signal.
    Stopped,
    /// The connection to the model's provider is open, and carries nothing.
    ProviderSilent,
    /// That connection carries only keep-alives.
    ProviderPingsOnly,
    /// The agent has no connection to its provider.
    NoConnection,
    /// It could not be read, or fits none of these. A cause from a later release reads as this.
    #[default]
    #[serde(other)]
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
