//! The journal: three pipelines that stopped mid-way, a pair, a batch and a supervisor's pass.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use seats_core::executor::{Action, ActionError, ActionRequest, BatchOutcome, Caps, Executor};
use seats_core::executor::{Mode, Refusal, StepStatus};
use seats_core::pairing::members;
use seats_core::pipeline::{Phase, Pipeline, Plan, Report, TickAction, Workspace};
use seats_core::session::{PassRequest, SessionError, Supervisor};
use seats_core::{Adapter, Decision, Event, FailureKind, Journal, State, Task, async_trait};
use seats_testkit::{Script, Scripted};
use serde_json::json;
use tempfile::TempDir;

use crate::stored;

const SECOND: Duration = Duration::from_secs(1);

/// When the supervisor's pass began, in milliseconds. All else was written within that second.
const WRITTEN_MS: u64 = 1_798_211_573_045;

/// Every gate passes.
struct Repository(PathBuf);

#[async_trait]
impl Workspace for Repository {
    fn folder(&self) -> &Path {
        &self.0
    }

    async fn branch(&self) -> io::Result<Option<String>> {
        Ok(Some("trunk".into()))
    }

    async fn resolve(&self, _: &str) -> io::Result<String> {
        Ok("c0ffee".into())
    }

    async fn snapshot(&self) -> io::Result<String> {
        Ok("snapshot-1".into())
    }

    async fn changes_since(&self, snapshot: &str) -> io::Result<Vec<String>> {
        assert_eq!(snapshot, "snapshot-1");
        Ok(Vec::new())
    }

    fn gate(&self, _: &str) -> Box<dyn Adapter> {
        Box::new(Scripted::new(Script::new().reply("passed")))
    }

    async fn reclaim(&self, _: &Path) -> io::Result<bool> {
        Ok(true)
    }
}

struct Rig {
    folder: TempDir,
    journal: Journal,
    agent: Scripted,
}

impl Rig {
    /// Opens a copy, in which only the repository's place and the batch's day are made present.
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [state, repository] = ["state", "repo"].map(|name| folder.path().join(name));
        [&state, &repository].into_iter().try_for_each(fs::create_dir).unwrap();
        let copy = state.join("journal.sqlite");
        fs::write(&copy, fs::read(stored("journal.sqlite")).unwrap()).unwrap();

        let database = rusqlite::Connection::open(copy).unwrap();
        let relocate = "UPDATE pipeline SET progress = replace(progress, '/srv/repo', ?)";
        database.execute(relocate, [repository.to_str()]).unwrap();
        database.execute("UPDATE executor_request SET at_ms = unixepoch() * 1000", []).unwrap();
        drop(database);

        let agent =
            Scripted::new(Script::new().event(Event::TurnStarted).sleep(3 * SECOND).reply("done"));
        Self { journal: Journal::open(state).await.unwrap(), folder, agent }
    }

    fn pipeline(&self, packet: &str) -> Pipeline {
        let plan = Plan::new(packet, "Add retries")
            .write(["src/**"])
            .phase(Phase::new("impl", "Write it").gate("make"))
            .phase(Phase::new("test", "Test it").gate("make test"))
            .phase(Phase::new("docs", "Describe it"));
        let repository = Repository(self.folder.path().join("repo"));
        Pipeline::new(plan, repository, self.journal.clone(), self.agent.clone()).unwrap()
    }

    /// Runs to the end, and returns the phases that a worker was started for.
    async fn finish(&self, pipeline: &Pipeline) -> Vec<String> {
        let sign = |_: &Report| {
            let Some(task) = self.agent.attempts().pop().map(|attempt| attempt.task) else {
                return;
            };
            let [packet, phase, attempt] =
                ["PACKET", "PHASE", "ATTEMPT"].map(|v| variable(&task, v));
            let receipt =
                json!({"packet": packet, "phase": phase, "attempt": attempt, "head": "c0ffee"});
            fs::write(variable(&task, "RECEIPT"), receipt.to_string()).unwrap();
        };
        let report = pipeline.run(SECOND, sign).await.unwrap();
        assert_eq!(report.state, State::Done, "{report:?}");
        self.agent.attempts().iter().map(|attempt| variable(&attempt.task, "PHASE")).collect()
    }
}

