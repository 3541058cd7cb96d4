//! A scripted worker that also sees its processes and connections.

use std::sync::Arc;
use std::time::Duration;

use seats_core::{
    Activity, Adapter, Attempt, Capability, Cause, Control, Event, Failure, Inspection,
    QuietCommand, Record, Run, RunningCall, StallPolicy, Task, ToolCall, ToolKind, Traffic,
    WaitingProcess, Worker, async_trait,
};
use seats_testkit::{Script, Scripted};
use tokio::time::{Instant, sleep};

#[derive(Clone, Default)]
pub(crate) struct Sight {
    pub(crate) commands: Vec<QuietCommand>,
    pub(crate) traffic: Traffic,
    /// How long an inspection takes.
    pub(crate) takes: Duration,
    pub(crate) panics: bool,
}

impl Sight {
    pub(crate) fn of(commands: impl IntoIterator<Item = QuietCommand>) -> Self {
        Self { commands: commands.into_iter().collect(), ..Self::default() }
    }
}

impl From<Traffic> for Sight {
    fn from(traffic: Traffic) -> Self {
        Self { traffic, ..Self::default() }
    }
}

/// A command that can be stopped, and is blocked if that is usual for its cause.
pub(crate) fn quiet(cause: Cause, line: &str) -> QuietCommand {
    let mut command = QuietCommand::default();
    (command.diagnosis.cause, command.diagnosis.summary) = (cause, format!("`{line}` waits"));
    command.diagnosis.processes.push(WaitingProcess::new(7, line, "something"));
    command.is_blocked =
        matches!(cause, Cause::Input | Cause::Deadlock | Cause::Server | Cause::Watch);
    (command.command_line, command.stop_id) = (line.to_owned(), Some(line.len() as u64));
    command
}

pub(crate) fn shell(id: &str, line: &str) -> Event {
    let input = serde_json::json!({"command": line}).to_string();
    Event::ToolStarted(ToolCall::new(id, ToolKind::Command, "Bash").with_input(input))
}

/// What is seen, by the whole seconds since the worker started.
type Sights = Arc<dyn Fn(u64) -> Sight + Send + Sync>;

pub(crate) struct Seeing {
    pub(crate) scripted: Scripted,
    sights: Sights,
}

impl Seeing {
    pub(crate) fn new(script: Script, at: impl Fn(u64) -> Sight + Send + Sync + 'static) -> Self {
        Self { scripted: Scripted::new(script), sights: Arc::new(at) }
    }

    pub(crate) fn always(script: Script, sight: Sight) -> Self {
        Self::new(script, move |_| sight.clone())
    }

    pub(crate) async fn play(&self, policy: StallPolicy) -> Record {
        Run::new(self, Task::new("go")).policy(policy).supervise().await
    }
}

#[async_trait]
impl Adapter for Seeing {
    fn name(&self) -> &str {
        "seeing"
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::{Interrupt, Nudge, ProbeOwnWork, StopTools};
        matches!(capability, Interrupt | Nudge | ProbeOwnWork | StopTools)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let inner = self.scripted.start(attempt).await?;
        Ok(Box::new(SeeingWorker { inner, sights: self.sights.clone(), started: Instant::now() }))
    }
}

struct SeeingWorker {
    inner: Box<dyn Worker>,
    sights: Sights,
    started: Instant,
}

impl SeeingWorker {
    fn sight(&self) -> Sight {
        (self.sights)(self.started.elapsed().as_secs())
    }
}

#[async_trait]
impl Worker for SeeingWorker {
    async fn next_event(&mut self) -> Option<Event> {
        self.inner.next_event().await
    }

    fn control(&mut self, control: Control) {
        self.inner.control(control);
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        let mut activity = self.inner.activity(calls).await;
        activity.traffic = self.sight().traffic;
        activity
    }

    async fn inspect(&mut self, _: &[RunningCall], _: Duration) -> Inspection {
        let Sight { commands, traffic, takes, panics } = self.sight();
        assert!(!panics, "the test said to");
        sleep(takes).await;
        let mut inspection = Inspection::default();
        (inspection.commands, inspection.traffic) = (commands, traffic);
        inspection
    }
}
