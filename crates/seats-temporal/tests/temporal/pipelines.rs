//! `seats_pipeline`, in a real git work tree.

use seats_core::pipeline::Report;
use seats_core::{Approval, Capability, Control, Decision, Event, Request, State};
use seats_temporal::{Host, Input, PipelineWorkflow};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use temporalio_client::errors::WorkflowGetResultError;

use crate::rig::*;

const PHASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/temporal/phase.sh");

/// A new repository, and an input whose phases each have one gate.
fn packet(rig: &Rig, phases: &[(&str, &str)]) -> Value {
    let repository = tempfile::tempdir_in(rig.path("")).unwrap().keep();
    let script =
        "git init -q && git -c user.name=t -c user.email=t@example.com commit -qm a --allow-empty";
    let mut git = std::process::Command::new("sh");
    assert!(git.args(["-c", script]).current_dir(&repository).status().unwrap().success());
    let phase = |(id, gate): &(&str, &str)| json!({"id": id, "prompt": "Do it", "gates": [gate]});
    json!({
        "heartbeat": "12s",
        "packet": {"id": "p", "repository": repository, "task": "The task"},
        "grant": {"write": ["src/**"]},
        "worker": {"agent": "command", "args": ["sh", PHASE]},
        "phase": phases.iter().map(phase).collect::<Vec<_>>(),
    })
}

async fn last_report(rig: &Rig, input: &Value) -> Report {
    result(&rig.start(PipelineWorkflow::run, input.clone()).await).await.report.unwrap()
}

