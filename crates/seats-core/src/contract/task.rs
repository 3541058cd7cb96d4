//! The work that a run is given.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::contract::grant::Grant;
use crate::contract::host_tool::HostTool;
use crate::contract::image::Image;
use crate::contract::options::{Access, Effort, McpServerSpec};

const CARRY_ON: &str = "Your last turn was cut short, and its processes were stopped. \
    Check what it left unfinished, then carry on with the task.";

/// What to do, where, and with which permissions.
///
/// A task fits any agent, so it can move to a fallback. The binary, model and arguments belong to
/// the adapter. Each option holds through a retry and a fallback. If the agent or its fallback lacks
/// the option's [`Capability`](crate::Capability), the run fails as `unsupported` before it starts.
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
    forks: bool,
    images: Vec<Image>,
    grant: Grant,
    pub(crate) secrets: Vec<String>,
    pub(crate) worker: WorkerOptions,
}

/// What a worker is started with. A warm one takes only a task that has the same.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct WorkerOptions {
    is_literal: bool,
    folder: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    lease: Option<PathBuf>,
    instructions: Option<String>,
    effort: Option<Effort>,
    schema: Option<Value>,
    mcp_servers: BTreeMap<String, McpServerSpec>,
    tools: Vec<HostTool>,
    access: Option<Access>,
    pub(crate) plans_first: bool,
}

impl Task {
    /// A task in a new conversation, in the current folder, with nothing granted.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    /// Replaces the prompt, so that one task can be the pattern for each turn of a conversation.
    #[must_use]
    pub fn with_prompt(self, prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..self }
    }

    /// Sets the working folder, which is also where relative grant rules start.
    #[must_use]
    pub fn in_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.worker.folder = Some(folder.into());
        self
    }

    /// Says that the prompt is untrusted text. The agent runs no command or skill that it names,
    /// and attaches no file. The same goes for retries, a fallback and later messages.
    #[must_use]
    pub fn with_literal_prompt(mut self) -> Self {
        self.worker.is_literal = true;
        self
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
        let task = self.continued_in(Some(conversation_id.into()));
        Self { prompt: CARRY_ON.to_owned(), images: Vec::new(), has_begun: true, ..task }
    }

    /// Starts this task again in a new conversation, after an attempt whose own cannot be resumed.
    #[must_use]
    pub fn afresh(self) -> Self {
        Self { has_begun: true, ..self.continued_in(None) }
    }

    /// Moves the task to a conversation that an attempt began. A fork is made only once, but is
    /// still owed while the id is that of the original.
    pub(crate) fn continued_in(self, conversation_id: Option<String>) -> Self {
        let forks = self.forks && self.resume == conversation_id;
        Self { resume: conversation_id, forks, ..self }
    }

    /// A later message on the same terms. The images belong to the prompt that this replaces.
    #[cfg(any(feature = "executor", feature = "pairing"))]
    pub(crate) fn follow_up(&self, message: String) -> Self {
        Self { prompt: message, images: Vec::new(), ..self.clone() }
    }

    /// For an agent that has not seen this task.
    pub(crate) fn in_new_conversation(self) -> Self {
        Self { has_begun: false, ..self.continued_in(None) }
    }

    /// Sets a variable for whichever agent does this task.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.worker.env.push((name.into(), value.into()));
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
    pub fn with_lease(mut self, file: impl Into<PathBuf>) -> Self {
        self.worker.lease = Some(file.into());
        self
    }

    /// Adds this to the agent's own system prompt.
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.worker.instructions = Some(instructions.into());
        self
    }

    /// Sets how hard the model reasons.
    #[must_use]
    pub fn with_effort(mut self, effort: Effort) -> Self {
        self.worker.effort = Some(effort);
        self
    }

    /// Asks for JSON that fits this JSON Schema, which becomes the record's
    /// [`output`](crate::Record::output). Any other answer fails the run as `bad_output`.
    #[must_use]
    pub fn with_schema(mut self, schema: Value) -> Self {
        self.worker.schema = Some(schema);
        self
    }

    /// Attaches an image to the prompt.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Gives the agent an MCP server, beside those of its own configuration.
    #[must_use]
    pub fn with_mcp_server(mut self, name: impl Into<String>, server: McpServerSpec) -> Self {
        self.worker.mcp_servers.insert(name.into(), server);
        self
    }

    /// Gives the agent a tool that runs in the host. It replaces an earlier one of the same name.
    #[must_use]
    pub fn with_tool(mut self, tool: HostTool) -> Self {
        self.worker.tools.retain(|earlier| earlier.name() != tool.name());
        self.worker.tools.push(tool);
        self
    }

    /// Chooses the CLI's own nearest sandbox or permission mode. Unset, seats changes neither.
    #[must_use]
    pub fn with_access(mut self, access: Access) -> Self {
        self.worker.access = Some(access);
        self
    }

    /// Has the agent propose a plan before it changes anything. The plan comes as an
    /// [`Inquiry::Plan`](crate::Inquiry::Plan), and once it is accepted the same run carries it out.
    #[must_use]
    pub fn planning_first(mut self) -> Self {
        self.worker.plans_first = true;
        self
    }

    /// Branches the conversation that is [resumed](Self::resuming), and leaves that one as it is.
    /// The record has the branch's id.
    #[must_use]
    pub fn forking(self) -> Self {
        Self { forks: true, ..self }
    }

    /// The file to keep locked while the worker has processes.
    pub fn lease(&self) -> Option<&Path> {
        self.worker.lease.as_deref()
    }

    /// The message for the agent.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// Whether the agent must take the prompt, and every later message, as plain text.
    pub fn has_literal_prompt(&self) -> bool {
        self.worker.is_literal
    }

    /// The working folder, unless it is the current one.
    pub fn folder(&self) -> Option<&Path> {
        self.worker.folder.as_deref()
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
        self.worker.env.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// What is approved without asking the host.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// What to add to the system prompt.
    pub fn instructions(&self) -> Option<&str> {
        self.worker.instructions.as_deref()
    }

    /// How hard the model should reason.
    pub fn effort(&self) -> Option<&Effort> {
        self.worker.effort.as_ref()
    }

    /// The JSON Schema that the answer must fit.
    pub fn schema(&self) -> Option<&Value> {
        self.worker.schema.as_ref()
    }

    /// The prompt's attachments.
    pub fn images(&self) -> &[Image] {
        &self.images
    }

    /// The MCP servers to add, by name.
    pub fn mcp_servers(&self) -> &BTreeMap<String, McpServerSpec> {
        &self.worker.mcp_servers
    }

    /// The host's own tools.
    pub fn tools(&self) -> &[HostTool] {
        &self.worker.tools
    }

    /// The access level, if one was chosen.
    pub fn access(&self) -> Option<&Access> {
        self.worker.access.as_ref()
    }

    /// Whether the agent must propose a plan first.
    pub fn plans_first(&self) -> bool {
        self.worker.plans_first
    }

    /// Whether to branch the resumed conversation.
    pub fn forks(&self) -> bool {
        self.forks
    }
}

/// Leaves out the prompt and the variables' values, which may be private.
impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("folder", &self.worker.folder)
            .field("resume", &self.resume)
            .field("grant", &self.grant)
            .finish_non_exhaustive()
    }
}
