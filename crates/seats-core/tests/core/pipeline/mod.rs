//! Pipelines, with scripted workers and a make-believe repository.

mod guards;
mod idle;
mod options;
mod people;
mod phases;
mod recovery;
#[cfg(feature = "executor")]
mod supervised;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use seats_core::pipeline::{Phase, Pipeline, Plan, Report, TickAction, Workspace};
use seats_core::{Adapter, FailureKind, Journal, StallPolicy, State, Task, async_trait};
use seats_core::{Event, ToolCall, ToolKind, Visibility};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::support::{failing, secs, turn};

const WINDOW: u64 = 10;

/// Every gate passes but `false` and `hang`, and a test says what has changed.
#[derive(Clone)]
struct Repository {
    folder: Arc<TempDir>,
    changes: Arc<Mutex<Vec<String>>>,
    branch: Arc<Mutex<&'static str>>,
}

#[async_trait]
impl Workspace for Repository {
    fn folder(&self) -> &Path {
        self.folder.path()
    }

    async fn branch(&self) -> io::Result<Option<String>> {
        Ok(Some(self.branch.lock().unwrap().to_string()))
    }

    async fn resolve(&self, _: &str) -> io::Result<String> {
        Ok("c0ffee".into())
    }

    async fn snapshot(&self) -> io::Result<String> {
        Ok(String::new())
    }

    async fn changes_since(&self, _: &str) -> io::Result<Vec<String>> {
        Ok(self.changes.lock().unwrap().clone())
    }

    fn gate(&self, command: &str) -> Box<dyn Adapter> {
        let silent_tool = Event::ToolStarted(ToolCall::new("gate", ToolKind::Command, command));
        let script = match command {
            "false" => failing(FailureKind::Exited),
            "hang" => turn().event(silent_tool).hang(),
            _ => turn().reply("passed"),
        };
        Box::new(Scripted::new(script).with_visibility(Visibility::Output))
    }

    async fn reclaim(&self, _: &Path) -> io::Result<bool> {
        Ok(true)
    }
}

struct Rig {
    repository: Repository,
    journal: Journal,
    agent: Scripted,
    pipeline: Pipeline,
}

impl Rig {
    fn new(plan: Plan, agent: Scripted) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let branch = Arc::new(Mutex::new("trunk"));
        let repository = Repository { folder, changes: Arc::default(), branch };
        let journal = Journal::in_memory().unwrap();
        let pipeline = Pipeline::new(plan, repository.clone(), journal.clone(), agent.clone());
        let policy = StallPolicy::default().stall(secs(WINDOW)).timeout(secs(5 * WINDOW));
        Self { repository, journal, agent, pipeline: pipeline.unwrap().policy(policy) }
    }

    fn with(self, change: impl FnOnce(Pipeline) -> Pipeline) -> Self {
        Self { pipeline: change(self.pipeline), ..self }
    }

    fn edit(&mut self, plan: Plan) {
        let (repository, journal) = (self.repository.clone(), self.journal.clone());
        self.pipeline = Pipeline::new(plan, repository, journal, self.agent.clone()).unwrap();
    }

    fn change(&self, paths: &[&str]) {
        *self.repository.changes.lock().unwrap() = paths.iter().map(|&path| path.into()).collect();
    }

    /// Starts the first worker.
    async fn start(&self) -> Task {
        self.pipeline.tick().await.unwrap();
        sleep(secs(1)).await;
        self.agent.attempts().remove(0).task
    }

    /// Runs to the end, with workers that write no receipts.
    async fn run(&self) -> Report {
        self.run_with(|_| {}).await
    }

    /// Runs to the end, and writes each worker's receipt for it.
    async fn run_signed(&self) -> Report {
        self.run_with(|_| sign(&self.agent)).await
    }

    async fn run_with(&self, watch: impl FnMut(&Report) + Send) -> Report {
        let run = timeout(secs(30 * WINDOW), self.pipeline.run(secs(1), watch));
        run.await.expect("it should have ended").unwrap()
    }

    /// What ticks did, other than wait.
    async fn actions(&self) -> Vec<TickAction> {
        let ticks = self.pipeline.history().await.unwrap().ticks;
        ticks.iter().map(|tick| tick.action).filter(|action| *action != TickAction::Wait).collect()
    }

    fn briefs(&self) -> Vec<String> {
        self.agent.attempts().iter().map(|attempt| attempt.task.prompt().to_owned()).collect()
    }
}

fn plan(phases: &[&str]) -> Plan {
    let phase = |id: &&str| Phase::new(*id, format!("Do {id}")).gate("make check");
    phases.iter().map(phase).fold(Plan::new("retries", "Add retries"), Plan::phase)
}

fn works() -> Script {
    turn().sleep(secs(3)).reply("done")
}

fn variable(task: &Task, name: &str) -> String {
    task.env().find(|(key, _)| *key == name).unwrap().1.to_str().unwrap().to_owned()
}

fn receipt_path(task: &Task) -> PathBuf {
    variable(task, "SEATS_RECEIPT").into()
}

fn receipt(task: &Task) -> Value {
    let [packet, phase, attempt] =
        ["SEATS_PACKET", "SEATS_PHASE", "SEATS_ATTEMPT"].map(|name| variable(task, name));
    json!({"packet": packet, "phase": phase, "attempt": attempt, "head": "c0ffee", "summary": "ok"})
}

fn sign(agent: &Scripted) {
    if let Some(attempt) = agent.attempts().last() {
        fs::write(receipt_path(&attempt.task), receipt(&attempt.task).to_string()).unwrap();
    }
}

#[track_caller]
fn assert_stopped(report: &Report, state: State, reason: &str) {
    let is_explained = report.reason.as_ref().is_some_and(|text| text.contains(reason));
    assert!(report.state == state && is_explained, "{report:?}");
}
