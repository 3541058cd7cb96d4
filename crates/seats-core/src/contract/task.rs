//! The work that a run is given.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::contract::grant::Grant;

const CARRY_ON: &str = "Your last turn was cut short, and its processes were stopped. \
    Check what it left unfinished, then carry on with the task.";

/// What to do, where, and with which permissions.
///
/// A task fits any agent, so it can move to a fallback. The binary, model and arguments belong to
/// the adapter.
///
/// ```
/// # use seats_core::{Grant, Task};
/// let task = Task::new("fix the failing test")
///     .in_folder("project")
///     .with_grant(Grant::new(["cargo test", "write:src/**"])?);
/// # Ok::<(), seats_core::RuleError>(())
/// ```
#[derive(Clone, Default)]
pub struct Task {
    pub(crate) prompt: String,
    pub(crate) resume: Option<String>,
    pub(crate) has_begun: bool,
    is_literal: bool,
    folder: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    grant: Grant,
    lease: Option<PathBuf>,
    pub(crate) secrets: Vec<String>,
}

impl Task {
    /// A task in a new conversation, in the current folder, with nothing granted.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    /// Sets the working folder, which is also where relative grant rules start.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Says that the prompt is untrusted text. The agent runs no command or skill that it names,
    /// and attaches no file. The same goes for retries, a fallback and later messages.
    ///
    /// An agent without [`Capability::LiteralPrompt`](crate::Capability::LiteralPrompt) fails the
    /// run as `unsupported`, before it starts.
    #[must_use]
    pub fn with_literal_prompt(self) -> Self {
        Self { is_literal: true, ..self }
    }

    /// Continues the conversation that an earlier [`Record`](crate::Record) names.
    #[must_use]
    pub fn resuming(self, conversation_id: impl Into<String>) -> Self {
        Self { resume: Some(conversation_id.into()), ..self }
    }

    /// Resumes a conversation in which this task was cut short, as a retry does. The agent has the
    /// prompt already, so the prompt is replaced by a note that tells it to check its work and
    /// carry on.
    #[must_use]
    pub fn carrying_on(self, conversation_id: impl Into<String>) -> Self {
        Self { prompt: CARRY_ON.to_owned(), has_begun: true, ..self.resuming(conversation_id) }
    }

    /// Starts this task again in a new conversation, after an attempt whose own cannot be resumed.
    #[must_use]
    pub fn afresh(self) -> Self {
        Self { resume: None, has_begun: true, ..self }
    }

    /// For an agent that has not seen this task.
    pub(crate) fn in_new_conversation(self) -> Self {
        Self { resume: None, has_begun: false, ..self }
    }

    /// Sets a variable for whichever agent does this task.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the requests that are approved without asking the host.
    #[must_use]
    pub fn with_grant(self, grant: Grant) -> Self {
        Self { grant, ..self }
    }

    /// Keeps a value out of the record. The values of variables that are named like credentials are
    /// kept out already.
    #[must_use]
    pub fn with_secret(mut self, value: impl Into<String>) -> Self {
        self.secrets.push(value.into());
        self
    }

    /// Names a file that stays locked until the worker's last process is gone, even if the host
    /// dies first. No second worker starts on a lease that is held.
    #[must_use]
    pub fn with_lease(self, file: impl Into<PathBuf>) -> Self {
        Self { lease: Some(file.into()), ..self }
    }

    /// The file to keep locked while the worker has processes.
    pub fn lease(&self) -> Option<&Path> {
        self.lease.as_deref()
    }

    /// The message for the agent.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// Whether the agent must take the prompt, and every later message, as plain text.
    pub fn has_literal_prompt(&self) -> bool {
        self.is_literal
    }

    /// The working folder, unless it is the current one.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The conversation to continue.
    pub fn conversation_id(&self) -> Option<&str> {
        self.resume.as_deref()
    }

    /// Whether an earlier attempt began this task's turn. If so, an adapter leaves out the
    /// arguments that apply only once, such as one that names, forks or rewinds the conversation.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// The task's own variables.
    pub fn env(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.env.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// What is approved without asking the host.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }
}

/// Leaves out the prompt and the variables' values, which may be private.
impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("folder", &self.folder)
            .field("resume", &self.resume)
            .field("grant", &self.grant)
            .finish_non_exhaustive()
    }
}