fn variable(task: &Task, name: &str) -> String {
    let (_, value) = task.env().find(|(key, _)| *key == &*format!("SEATS_{name}")).unwrap();
    value.to_str().unwrap().to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_that_a_gate_stopped_has_its_evidence_and_carries_on() {
    let rig = Rig::new().await;
    let pipeline = rig.pipeline("retries");

    let report = pipeline.status().await.unwrap();
    assert_eq!((report.state, &*report.phase), (State::BlockedGate, "test"));
    assert_eq!(report.evidence.as_deref(), Some("1 test failed\n"));
    assert_eq!(report.phases[0].summary.as_deref(), Some("Did impl"));

    let history = pipeline.history().await.unwrap();
    let gates = history.gates.iter().map(|run| {
        (&*run.phase, &*run.command, run.failure.as_ref().map(|why| why.kind()), &*run.output)
    });
    let failed = ("test", "make test", Some(FailureKind::Exited), "1 test failed\n");
    assert_eq!(gates.collect::<Vec<_>>(), [("impl", "make", None, "built\n"), failed]);
    let actions: Vec<_> = history.ticks.iter().map(|tick| tick.action).collect();
    let (wait, verify) = (TickAction::Wait, TickAction::Verify);
    assert_eq!(
        actions,
        [TickAction::Start, wait, verify, TickAction::Advance, wait, verify, TickAction::Stop]
    );
    assert!(history.ticks[6].observation.gate_failure);
    assert_eq!(history.ticks[0].at, UNIX_EPOCH + Duration::from_millis(1_798_211_572_752));

    pipeline.resume().await.unwrap();
    assert_eq!(rig.finish(&pipeline).await, ["test", "docs"]);
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_that_waits_for_a_person_takes_the_answer() {
    let rig = Rig::new().await;
    let pipeline = rig.pipeline("asking");

    let report = pipeline.status().await.unwrap();
    assert_eq!((report.state, &*report.questions[0].request), (State::WaitingApproval, "git push"));
    pipeline.answer("c32f2b1a66f8", Decision::Allow).await.unwrap();
    assert_eq!(rig.finish(&pipeline).await, ["impl", "test", "docs"]);
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_whose_runner_died_restarts_its_phase() {
    let rig = Rig::new().await;
    let pipeline = rig.pipeline("crashed");

    assert_eq!(pipeline.tick().await.unwrap().action, TickAction::Restart);
    assert_eq!(rig.finish(&pipeline).await, ["impl", "test", "docs"]);
}

#[tokio::test]
async fn a_pair_has_its_roles_and_steers() {
    let rig = Rig::new().await;
    let all = members(&rig.journal, "01a2adc3-14b0-7464-ae0a-481fe507abb0").await.unwrap();
    let all: Vec<_> = all.iter().map(|one| (&*one.name, one.is_observer, one.steers)).collect();
    assert_eq!(all, [("fixer", false, 2), ("guard", true, 2), ("critic", true, 0)]);
}

#[tokio::test]
async fn a_batch_is_not_run_again_and_its_spending_counts() {
    struct Deploy;

    #[async_trait]
    impl Action for Deploy {
        fn describe(&self) -> String {
            "Deploys.".into()
        }

        async fn apply(&self, _: &ActionRequest) -> Result<(), ActionError> {
            Err("it ran again".into())
        }
    }

    let rig = Rig::new().await;
    let executor = Executor::new(rig.journal.clone(), Mode::Apply);
    let executor = executor.action("deploy", Deploy).cap("deploy", Caps::per_day(3));
    let requests =
        ["east", "west", "north"].map(|to| format!(r#"{{"action": "deploy", "to": "{to}"}}"#));
    let reply = format!("```supervisor-actions\n{}\n```", requests.join("\n"));

    let steps = executor.history(10).await.unwrap();
    assert!(steps.iter().map(|step| &step.request).eq(&requests));
    let ends: Vec<_> = steps.iter().map(|step| (step.status, step.detail.as_deref())).collect();
    let failed = (StepStatus::Failed, Some("the region is down"));
    assert_eq!(ends, [(StepStatus::Done, None), failed, (StepStatus::Skipped, None)]);
    assert_eq!(executor.execute("nightly", &reply).await.unwrap().requests(), steps);

    let next = executor.execute("next", &reply).await.unwrap();
    let is_capped =
        matches!(next, BatchOutcome::Refused { refusal: Refusal::DailyCap { spent: 2, .. }, .. });
    assert!(is_capped, "{next}");
}

#[tokio::test]
async fn the_cooldown_counts_from_the_stored_pass() {
    let (rig, century) = (Rig::new().await, 100 * 365 * 24 * 60 * 60 * SECOND);
    let executor = Executor::new(rig.journal.clone(), Mode::Preview);
    let supervisor = Supervisor::new(rig.journal.clone(), executor, rig.agent.clone());

    let skipped = supervisor.cooldown(century).submit(PassRequest::scheduled("Look")).await;
    let Err(SessionError::CoolingDown { left, .. }) = skipped else { panic!("{skipped:?}") };
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let since = now.abs_diff(Duration::from_millis(WRITTEN_MS));
    assert!((century - left).abs_diff(since) < 60 * SECOND, "{left:?}");
}
