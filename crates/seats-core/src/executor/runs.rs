//! The built-in actions on runs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Action, ActionError, ActionRequest, Executor, Names};
use crate::contract::adapter::Adapter;
use crate::contract::record::Record;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::supervise::{self, Handle};

/// What `resume_run` may continue. The agent supplies the message, and the host everything else.
pub struct Conversation {
    turns: supervise::Conversation,
    /// Locked while a turn runs.
    task: Mutex<Task>,
    on_end: Box<dyn Fn(&Record) + Send + Sync>,
}

impl Conversation {
    /// The task gives the folder, the grant, the options and, through [`Task::resuming`], the
    /// conversation. Its prompt and images are not used, and a fork is made only once.
    pub fn new(adapter: impl Adapter + 'static, task: Task) -> Self {
        Self {
            // The next action may never come, and the host may resume the conversation itself.
            turns: supervise::Conversation::new(adapter).stay_warm(false),
            task: Mutex::new(task),
            on_end: Box::new(|_| {}),
        }
    }

    /// Sets the policy of each turn.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { turns: self.turns.policy(policy), ..self }
    }

    /// Sets a function that is called with each turn's record.
    #[must_use]
    pub fn on_end(self, notice: impl Fn(&Record) + Send + Sync + 'static) -> Self {
        Self { on_end: Box::new(notice), ..self }
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversation").field("task", &self.task).finish_non_exhaustive()
    }
}

impl Executor {
    /// Lets `nudge_run` and `interrupt_run` reach a run by this name, in place of any that had it.
    pub fn register_run(&self, name: impl Into<String>, handle: Handle) {
        self.runs.live.insert(name.into(), handle);
    }

    /// Lets `resume_run` continue a conversation by this name. The action lasts as long as the
    /// turn, an hour at most by default. Meanwhile `nudge_run` and `interrupt_run` can reach that
    /// turn by the same name.
    pub fn register_conversation(&self, name: impl Into<String>, conversation: Conversation) {
        self.runs.conversations.insert(name.into(), Arc::new(conversation));
    }

    /// Unregisters the run and the conversation of this name, so that actions cannot reach them.
    pub fn forget_run(&self, name: &str) {
        self.runs.live.remove(name);
        self.runs.conversations.remove(name);
    }

    pub(super) fn with_run_actions(self) -> Self {
        let runs = self.runs.clone();
        self.action("nudge_run", Steer { runs: runs.live.clone(), interrupts: false })
            .action("interrupt_run", Steer { runs: runs.live.clone(), interrupts: true })
            .action("resume_run", Resume(runs))
    }
}

#[derive(Clone)]
pub(super) struct Runs {
    live: Names<Handle>,
    conversations: Names<Arc<Conversation>>,
}

impl Runs {
    pub(super) fn new() -> Self {
        Self { live: Names::new("run"), conversations: Names::new("resumable run") }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    run: String,
    message: String,
}

impl Fields {
    fn of(request: &ActionRequest) -> Result<Self, ActionError> {
        let Self { run, message } = request.fields()?;
        if message.trim().is_empty() {
            return Err("the message is blank".into());
        }
        // The prefix keeps the agent from taking the message for its user's words, and the CLI from
        // taking it for a slash command.
        Ok(Self { run, message: format!("From the supervising agent: {message}") })
    }
}

struct Steer {
    runs: Names<Handle>,
    interrupts: bool,
}

#[async_trait]
impl Action for Steer {
    fn describe(&self) -> String {
        let effect = match self.interrupts {
            true => "Stops a run's turn and its tools, and continues with your message",
            false => "Adds your message to a run's turn",
        };
        format!("{effect}. Fields: `run` ({}) and `message`.", self.runs.choices())
    }

    fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
        self.runs.get(&Fields::of(request)?.run).map(drop)
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let Fields { run, message } = Fields::of(request)?;
        let handle = self.runs.get(&run)?;
        Ok(match self.interrupts {
            true => handle.interrupt(message).await,
            false => handle.nudge(message).await,
        }?)
    }
}

struct Resume(Runs);

#[async_trait]
impl Action for Resume {
    fn describe(&self) -> String {
        format!(
            "Continues a run that has ended, in a new turn. Fields: `run` ({}) and `message`.",
            self.0.conversations.choices()
        )
    }

    fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
        self.0.conversations.get(&Fields::of(request)?.run).map(drop)
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let Fields { run: name, message } = Fields::of(request)?;
        let conversation = self.0.conversations.get(&name)?;
        let is_idle = self.0.live.get(&name).ok().is_none_or(|run| run.has_ended());
        let task = conversation.task.try_lock().ok().filter(|_| is_idle);
        let task = task.ok_or("the run has not ended; nudge or interrupt it")?;
        let run = conversation.turns.turn(task.follow_up(message));
        self.0.live.insert(name, run.handle());
        let record = request.runs.supervise(run).await;
        (conversation.on_end)(&record);
        Ok(record.into_result().map(drop)?)
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs(60 * 60)
    }
}
