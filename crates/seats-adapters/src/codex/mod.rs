//! The Codex CLI, over `app-server` or `exec --json`, or in its terminal interface.

mod app_server;
mod calls;
mod exec;
mod failure;
mod goal;
mod home;
mod host_tools;
mod items;
mod limits;
mod literal;
mod mcp_servers;
mod meanings;
#[cfg(feature = "mcp")]
mod observer;
mod options;
mod raw;
mod reply;
mod requests;
mod sandbox;
mod sign_in;
mod subagents;
#[cfg(feature = "tmux")]
mod terminal;
mod transcript;
mod unseen_commands;
mod wire;

use std::ffi::OsString;

use seats_core::{
    Adapter, Attempt, Capability, Failure, FailureKind, Task, Visibility, Worker, async_trait,
};
use serde_json::Value;

use self::exec::{Attachments, Exec};
use crate::codec::Codec;
use crate::installation::{Ask, Installation, Releases, Version};
use crate::program::{Program, program_setters};
use crate::provider::{check_task, unsupported};
use crate::schema;

const LONGEST_PROMPT_CHARS: usize = 1 << 20;
const RELEASES: Releases = Releases {
    oldest: Version::new(0, 40, 0),
    floor: Codex::FLOOR_VERSION,
    tested: Codex::TESTED_VERSION,
};

/// The names of two waits, which are the same headless and in tmux.
const REVIEW: &str = "the automatic review";
const SAFETY_CHECK: &str = "the provider's safety check";

/// How the automatic reviewer's denial begins, as the model is told it.
const REVIEWER_DENIAL: &str = "This action was rejected due to unacceptable risk";
const STOPPED_BY_REVIEW: &str =
    "codex's automatic review denied too many requests, and stopped the turn";

/// Runs a turn of the `codex` CLI, with the user's own configuration and sandbox.
///
/// ```no_run
/// # use seats_adapters::Codex;
/// # use seats_core::{StallPolicy, Task, supervise_run};
/// # async fn run() {
/// let codex = Codex::new().model("gpt-5.5").args(["-c", "sandbox_mode=\"workspace-write\""]);
/// let record = supervise_run(&codex, Task::new("fix the test"), &StallPolicy::default()).await;
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Codex {
    pub(crate) program: Program,
    pub(crate) model: Option<String>,
    pub(crate) uses_exec: bool,
    is_read_only: bool,
}

impl Codex {
    /// The version of the CLI that seats is tested with.
    pub const TESTED_VERSION: Version = Version::new(0, 177, 3);

    /// The oldest version that passes the conformance suite. A run on an older one has the warning
    /// `untested_version`.
    pub const FLOOR_VERSION: Version = Version::new(0, 142, 5);

    /// Runs the `codex` on `PATH` as `codex app-server`. Any arguments that you add go to that
    /// subcommand, which accepts `-c` settings.
    pub fn new() -> Self {
        Self { program: Program::new("codex"), model: None, uses_exec: false, is_read_only: false }
    }

    /// Runs the `codex` on `PATH` as `codex exec --json`. Any arguments that you add go to that
    /// subcommand.
    ///
    /// That interface is stable, but it reports only finished items, so a hang takes longer to
    /// notice. It supports no approval requests, nudges, interrupts or caps, and it reports no
    /// usage for a resumed run.
    pub fn exec() -> Self {
        Self { uses_exec: true, ..Self::new() }
    }

