//! Supervising any agent that speaks the protocol.

mod asides;
mod call;
mod calls;
mod codec;
mod failure;
#[cfg(all(test, feature = "claude", feature = "codex"))]
mod fuzz;
mod gemini;
mod meter;
mod opencode;
mod permission;
mod printed;
mod prompts;
mod quirks;
mod requests;
mod speech;

use std::ffi::OsString;

use seats_core::{
    Adapter, Attempt, Capability, Failure, FailureKind, Task, Visibility, Worker, async_trait,
};

use self::codec::Client;
use crate::codec::Codec;
use crate::installation::{Installation, Releases, SignIn, Version};
use crate::program::{Program, program_setters};
use crate::provider::{check_task, unsupported};

/// The protocol has no limit of its own.
const LONGEST_PROMPT_BYTES: usize = 10 << 20;

/// Runs a turn of an agent that speaks the [Agent Client Protocol](https://agentclientprotocol.com),
/// with the user's own settings and permissions.
///
/// ```no_run
/// # use seats_adapters::Acp;
/// # use seats_core::{Access, Grant, StallPolicy, Task, supervise_run};
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let task = Task::new("fix the failing test").with_grant(Grant::new(["cargo test"])?);
/// let policy = StallPolicy::default();
///
/// let qwen = Acp::new("qwen").args(["--acp", "--approval-mode=default"]);
/// let record = supervise_run(&qwen, task.clone(), &policy).await;
///
/// // A preset also knows what an access level means to its agent.
/// let record = supervise_run(&Acp::gemini(), task.with_access(Access::Workspace), &policy).await;
/// # Ok(())
/// # }
/// ```
///
/// An agent says what it can do only once it has started. So a task that needs more, such as an
/// image or a conversation to resume, fails as `unsupported` then, before any model is asked.
#[derive(Debug, Clone)]
pub struct Acp {
    pub(crate) program: Program,
    pub(crate) model: Option<String>,
    mode: Option<String>,
    preset: Option<Preset>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Preset {
    Gemini,
    Opencode,
}

impl Preset {
    fn releases(self) -> Releases {
        let tested = match self {
            Self::Gemini => Acp::TESTED_GEMINI,
            Self::Opencode => Acp::TESTED_OPENCODE,
        };
        Releases { oldest: Version::new(0, 0, 0), floor: tested, tested }
    }
}

impl Acp {
    /// The version of gemini that seats is tested with. A run on an older one has the warning
    /// `untested_version`.
    pub const TESTED_GEMINI: Version = Version::new(0, 72, 0);

    /// The same, for opencode.
    pub const TESTED_OPENCODE: Version = Version::new(1, 19, 5);

    /// Any agent. Add the [arguments](Self::args) that make it speak the protocol.
    pub fn new(bin: impl Into<OsString>) -> Self {
        Self { program: Program::new(bin), model: None, mode: None, preset: None }
    }

    /// The `gemini` on `PATH`.
    pub fn gemini() -> Self {
        Self { preset: Some(Preset::Gemini), ..Self::new("gemini") }
    }

    /// The `opencode` on `PATH`. The port that it opens is kept to loopback, behind a random
    /// password.
    pub fn opencode() -> Self {
        let opencode = Self { preset: Some(Preset::Opencode), ..Self::new("opencode") };
        opencode.env(opencode::PASSWORD_VARIABLE, opencode::new_password())
    }

    /// Sets the model, by the agent's name for it. opencode's are `provider/model`.
    #[must_use]
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Sets the conversation's mode, by the agent's id for it. A task's
    /// [access level](Task::with_access) takes its place.
    #[must_use]
    pub fn mode(self, mode: impl Into<String>) -> Self {
        Self { mode: Some(mode.into()), ..self }
    }

    program_setters!(program);

    /// Finds a preset's CLI, and runs its `--version`. No model is asked.
    pub async fn inspect(&self) -> Result<Installation, Failure> {
        let preset =
            self.preset.ok_or_else(|| unsupported("only a preset's CLI can be inspected"))?;
        let has_key = preset == Preset::Gemini
            && self.program.variable(&Task::default(), gemini::KEY_VARIABLE).is_some();
        let sign_in =
            if has_key { SignIn::Variable(gemini::KEY_VARIABLE) } else { SignIn::Unknown };
        preset.releases().inspect(&self.program, async { sign_in }).await
    }

    /// Returns the codec without starting a process, to replay a transcript or to run the agent
    /// some other way. An access level needs more than the codec.
    pub fn codec(&self, attempt: &Attempt) -> Box<dyn Codec> {
        Box::new(Client::new(self, attempt))
    }

    /// The conversation's folder, as the protocol wants it.
    fn folder(&self, task: &Task) -> Result<String, Failure> {
        let folder = task.folder().unwrap_or(".".as_ref());
        let refuse = |problem: &dyn std::fmt::Display| {
            let detail = format!("cannot work in `{}`: {problem}", folder.display());
            Failure::new(FailureKind::Setup, detail)
        };
        if self.program.is_remote && !folder.is_absolute() {
            return Err(refuse(&"a remote agent needs an absolute folder"));
        }
        let absolute = std::path::absolute(folder).map_err(|error| refuse(&error))?;
        absolute.into_os_string().into_string().map_err(|_| refuse(&"its path is not UTF-8"))
    }
}

#[async_trait]
impl Adapter for Acp {
    fn name(&self) -> &str {
        match self.preset {
            Some(Preset::Gemini) => "gemini",
            Some(Preset::Opencode) => "opencode",
            None => "acp",
        }
    }

    fn visibility(&self) -> Visibility {
        Visibility::Deltas
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::*;
        match capability {
            Approvals | Answers | Nudge | Interrupt | Resume | LiteralPrompt | Transcript => true,
            Instructions | Images | McpServers => true,
            ProbeOwnWork | StopTools => !self.program.is_remote,
            // Daemons are let go only when the agent exits by itself.
            StayWarm => !self.program.keep_daemons,
            Access => self.preset.is_some(),
            Effort => self.preset != Some(Preset::Gemini),
            CapTurns => self.preset == Some(Preset::Gemini),
            Fork => self.preset == Some(Preset::Opencode),
            _ => false,
        }
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        check_task(task, task.prompt().len(), LONGEST_PROMPT_BYTES, "bytes")?;
        self.folder(task)?;
        match self.preset {
            Some(Preset::Gemini) => gemini::check(&self.program, task)?,
            Some(Preset::Opencode) => opencode::check(&self.program, task)?,
            None => {}
        }
        self.program.check(task).await
    }

    async fn check_version(&self) -> Result<(), Failure> {
        match self.preset {
            Some(preset) => preset.releases().check(&self.program).await.map(drop),
            None => Ok(()),
        }
    }

    fn is_remote(&self) -> bool {
        self.program.is_remote
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.program.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let mut client = Box::new(Client::new(self, attempt));
        match self.preset {
            Some(Preset::Gemini) => {
                client.policy_file = gemini::policy_file(&attempt.task).await?;
                self.program.start(attempt, client).await
            }
            Some(Preset::Opencode) => {
                let (mut attempt, mode) = (attempt.clone(), client.mode().unwrap_or_default());
                attempt.task = opencode::configured(&self.program, attempt.task, mode).await?;
                self.program.start(&attempt, client).await
            }
            None => self.program.start(attempt, client).await,
        }
    }
}
