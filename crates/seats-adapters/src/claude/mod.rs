//! Claude Code, over two-way `stream-json` or in its terminal interface.

mod answers;
mod arguments;
mod calls;
mod codec;
mod control;
mod failure;
mod goal;
mod halt;
mod host_tools;
mod inbox;
mod items;
mod limits;
mod literal;
mod meanings;
mod meter;
#[cfg(feature = "mcp")]
mod observer;
mod options;
mod output_schema;
mod own_work;
mod requests;
mod sign_in;
mod tasks;
#[cfg(feature = "tmux")]
mod terminal;
mod tools;
mod wire;

use std::ffi::OsString;

use seats_core::{Adapter, Attempt, Capability, Failure, Task, Visibility, Worker, async_trait};
use serde_json::Value;

use self::literal::{FIRST_WITH_CLIENT_COMPOSED, Messages, without_attachments};
use crate::codec::Codec;
use crate::installation::{Ask, Installation, Releases, Version, version_for};
use crate::program::{Program, program_setters};
use crate::provider::check_task;
use crate::schema;

const LONGEST_PROMPT_BYTES: usize = 10 << 20;
const READ_ONLY_TOOLS: &str = "--tools=Read,Glob,Grep";
const RELEASES: Releases = Releases {
    oldest: Version::new(2, 0, 0),
    floor: Claude::FLOOR_VERSION,
    tested: Claude::TESTED_VERSION,
};

/// Runs a turn of the `claude` CLI, with the user's own settings and permissions.
///
/// ```no_run
/// # use seats_adapters::Claude;
/// # use seats_core::{Grant, StallPolicy, Task, supervise_run};
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let claude = Claude::new().model("sonnet");
/// let task = Task::new("fix the failing test").with_grant(Grant::new(["cargo test"])?);
/// let record = supervise_run(&claude, task, &StallPolicy::default()).await;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Claude {
    pub(crate) program: Program,
    pub(crate) model: Option<String>,
}

impl Claude {
    /// The version of the CLI that seats is tested with.
    pub const TESTED_VERSION: Version = Version::new(2, 1, 358);

    /// The oldest version that passes the conformance suite. A run on an older one has the warning
    /// `untested_version`.
    pub const FLOOR_VERSION: Version = Version::new(2, 1, 198);

    /// The `claude` on `PATH`, with its configured model.
    pub fn new() -> Self {
        Self { program: Program::new("claude"), model: None }
    }

    /// Sets the model.
    #[must_use]
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Restricts claude for use as an observer or a supervising agent. It gets only the tools that
    /// read files, and runs in the default permission mode, which asks before acting. It loads none
    /// of the user's MCP servers and no settings from the working folder, and inherits no
    /// environment variable.
    ///
    /// To add an MCP server, pass `--mcp-config` after this call, and `--allowedTools` to let its
    /// tools run without asking.
    ///
    /// The user's hooks still run. This is not a security boundary: for real isolation, run the
    /// agent as another user or in another job.
    ///
    /// ```
    /// # use seats_adapters::Claude;
    /// let observer = Claude::new().read_only().inherit_env("PATH").inherit_env("HOME");
    /// ```
    #[must_use]
    pub fn read_only(self) -> Self {
        let flags = [READ_ONLY_TOOLS, "--strict-mcp-config", "--permission-mode=default"];
        // A worker can write hooks into the folder that this agent looks at.
        self.args(flags).arg("--setting-sources=user").env_clear()
    }

    program_setters!(program);

    /// Finds the CLI, and runs its `--version` and `auth status`. No model is asked.
    ///
    /// It fails in the same cases as [`Adapter::check_version`].
    pub async fn inspect(&self) -> Result<Installation, Failure> {
        RELEASES.inspect(&self.program, sign_in::ask(&self.program)).await
    }

    /// Returns the codec without starting a process, to replay a transcript or to run the CLI some
    /// other way. For a [literal prompt](Task::with_literal_prompt), that needs claude 2.1.248.
    pub fn codec(&self, attempt: &Attempt) -> Box<dyn Codec> {
        let is_literal = attempt.task.has_literal_prompt();
        let messages = if is_literal { Messages::Composed } else { Messages::Typed };
        Box::new(codec::StreamJson::new(self, attempt, messages))
    }
}

impl Default for Claude {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Adapter for Claude {
    fn name(&self) -> &str {
        "claude"
    }

    fn visibility(&self) -> Visibility {
        Visibility::Deltas
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            Approvals | Answers | Nudge | Interrupt | CapTurns | CapTokens | CapCost => true,
            ProbeOwnWork | StopTools => !self.program.is_remote,
            Resume | Fork | LiteralPrompt | Transcript => true,
            Instructions | Effort | Schema | Images | McpServers | HostTools | Access | Plan => {
                true
            }
            // Daemons are let go only when claude exits by itself.
            StayWarm => !self.program.keep_daemons,
            _ => false,
        }
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        check_task(task, task.prompt().len(), LONGEST_PROMPT_BYTES, "bytes")?;
        schema::check(task).await?;
        options::check(self, task)?;
        self.program.check(task).await
    }

    async fn check_output(&self, task: &Task, output: &Value) -> Result<(), Failure> {
        schema::check_output(task, output).await
    }

    async fn check_version(&self) -> Result<(), Failure> {
        RELEASES.check(&self.program).await.map(drop)
    }

    fn is_remote(&self) -> bool {
        self.program.is_remote
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.program.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let task = &attempt.task;
        // A version that is not known counts as old.
        let needs_labels = task.has_literal_prompt()
            && version_for(&self.program, task).await < Some(FIRST_WITH_CLIENT_COMPOSED);
        let program = options::program(self, task);
        let worker = if needs_labels {
            let codec = Box::new(codec::StreamJson::new(self, attempt, Messages::Labelled));
            without_attachments(program).start(attempt, codec).await?
        } else {
            program.start(attempt, self.codec(attempt)).await?
        };
        Ok(RELEASES.watch(worker, &self.program, task, Ask::IfStartFails))
    }
}
