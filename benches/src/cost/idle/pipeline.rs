//! A pipeline that waits, on a real repository and journal.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use seats_adapters::{Command, GitWorkspace};
use seats_core::pipeline::{Phase, Pipeline, Plan, Report, TickAction};
use seats_core::{Adapter, Approval, Decision, Event, Journal, Request, RetryCause, State, Task};
use seats_testkit::{Script, Scripted};
use tempfile::TempDir;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::{Meter, offset, policy};
use crate::Outcome;
use crate::cost::system;
use crate::cost::table::Samples;

/// That of a pipeline file which names none.
const INTERVAL: Duration = Duration::from_secs(2);
const FILES: usize = 200;

const FIRST_COMMIT: &str = "git init -q && git add . &&
    git -c user.name=bench -c user.email=bench@localhost commit -q -m start";

const WRITE_RECEIPT: &str = r#"
    printf '{"packet": "%s", "phase": "%s", "attempt": "%s", "head": "%s"}' \
        "$SEATS_PACKET" "$SEATS_PHASE" "$SEATS_ATTEMPT" "$(git rev-parse HEAD)" >"$SEATS_RECEIPT"
"#;

pub(super) async fn cost(wait: &str, meter: &Meter) -> Outcome<[f64; 2]> {
    let retry = Event::Retry { cause: RetryCause::Unstated, delay: Duration::from_secs(600) };
    let worker: Arc<dyn Adapter> = match wait {
        "approval" => Arc::new(asking()),
        "provider" => Arc::new(Scripted::new(turn().event(retry).hang())),
        "gate" => Arc::new(shell(WRITE_RECEIPT)),
        _ => Arc::new(Command::new("sleep").arg("600")),
    };
    let scratch = repository().await?;
    let (pipeline, is_waiting) = (open(&scratch, worker).await?, Notify::new());
    let watch = |report: &Report| {
        let has_begun = match wait {
            "approval" => report.state == State::WaitingApproval,
            "gate" => report.action == TickAction::Verify,
            _ => true,
        };
        if has_begun {
            is_waiting.notify_one();
        }
    };
    let measure = async {
        is_waiting.notified().await;
        sleep(INTERVAL / 2).await;
        let mut keepers = system::children("self")?;
        keepers.retain(|pid| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name.trim() != "git")
        });
        meter.read(&keepers, &[]).await
    };
    let cost = tokio::select! {
        report = pipeline.run_through_approvals(INTERVAL, watch) => {
            Err(format!("the pipeline ended early: {report:?}").into())
        }
        cost = measure => cost,
    };
    pipeline.halt().await?;
    cost
}

/// The times that an answer and a halt take, from a second connection to the journal.
pub(super) async fn reactions(count: u32) -> Outcome<(Samples, Samples)> {
    let (mut answers, mut halts) = (Samples::default(), Samples::default());
    for sample in 0..count {
        let (scratch, worker) = (repository().await?, asking());
        let owner = open(&scratch, worker.clone()).await?;
        let person = open(&scratch, worker.clone()).await?;
        let report = owner.run(INTERVAL, |_| {}).await?;
        let question = report.questions.first().ok_or("nothing was asked")?;
        let pause = Duration::from_millis(300) + offset(sample, count);

        sleep(pause).await;
        let began = Instant::now();
        person.answer(&question.id, Decision::Allow).await?;
        while worker.controls().is_empty() {
            sleep(Duration::from_millis(1)).await;
        }
        answers.push(began.elapsed());

        sleep(pause).await;
        let began = Instant::now();
        let gone = async {
            while worker.live_workers() > 0 {
                sleep(Duration::from_millis(1)).await;
            }
            halts.push(began.elapsed());
            Ok(())
        };
        tokio::try_join!(person.halt(), gone)?;
    }
    Ok((answers, halts))
}

async fn repository() -> Outcome<TempDir> {
    let scratch = tempfile::tempdir()?;
    let repository = scratch.path().join("repo");
    fs::create_dir_all(repository.join("src"))?;
    for file in 0..FILES {
        fs::write(repository.join(format!("src/{file}.txt")), file.to_string())?;
    }
    let task = Task::default().in_folder(repository);
    seats_core::supervise_run(&shell(FIRST_COMMIT), task, &policy()).await.into_result()?;
    Ok(scratch)
}

async fn open(scratch: &TempDir, worker: impl Adapter + 'static) -> Outcome<Pipeline> {
    let phase = Phase::new("wait", "Wait").gate("sleep 600");
    let plan = Plan::new("idle", "Wait").write(["src/**"]).phase(phase);
    let (repository, state) = (scratch.path().join("repo"), scratch.path().join("state"));
    let workspace = GitWorkspace::open(repository, state.join("snapshots")).await?;
    Ok(Pipeline::new(plan, workspace, Journal::open(state).await?, worker)?.policy(policy()))
}

fn asking() -> Scripted {
    let request = Request::Other { description: "go on".to_owned() };
    let asked = Event::ApprovalRequested(Approval::new("1", request));
    Scripted::new(turn().event(asked).await_control().hang())
}

fn turn() -> Script {
    Script::new().event(Event::TurnStarted)
}

fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}
