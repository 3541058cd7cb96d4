//! Worker processes that die, lose the server, or are told to stop.

use seats_core::{FailureKind, Outcome, Record};
use seats_temporal::RunWorkflow;
use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::json;
use temporalio_client::errors::WorkflowGetResultError;

use crate::rig::*;

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn two_workers_share_100_runs_and_one_is_killed() {
    let rig = Rig::new().await;
    let mut runs = Vec::new();
    for id in 0..100 {
        runs.push(rig.start(RunWorkflow::run, job(&id.to_string(), "12s", 1)).await);
    }
    let [mut a, _b] = ["a", "b"].map(|host| rig.worker(host, "--agent command --max-runs 3"));
    until(async || rig.count("ended") >= 40 && rig.count("a ended") > 0).await;
    rig.touch("hold-a");
    until(async || rig.count("a held") == 3).await;
    a.kill().await.unwrap();

    let mut records = Vec::new();
    for run in &runs {
        records.push(result(run).await);
    }
    assert!(records.iter().all(|record| record.outcome == Outcome::Ok), "{records:?}");
    let ledger = rig.ledger();
    assert_eq!((rig.count("twice"), rig.count("ended")), (0, 100), "{ledger:?}");
    assert!((0..100).all(|id| !rig.is_alive(&id.to_string())));
    for held in ledger.iter().filter_map(|line| line.strip_suffix(" a held")) {
        let record = &records[held.parse::<usize>().unwrap()];
        assert_eq!(record.reply.as_deref(), Some("b"));
    }
    for host in ["a", "b"] {
        let (began, ended) = (format!("{host} began"), format!("{host} ended"));
        let change =
            |line: &String| i32::from(line.ends_with(&began)) - i32::from(line.ends_with(&ended));
        let at_once = ledger.iter().map(change).scan(0, |live, change| {
            *live += change;
            Some(*live)
        });
        assert_eq!(at_once.max(), Some(3), "on {host}");
    }
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_worker_that_lost_the_server_stops_its_run_before_it_starts_elsewhere() {
    let (rig, link) = (Rig::new().await, Proxy::new().await);
    rig.touch("hold-a");
    // Its second slot leaves a poll open, which the retry may be lost to.
    let _a = rig.worker_via(&link.address, "a", "--agent command --max-runs 2").spawn().unwrap();
    let run = rig.start(RunWorkflow::run, job("0", "12s", 1)).await;
    until(async || rig.count("a held") == 1).await;
    link.is_cut.send_replace(true);
    let mut b = rig.worker("b", "--agent command");

    assert_eq!(result(&run).await.reply.as_deref(), Some("b"));
    assert_eq!(rig.ledger(), ["0 a began", "0 a held", "0 b began", "0 b ended"]);

    signal(&b, "TERM");
    assert!(soon(b.wait()).await.unwrap().success());
    std::fs::remove_file(rig.path("hold-a")).unwrap();
    link.is_cut.send_replace(false);
    assert_eq!(rig.run(job("1", "12s", 0)).await.reply.as_deref(), Some("a"));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_lost_host_with_no_retries_left_gives_a_record() {
    let rig = Rig::new().await;
    rig.touch("hold-a");
    let mut a = rig.worker("a", "--agent command");
    let run = rig.start(RunWorkflow::run, job("0", "8s", 0)).await;
    until(async || rig.count("a held") == 1).await;
    a.kill().await.unwrap();
    let _b = rig.worker("b", "--agent command");

    let Record { failure, attempts, .. } = result(&run).await;
    assert_eq!(
        (&*failure.unwrap().to_string(), attempts),
        ("exited: its host was silent for 8s", 1)
    );
    assert!(!rig.is_alive("0") && rig.count("began") == 1);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn cancelling_or_terminating_the_workflow_stops_the_tree() {
    let rig = Rig::new().await;
    rig.touch("hold-a");
    let _a = rig.worker("a", "--agent command");
    let cancelled = rig.start(RunWorkflow::run, job("0", "12s", 5)).await;
    let terminated = rig.start(RunWorkflow::run, job("1", "12s", 5)).await;
    until(async || rig.count("held") == 2).await;

    cancelled.cancel(Default::default()).await.unwrap();
    let ending = soon(cancelled.get_result(Default::default())).await;
    assert!(!rig.is_alive("0") && rig.is_alive("1"));
    let Err(WorkflowGetResultError::Cancelled { details }) = ending else { panic!("{ending:?}") };
    let record: Record = details.deserialize().unwrap();
    assert_eq!(
        (record.outcome, record.attempts, record.survivors),
        (Outcome::Cancelled, 1, Some(0))
    );

    terminated.terminate(Default::default()).await.unwrap();
    until(async || !rig.is_alive("1")).await;
    assert_eq!(rig.count("began"), 2);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_worker_that_shuts_down_gives_its_run_back() {
    let rig = Rig::new().await;
    rig.touch("hold-a");
    let mut a = rig.worker("a", "--agent command");
    let retried = rig.start(RunWorkflow::run, job("0", "12s", 1)).await;
    let given_up = rig.start(RunWorkflow::run, job("1", "12s", 0)).await;
    until(async || rig.count("held") == 2).await;
    signal(&a, "TERM");
    assert!(soon(a.wait()).await.unwrap().success());
    assert!(!rig.is_alive("0") && !rig.is_alive("1"));

    let _b = rig.worker("b", "--agent command");
    let record = result(&retried).await;
    assert_eq!((record.reply.as_deref(), record.attempts), (Some("b"), 2));
    let failure = result(&given_up).await.failure.unwrap();
    assert_eq!(failure.to_string(), "exited: its host shut down");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_draining_worker_lets_its_run_finish() {
    let rig = Rig::new().await;
    let mut a = rig.worker("a", "--agent command --drain 10m");
    let script = "echo began >ledger; sleep 3; printf finished";
    let run = rig
        .start(RunWorkflow::run, json!({"agent": "command", "args": ["sh", "-c", script]}))
        .await;
    until(async || rig.count("began") == 1).await;
    signal(&a, "TERM");
    assert!(soon(a.wait()).await.unwrap().success());

    let _b = rig.worker("b", "");
    assert_eq!(result(&run).await.reply.as_deref(), Some("finished"));
}

#[tokio::test]
#[ignore = "needs a Temporal server and the real codex"]
async fn real_codex_hangs_and_is_resumed_by_a_retry() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let tool = Response::new().shell(format!("sh {:?} exit", escape.args(true)[0]));
    let script = [tool, Response::hang(), Response::reply("Done."), Response::hang()];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let (rig, home) = (Rig::new().await, AgentHome::codex(provider.url()).unwrap());
    let bin = home.bin();
    let path = format!("{}:{}", bin.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let _a = rig.worker_command("a", "").envs(home.env()).env("PATH", path).spawn().unwrap();
    let turn = |stall, retries| {
        let cwd = home.work_dir();
        json!({"agent": "codex", "prompt": "Do the work.", "cwd": cwd, "model-stall": stall, "retries": retries})
    };

    let record = rig.run(turn("15s", 1)).await;
    assert_eq!((record.reply.as_deref(), record.attempts), (Some("Done."), 2), "{record:?}");
    assert_eq!(record.usage.turns, Some(2));
    let resumed = provider.requests()[2].body().to_string();
    assert!(resumed.contains("Do the work.") && resumed.contains("was cut short"), "{resumed}");
    escape.ready().await;
    assert_eq!(escape.survivors(), [0; 0]);

    assert_eq!(rig.run(turn("5s", 0)).await.failure_kind(), Some(FailureKind::Stuck));
}

#[tokio::test]
#[ignore = "needs a Temporal server and the real gemini"]
async fn real_gemini_runs_by_its_preset_and_as_any_acp_agent() {
    let provider = FakeProvider::sequence([Response::reply("Done.")]).await.unwrap();
    let (rig, home) = (Rig::new().await, AgentHome::gemini(provider.url()).unwrap());
    let _a =
        rig.worker_command("a", "--agent gemini --agent acp").envs(home.env()).spawn().unwrap();
    let (bin, cwd) = (home.bin(), home.work_dir());

    let first =
        rig.run(json!({"agent": "gemini", "prompt": "First.", "cwd": cwd, "bin": bin})).await;
    let (id, args) = (first.conversation_id, json!([bin, "--acp"]));
    let input =
        json!({"agent": "acp", "prompt": "Second.", "cwd": cwd, "args": args, "resume": id});
    assert_eq!(rig.run(input).await.reply.as_deref(), Some("Done."));
    assert_eq!(provider.requests()[1].user_texts(), ["First.", "Second."]);
}

#[tokio::test]
#[ignore = "needs a Temporal server and the real codex"]
async fn real_codex_runs_over_exec() {
    let provider = FakeProvider::sequence([Response::reply("Done.")]).await.unwrap();
    let (rig, home) = (Rig::new().await, AgentHome::codex(provider.url()).unwrap());
    let _a =
        rig.worker_command("a", "--agent codex --agent command").envs(home.env()).spawn().unwrap();
    let (bin, cwd) = (home.bin(), home.work_dir());
    // Only `codex exec` takes this argument.
    let args = ["--skip-git-repo-check"];
    let input = json!({"agent": "codex", "prompt": "Go.", "bin": bin, "cwd": cwd, "args": args, "exec": true});
    assert_eq!(rig.run(input).await.into_result().unwrap(), "Done.");
}