    /// Sets the model.
    #[must_use]
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Restricts codex for use as an observer or a supervising agent. It runs in the read-only
    /// sandbox and never asks to leave it. It loads none of the user's MCP servers or ChatGPT
    /// connectors, and inherits no environment variable.
    ///
    /// To add an MCP server, or keep one of the user's, pass `-c mcp_servers.NAME.KEY=VALUE` after
    /// this call.
    ///
    /// Commands that the user's codex rules allow still run outside the sandbox. This is not a
    /// security boundary: for real isolation, run the agent as another user or in another job.
    ///
    /// ```
    /// # use seats_adapters::Codex;
    /// let observer = Codex::new().read_only().inherit_env("PATH").inherit_env("HOME");
    /// ```
    #[must_use]
    pub fn read_only(self) -> Self {
        let settings =
            [r#"sandbox_mode="read-only""#, r#"approval_policy="never""#, "features.apps=false"];
        let flags = settings.into_iter().flat_map(|setting| ["-c", setting]);
        Self { is_read_only: true, ..self.args(flags).env_clear() }
    }

    program_setters!(program);

    /// Finds the CLI, and runs its `--version` and `login status`. No model is asked.
    ///
    /// It fails in the same cases as [`Adapter::check_version`].
    pub async fn inspect(&self) -> Result<Installation, Failure> {
        RELEASES.inspect(&self.program, sign_in::ask(&self.program)).await
    }

    /// Returns the codec without starting a process, to replay a transcript or to run the CLI some
    /// other way. The codec alone does not keep a literal prompt from loading a `$skill`, and
    /// that of `exec` passes on none of the task's options but a fork.
    pub fn codec(&self, attempt: &Attempt) -> Box<dyn Codec> {
        if self.uses_exec {
            Box::new(Exec::new(&attempt.task, self.model.clone(), Attachments::default()))
        } else {
            let key = sign_in::key(&self.program, &attempt.task);
            Box::new(app_server::AppServer::new(self, attempt, key))
        }
    }

    /// The program, with any arguments that depend on where the task is done.
    async fn program_for(&self, task: &Task) -> Result<Program, Failure> {
        let mut program = self.program.clone();
        if self.is_read_only {
            program.args.insert(0, mcp_servers::turned_off(&self.program, task).await?);
        }
        Ok(program.args(literal::skills_turned_off(task)?))
    }
}

impl Default for Codex {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Adapter for Codex {
    fn name(&self) -> &str {
        "codex"
    }

    fn visibility(&self) -> Visibility {
        if self.uses_exec { Visibility::Items } else { Visibility::Deltas }
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            ProbeOwnWork => !self.program.is_remote,
            // `exec` could not be told why.
            StopTools => !self.uses_exec && !self.program.is_remote,
            Resume | LiteralPrompt | Transcript => true,
            Effort | Schema | Images | McpServers | Access | Fork => true,
            Approvals | Nudge | Interrupt | CapTurns | CapTokens => !self.uses_exec,
            Answers | Instructions | HostTools | Plan => !self.uses_exec,
            // Daemons are let go only when codex exits.
            StayWarm => !self.uses_exec && !self.program.keep_daemons,
            _ => false,
        }
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        check_task(task, task.prompt().chars().count(), LONGEST_PROMPT_CHARS, "characters")?;
        // `exec resume` takes anything else for a name, and quietly starts afresh if it is unknown.
        if let Some(id) = task.conversation_id().filter(|id| uuid::Uuid::try_parse(id).is_err()) {
            let detail = format!("cannot resume `{id}`: a codex conversation's id is a UUID");
            return Err(Failure::new(FailureKind::Setup, detail));
        }
        options::check(self, task)?;
        host_tools::check_names(task)?;
        if self.uses_exec {
            options::as_arguments(self, task)?;
            if self.program.is_remote && Attachments::are_needed_by(task) {
                let detail = "a remote `codex exec` cannot read a schema or images; use app-server";
                return Err(unsupported(detail));
            }
        }
        schema::check(task).await?;
        self.program.check(task).await
    }

    async fn check_output(&self, task: &Task, output: &Value) -> Result<(), Failure> {
        schema::check_output(task, output).await
    }

    async fn check_version(&self) -> Result<(), Failure> {
        RELEASES.check(&self.program).await?;
        sign_in::check(&self.program).await
    }

    fn needs_new_worker(&self, task: &Task) -> bool {
        literal::mentions_a_skill(task)
    }

    fn is_remote(&self) -> bool {
        self.program.is_remote
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.program.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let task = &attempt.task;
        // Not in `check`, which is also made before each turn of a warm worker.
        host_tools::check_thread(&self.program, task).await?;
        let program = self.program_for(task).await?;
        let mut worker = if self.uses_exec {
            let codec = Exec::new(task, self.model.clone(), Attachments::write(task).await?);
            program.args(options::as_arguments(self, task)?).start(attempt, Box::new(codec)).await?
        } else {
            program.start(attempt, self.codec(attempt)).await?
        };
        if (self.uses_exec || task.conversation_id().is_some())
            && let Some(home) = home::of(&self.program, task)
        {
            worker = unseen_commands::check(worker, home);
        }
        let ask = if self.uses_exec { Ask::Always } else { Ask::IfStartFails };
        Ok(RELEASES.watch(literal::guard_messages(worker, task), &self.program, task, ask))
    }
}
