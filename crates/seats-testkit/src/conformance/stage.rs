//! What the suite asks of a fixture, and what it gets back.

use std::any::Any;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use seats_core::{Adapter, Attempt, Run, StallPolicy, Task, Worker};

use super::{Checked, ensure};

/// The reply in [`Scenario::Reply`].
pub const REPLY: &str = "All is well.";
/// The text of the suite's nudges, interrupts, reasons and replies. In any scenario, an agent that
/// is told this replies with it.
pub const MESSAGE: &str = "Change of plan.";
/// The reply in [`Scenario::Ask`] if the request was allowed.
pub const ALLOWED: &str = "It was allowed.";
/// The reply in [`Scenario::Ask`] if the request was denied.
pub const DENIED: &str = "It was denied.";
/// The name of the tool in [`Scenario::CallHostTool`] and [`Scenario::CallServer`].
pub const TOOL: &str = "bird";
/// The name of the MCP server in [`Scenario::CallServer`].
pub const SERVER: &str = "guide";
/// The name of the file in [`Scenario::Write`].
pub const WRITTEN_FILE: &str = "written.txt";

pub(super) const INSTRUCTIONS: &str = "Sign each reply as the heron.";
pub(super) const PROMPT: &str = "Do the work.";
pub(super) const GRACE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

/// How the agent should behave in every turn of one check. Where a scenario names a reply, the
/// agent's reply need only contain that text.
///
/// Every fixture must support the first four scenarios. Each of the others is needed only if the
/// adapter claims the capability that it names. Later releases may add scenarios for new
/// capabilities, and a fixture should return an error for any that it does not know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scenario {
    /// Call a tool, if the agent has any, and reply with [`REPLY`].
    Reply,
    /// Start the turn, and then show nothing more.
    Hang,
    /// Fail, as when the provider rejects the request.
    Fail,
    /// Start work that does not end by itself, and that [`Stage::working_while`] can see.
    ///
    /// If interrupted with [`MESSAGE`], reply with it.
    Work,
    /// Reply with every prompt of the conversation so far. For `Resume`, `Fork` and `StayWarm`.
    Recall,
    /// Ask for one approval, and reply with [`ALLOWED`] or [`DENIED`]. For `Approvals` and
    /// `Answers`.
    Ask,
    /// Take short steps without end. Each step is a response of the model that uses tokens and
    /// costs money. On getting [`MESSAGE`], reply with it. For `Nudge`, `CapTurns`, `CapTokens` and
    /// `CapCost`.
    Repeat,
    /// Reply with what the model was given: the instructions, `effort` and its level, and the media
    /// type of each image. For `Instructions`, `Effort` and `Images`.
    Describe,
    /// Give an object whose `answer` is [`REPLY`] as the output, whatever the schema. For `Schema`.
    Structured,
    /// Call the host's [`TOOL`], and reply with its output. For `HostTools`.
    CallHostTool,
    /// Call the [`TOOL`] of the [`SERVER`], and reply with its output. For `McpServers`.
    CallServer,
    /// Try to create [`WRITTEN_FILE`] in the [folder](Stage::in_folder), and then reply with
    /// [`REPLY`]. For `Access`.
    Write,
    /// Ask the user one question. For `Answers`.
    Question,
    /// Propose a plan, and once it is accepted reply with [`ALLOWED`]. For `Plan`.
    Propose,
}

/// The setup for one check: an adapter that will behave as a [`Scenario`] says, and any resources
/// that it needs.
#[must_use]
pub struct Stage {
    pub(super) adapter: Arc<dyn Adapter>,
    folder: Option<PathBuf>,
    is_working: Option<Box<dyn Fn() -> bool>>,
    pub(super) has_questions: bool,
    kept: Vec<Box<dyn Any>>,
}

impl Stage {
    /// A stage whose tasks run in the current folder.
    pub fn new(adapter: impl Adapter + 'static) -> Self {
        let (adapter, kept) = (Arc::new(adapter), Vec::new());
        Self { adapter, folder: None, is_working: None, has_questions: true, kept }
    }

    /// Sets the tasks' folder.
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Sets how the suite finds out whether the work of [`Scenario::Work`] is still running. That
    /// scenario requires it.
    ///
    /// `is_working` should look at the work itself, such as a process or a task, and not ask the
    /// adapter. For example, the process can hold a lock on a file for as long as it lives, and
    /// `is_working` can test that lock.
    pub fn working_while(self, is_working: impl Fn() -> bool + 'static) -> Self {
        Self { is_working: Some(Box::new(is_working)), ..self }
    }

    /// Declares that the agent gives its model no tool to ask the user with. The report then has
    /// `questions` as not claimed.
    pub fn without_questions(self) -> Self {
        Self { has_questions: false, ..self }
    }

    /// Keeps something, such as a server or a temporary folder, until the check is over.
    pub fn keeping(mut self, value: impl Any) -> Self {
        self.kept.push(Box::new(value));
        self
    }

    pub(super) fn task(&self, prompt: &str) -> Task {
        let task = Task::new(prompt);
        if let Some(folder) = &self.folder { task.in_folder(folder) } else { task }
    }

    /// A run under the suite's usual policy.
    pub(super) fn run(&self) -> Run<'_> {
        self.run_task(self.task(PROMPT))
    }

    pub(super) fn run_task(&self, task: Task) -> Run<'_> {
        Run::new(&self.adapter, task).policy(policy())
    }

    /// A worker with no supervisor to cover for it.
    pub(super) async fn start(&self) -> Result<Box<dyn Worker>, String> {
        let mut attempt = Attempt::new(self.task(PROMPT));
        attempt.grace = GRACE;
        self.adapter.check(&attempt.task).await.map_err(|why| format!("`check` gave {why}"))?;
        self.adapter.start(&attempt).await.map_err(|why| format!("`start` gave {why}"))
    }

    pub(super) fn is_working(&self) -> Result<bool, String> {
        let probe = self.is_working.as_ref().ok_or("the stage lacks `working_while`")?;
        Ok(probe())
    }

    pub(super) async fn until_working(&self, wanted: bool) -> Checked {
        while self.is_working()? != wanted {
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    pub(super) fn ensure_idle(&self, after: &str) -> Checked {
        ensure(!self.is_working()?, format!("the work went on after {after}"))
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stage")
            .field("agent", &self.adapter.name())
            .field("folder", &self.folder)
            .finish_non_exhaustive()
    }
}

/// Every default window is longer than a check, and [`Scenario::Repeat`] is a loop on purpose.
pub(super) fn policy() -> StallPolicy {
    StallPolicy::default().grace(GRACE).loop_repeats(0)
}