async fn refusal(rig: &Rig, input: Value) -> String {
    let pipeline = rig.start(PipelineWorkflow::run, input).await;
    match soon(pipeline.get_result(Default::default())).await {
        Err(WorkflowGetResultError::Failed(error)) => error.failure().message.clone(),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn phases_run_in_order_on_one_host_also_after_it_is_killed() {
    let rig = Rig::new().await;
    rig.touch("hold");
    let mut workers = ["a", "b"].map(|host| (host, rig.worker(host, "--agent command")));
    let phases = [("first", "test -e src/first"), ("held", "true"), ("last", "test -e src/held")];
    let pipeline = rig.start(PipelineWorkflow::run, packet(&rig, &phases)).await;
    let status = async || pipeline.query(PipelineWorkflow::status, (), Default::default()).await;
    until(async || {
        let report = status().await.ok().and_then(|status| status.report);
        report.is_some_and(|report| (&*report.phase, report.state) == ("held", State::Working))
    })
    .await;
    until(async || rig.count("began") == 2).await;

    let chosen = status().await.unwrap().host.unwrap();
    let (host, worker) = workers.iter_mut().find(|(host, _)| *host == chosen).unwrap();
    worker.kill().await.unwrap();
    until(async || !rig.is_alive("phase")).await;
    std::fs::remove_file(rig.path("hold")).unwrap();
    *worker = rig.worker(host, "--agent command");

    assert_eq!(result(&pipeline).await.report.unwrap().state, State::Done);
    assert_eq!(
        rig.ledger(),
        ["first", "held", "held", "last"].map(|id| format!("{id} {host} began"))
    );
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn receipts_scope_and_gates_stop_it_and_it_can_be_resumed() {
    let rig = Rig::new().await;
    let _workers = ["a", "b", "c"].map(|host| rig.worker(host, "--agent command"));
    for (id, state) in [("forgets", State::FailedInfrastructure), ("strays", State::BlockedScope)] {
        assert_eq!(last_report(&rig, &packet(&rig, &[(id, "true")])).await.state, state);
    }

    let mut input = packet(&rig, &[("gated", "echo evidence; test -e ../mended")]);
    let report = last_report(&rig, &input).await;
    assert_eq!(
        (report.state, report.evidence.as_deref()),
        (State::BlockedGate, Some("evidence\n"))
    );
    rig.touch("mended");
    // Every host has the work tree, and any but the first would start afresh and finish.
    for _ in 0..3 {
        assert_eq!(last_report(&rig, &input).await.state, State::BlockedGate);
    }
    input["resume"] = true.into();
    assert_eq!(last_report(&rig, &input).await.state, State::Done);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn cancelling_stops_the_worker() {
    let rig = Rig::new().await;
    rig.touch("hold");
    let _a = rig.worker("a", "--agent command");
    let pipeline = rig.start(PipelineWorkflow::run, packet(&rig, &[("held", "true")])).await;
    until(async || rig.count("began") == 1).await;

    pipeline.cancel(Default::default()).await.unwrap();
    let ending = soon(pipeline.get_result(Default::default())).await;
    assert!(matches!(ending, Err(WorkflowGetResultError::Cancelled { .. })), "{ending:?}");
    assert!(!rig.is_alive("phase"));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn signals_answer_the_request_that_the_status_shows() {
    let ask = |line: &str| {
        let request = Request::Command { line: line.into(), cwd: None };
        Event::ApprovalRequested(Approval::new(line, request))
    };
    let script = Script::new().events([Event::TurnStarted, ask("make")]).await_control();
    let script = script.event(ask("git push")).await_control().reply("done");
    let agent = Scripted::new(script).with_capabilities([Capability::Approvals]);
    let (rig, served) = (Rig::new().await, agent.clone());
    let host = Host::new("a").agent("own", move |_| Ok(Box::new(served.clone())));
    let mut input = packet(&rig, &[("asks", "true")]);
    input["worker"] = json!({"agent": "own"});

    let pipeline = rig.start(PipelineWorkflow::run, input).await;
    let status = async || pipeline.query(PipelineWorkflow::status, (), Default::default()).await;
    let question = async |request: &str| loop {
        let questions = status().await.ok().and_then(|now| now.report).map(|now| now.questions);
        match questions.as_deref() {
            Some([only]) if only.request == request => return only.id.clone(),
            _ => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
        }
    };
    let approve = async |id: Value| {
        pipeline.signal(PipelineWorkflow::approve, id.into(), Default::default()).await.unwrap();
    };
    let answer = async {
        let first = question("make").await;
        let wrong =
            [(json!("x"), "no such"), (json!(7), "a JSON string"), (json!(null), "give the")];
        for (wrong, words) in wrong {
            approve(wrong).await;
            assert!(status().await.unwrap().unanswered.unwrap().contains(words));
        }
        approve(first.into()).await;
        question("git push").await;
        let no_id = Input::default();
        pipeline.signal(PipelineWorkflow::deny, no_id, Default::default()).await.unwrap();
        result(&pipeline).await
    };
    rig.serving(host.gate("true").state_folder(rig.path("state")), soon(answer)).await;

    let answers = [("make", Decision::Allow), ("git push", Decision::Deny)];
    let answers = answers.map(|(id, decision)| Control::Answer { id: id.into(), decision });
    assert_eq!((agent.controls(), agent.attempts().len()), (answers.into(), 1));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn what_cannot_run_fails_the_workflow_and_says_why() {
    let rig = Rig::new().await;
    let _a = rig.worker("a", "--gate true");
    let with = |pointer: &str, value: Value| {
        let mut input = packet(&rig, &[("only", "true")]);
        *input.pointer_mut(pointer).unwrap() = value;
        input
    };
    let cases = [
        (with("/phase/0/gates/0", json!("touch ../started")), "does not list the gate"),
        (with("/worker/agent", json!("command")), "does not run the agent"),
        (with("/worker", json!({"agent": "codex", "retries": 1})), "`retries` has no effect"),
        (
            with("/worker", json!({"agent": "codex", "fork": true})),
            "`fork` is refused in a pipeline",
        ),
        (with("/worker", json!({"agent": "codex", "via": "touch ../started"})), "`via` is refused"),
        (with("/phase", json!([])), "from 1 to 1000 phases"),
        (with("/phase/0/gates", json!("true")), "phase[0].gates: invalid type"),
        (with("/packet/repository", json!("repo")), "an absolute path"),
        (with("/packet/repository", json!(rig.path("missing"))), "no host that was asked"),
    ];
    for (input, words) in cases {
        let said = refusal(&rig, input).await;
        assert!(said.contains(words), "{said}");
    }
    assert!(rig.ledger().is_empty() && !rig.path("started").exists());
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn mcp_servers_that_a_worker_could_edit_are_refused() {
    let rig = Rig::new().await;
    let _a = rig.worker("a", "--agent command --agent codex");
    let mut input = packet(&rig, &[("only", "true")]);
    input["worker"] = json!({"agent": "codex", "mcp": "servers.json"});
    let said = refusal(&rig, input).await;
    assert!(said.contains("`mcp` must be outside the repository"), "{said}");
}
