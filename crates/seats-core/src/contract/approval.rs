//! A worker's request for permission, and the answer.

use std::fmt;
use std::path::PathBuf;

/// A question that the worker waits on.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approval {
    /// Pairs the answer with the question; unique within an attempt.
    pub id: String,
    /// What the worker wants to do.
    pub request: Request,
    /// Whether the worker says that a person must answer. No grant then does.
    pub needs_a_person: bool,
}

impl Approval {
    /// A question with the id that its answer will carry.
    pub fn new(id: impl Into<String>, request: Request) -> Self {
        Self { id: id.into(), request, needs_a_person: false }
    }

    /// Sets [`needs_a_person`](Self::needs_a_person).
    #[must_use]
    pub fn needing_a_person(self, needs_a_person: bool) -> Self {
        Self { needs_a_person, ..self }
    }
}

/// What a worker asks permission for. It displays in the form of a [`Grant`](crate::Grant) rule.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Run a shell command.
    Command {
        /// The command line, as the shell will read it.
        line: String,
        /// Where it will run, if the worker says.
        cwd: Option<PathBuf>,
    },
    /// Create, change or delete files.
    Write {
        /// Every path affected; a relative one starts at the task's folder.
        paths: Vec<PathBuf>,
    },
    /// Call any other tool.
    Tool {
        /// The name under which the agent knows it.
        name: String,
        /// Its arguments, usually as JSON.
        input: String,
    },
    /// Something that no rule can allow, such as wider permissions. Only the host can approve it.
    Other {
        /// The request, for a person to read.
        description: String,
    },
}

impl Request {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Command { line: text, .. } | Self::Other { description: text } => text.len(),
            Self::Write { paths } => paths.iter().map(|path| path.as_os_str().len()).sum(),
            Self::Tool { name, input } => name.len() + input.len(),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { line: text, .. } | Self::Other { description: text } => {
                f.write_str(text)
            }
            Self::Write { paths } => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(f, "write:{}", paths.join(", "))
            }
            Self::Tool { name, .. } => write!(f, "tool:{name}"),
        }
    }
}

/// The answer to an [`Approval`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Allow this one request.
    Allow,
    /// Refuse it; the turn goes on.
    Deny,
}
