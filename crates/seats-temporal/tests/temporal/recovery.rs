//! Retries, caps and hand-offs, with a host's own adapters.

use std::time::{Duration, SystemTime};

use futures::future::{join, join_all};
use seats_core::{
    Account, Adapter as _, Capability, Event, Failure, FailureKind, Record, RetryCause, Run, Task,
    Usage, Warning,
};
use seats_temporal::{Host, RunRequest, RunWorkflow, supervise};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

use crate::rig::*;

fn host(name: &str, agents: &[(&str, &Scripted)]) -> Host {
    agents.iter().fold(Host::new(name), |host, (name, agent)| {
        let agent = (*agent).clone().with_name(*name);
        host.agent(*name, move |_| Ok(Box::new(agent.clone())))
    })
}

/// Starts the conversation `c`, and speaks once at the cost of a turn.
fn working() -> Script {
    Script::new().events([
        Event::Conversation { id: "c".into() },
        Event::TurnStarted,
        Event::Message { text: "working".into() },
        Event::Usage(Usage::default().with_turns(1)),
    ])
}

fn failing(kind: FailureKind) -> Script {
    working().event(Event::Failed(Failure::new(kind, "as scripted")))
}

async fn run(agent: &Scripted, input: Value) -> Record {
    let rig = Rig::new().await;
    rig.serving(host("a", &[("own", agent)]), rig.run(input)).await
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn only_what_may_be_retried_is_and_by_one_layer() {
    use FailureKind::*;
    let retried = [Stuck, Exited, ProviderUnavailable, RateLimited].map(|kind| (kind, 3));
    let not_retried = [
        Timeout,
        Protocol,
        Refusal,
        EmptyReply,
        RefusalRetryLoop,
        MaxTokens,
        Budget,
        Looping,
        Unsupported,
        NotInstalled,
        NotAuthenticated,
        Quota,
        Adapter,
        Rejected,
        Setup,
        Blocked,
    ];
    let cases = retried.into_iter().chain(not_retried.map(|kind| (kind, 1)));
    let cases: Vec<_> = cases.map(|(kind, n)| (kind, n, Scripted::new(failing(kind)))).collect();
    let agents: Vec<_> = cases.iter().map(|(kind, _, agent)| (kind.name(), agent)).collect();

    let rig = Rig::new().await;
    let checks = cases.iter().map(async |(kind, attempts, agent)| {
        let record = rig.run(json!({"agent": kind.name(), "prompt": "work", "retries": 2})).await;
        assert_eq!((record.failure_kind(), record.attempts), (Some(*kind), *attempts));
        assert_eq!(record.usage.turns, Some(u64::from(*attempts)), "{kind}");
        assert_eq!(agent.attempts().len(), *attempts as usize, "{kind}");
    });
    rig.serving(host("a", &agents), join_all(checks)).await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_providers_retry_time_is_honoured_unless_it_is_past_the_wall_clock() {
    let limited_until = |time| {
        let failure = Failure::new(FailureKind::RateLimited, "429").with_retry_at(time);
        Scripted::new(working().event(Event::Failed(failure))).then(Script::new().reply("done"))
    };
    let input = json!({"agent": "own", "prompt": "work", "retries": 1});

    let lifted = SystemTime::now() + Duration::from_secs(10);
    assert_eq!(run(&limited_until(lifted), input.clone()).await.attempts, 2);
    assert!(SystemTime::now() >= lifted);

    let tomorrow = SystemTime::now() + Duration::from_secs(24 * 60 * 60);
    let record = run(&limited_until(tomorrow), input).await;
    assert_eq!((record.attempts, record.failure.unwrap().retry_at()), (1, Some(tomorrow)));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn caps_and_the_wall_clock_hold_over_all_attempts() {
    let agent =
        Scripted::new(failing(FailureKind::Exited)).with_capabilities([Capability::CapTurns]);
    let record = run(&agent, json!({"agent": "own", "retries": 9, "max_turns": 2})).await;
    assert_eq!((record.failure_kind(), agent.attempts().len()), (Some(FailureKind::Budget), 2));

    let slow = working().sleep(Duration::from_secs(3));
    let agent = Scripted::new(slow.event(Event::Failed(Failure::new(FailureKind::Exited, "x"))));
    let record = run(&agent, json!({"agent": "own", "retries": 9, "timeout": "6s"})).await;
    assert_eq!(record.failure_kind(), Some(FailureKind::Timeout));
    assert!(record.attempts <= 2 && record.duration >= Duration::from_secs(6), "{record:?}");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_refused_resume_starts_afresh_and_the_record_keeps_what_came_before() {
    let drift = Event::Unknown { kind: "novel".into(), raw: String::new() };
    let refusal = Event::Failed(Failure::new(FailureKind::Setup, "no such conversation"));
    let agent = Scripted::new(working().event(drift))
        .then(Script::new().event(refusal))
        .then(Script::new().reply("done"))
        .with_capabilities([Capability::Resume]);
    let record = run(&agent, json!({"agent": "own", "prompt": "work", "retries": 3})).await;

    let earlier: Vec<_> = record.earlier_failures.iter().map(Failure::kind).collect();
    assert_eq!(earlier, [FailureKind::Exited, FailureKind::Setup]);
    assert_eq!((record.failure, record.warnings), (None, vec![Warning::ProtocolDrift]));
    let last = &agent.attempts()[2].task;
    assert_eq!((last.prompt(), last.conversation_id(), last.has_begun()), ("work", None, true));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn spending_that_is_unknown_leaves_nothing_of_a_cap() {
    let unpriced = working().event(Event::Usage(Usage::default().with_tokens(100_000, 10)));
    let agent = Scripted::new(unpriced).with_capabilities([Capability::CapCost]);
    let record = run(&agent, json!({"agent": "own", "retries": 3, "max_cost_usd": 1})).await;
    assert_eq!((record.failure_kind(), agent.attempts().len()), (Some(FailureKind::Budget), 1));
    assert!(record.cost_is_partial);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn the_fallback_takes_over_after_the_retries_and_never_a_refusal() {
    let [down, refusing] = [FailureKind::ProviderUnavailable, FailureKind::Refusal]
        .map(|kind| Scripted::new(failing(kind)).with_capabilities([Capability::Resume]));
    let spare = Scripted::new(Script::new().reply("done"));
    let host = host("a", &[("down", &down), ("refusing", &refusing), ("spare", &spare)]);
    let input =
        |agent| json!({"agent": agent, "prompt": "work", "retries": 1, "fallback": "spare"});

    let rig = Rig::new().await;
    let both = async { (rig.run(input("down")).await, rig.run(input("refusing")).await) };
    let (handed_off, refused) = rig.serving(host, both).await;
    assert_eq!((&*handed_off.agent, handed_off.attempts), ("spare", 3));
    assert_eq!((handed_off.usage.turns, handed_off.reply.as_deref()), (Some(2), Some("done")));
    assert_eq!((refused.failure_kind(), refused.attempts), (Some(FailureKind::Refusal), 1));
    let [only] = &spare.attempts()[..] else { panic!("{:?}", spare.attempts()) };
    assert_eq!((only.task.prompt(), only.task.conversation_id()), ("work", None));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn heartbeats_carry_the_conversation_which_only_its_own_host_resumes() {
    let rig = Rig::new().await;
    let agent = Scripted::new(working().hang()).with_capabilities([Capability::Resume]);
    let run =
        rig.start(RunWorkflow::run, json!({"agent": "own", "prompt": "work", "retries": 9})).await;
    let last_heartbeat = async || {
        let description = run.describe(Default::default()).await.unwrap().into_raw();
        let details = description.pending_activities.first()?.heartbeat_details.clone()?;
        serde_json::from_slice::<Value>(&details.payloads[0].data).ok()
    };

    for (attempts, name) in (1..).zip(["a", "a", "b"]) {
        let is_beating = until(async || {
            last_heartbeat().await.is_some_and(|beat| {
                (&beat["attempts"], &beat["host"]) == (&attempts.into(), &name.into())
                    && (&beat["state"], &beat["conversation_id"])
                        == (&"WORKING".into(), &"c".into())
            })
        });
        rig.serving(host(name, &[("own", &agent)]), is_beating).await;
    }
    let attempts = agent.attempts();
    let starts =
        attempts.iter().map(|made| (made.task.conversation_id(), made.task.prompt() == "work"));
    assert_eq!(starts.collect::<Vec<_>>(), [(None, true), (Some("c"), false), (None, true)]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_worker_that_may_still_run_is_not_retried_and_nor_is_a_hosts_refusal() {
    let agent = Scripted::new(failing(FailureKind::RateLimited).ignores_stop());
    let host = host("a", &[("own", &agent)])
        .agent("busy", |request| Err(Failure::new(FailureKind::RateLimited, &request.args[0])));
    let stubborn = json!({"agent": "own", "retries": 2, "fallback": "own", "grace": 0});
    let refused = json!({"agent": "busy", "args": ["no key is free"]});

    let rig = Rig::new().await;
    let (stubborn, refused) = rig.serving(host, join(rig.run(stubborn), rig.run(refused))).await;
    assert!(stubborn.may_be_running && agent.attempts().len() == 1, "{stubborn:?}");
    assert_eq!(refused.failure.unwrap().to_string(), "rate_limited: no key is free");
}

#[workflow]
#[derive(Default)]
struct WriteAndReview;

#[workflow_methods]
impl WriteAndReview {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, task: String) -> WorkflowResult<Record> {
        let draft = supervise(ctx, RunRequest::new("own", task)).await.reply.unwrap_or_default();
        Ok(supervise(ctx, RunRequest::new("own", draft)).await)
    }
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn the_activity_serves_a_hosts_own_worker_and_workflow() {
    let (rig, runtime) =
        (Rig::new().await, Runtime::from_current_tokio(Default::default()).unwrap());
    let agent = Scripted::new(Script::new().reply("draft")).then(Script::new().reply("approved"));
    let options = WorkerOptions::new(&rig.queue).register_activities(host("a", &[("own", &agent)]));
    let options = options.register_workflow::<WriteAndReview>().unwrap().build();
    let mut worker = Worker::new(&runtime, rig.client.clone(), options).unwrap();

    let run = rig.start(WriteAndReview::run, "write".to_owned()).await;
    let record = tokio::select! {
        record = result(&run) => record,
        ended = worker.run() => panic!("{ended:?}"),
    };
    assert_eq!(record.reply.as_deref(), Some("approved"));
    assert_eq!(agent.attempts()[1].task.prompt(), "draft");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_workers_runs_of_one_agent_share_what_they_learn() {
    let spent = Scripted::new(failing(FailureKind::Quota));
    let other = Scripted::new(Script::new().reply("done"));
    let rig = Rig::new().await;
    let runs = async {
        let plain = json!({"agent": "spent", "retries": 2});
        let with_fallback = json!({"agent": "spent", "fallback": "other"});
        let other_model = json!({"agent": "spent", "model": "small"});
        let first = rig.run(plain.clone()).await;
        [first, rig.run(plain).await, rig.run(with_fallback).await, rig.run(other_model).await]
    };
    let records = rig.serving(host("a", &[("spent", &spent), ("other", &other)]), runs).await;

    let quota = Some(FailureKind::Quota);
    let endings = records.map(|record| (record.failure_kind(), record.attempts));
    assert_eq!(endings, [(quota, 1), (quota, 0), (None, 1), (quota, 1)]);
    assert_eq!(spent.attempts().len(), 2);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_run_stands_down_within_its_attempt_and_keeps_its_retries() {
    let outage = Failure::new(FailureKind::ProviderUnavailable, "503");
    let retry = Event::Retry { cause: RetryCause::Error(outage), delay: Duration::from_secs(5) };
    let retrying = working().every(Duration::from_millis(100), retry);
    let agent = Scripted::new(retrying.clone()).then(failing(FailureKind::Exited));
    let agent = agent.then(Script::new().reply("done")).with_capabilities([Capability::Resume]);
    let (rig, account) = (Rig::new().await, Account::new());
    let status = async || account.status().await.unwrap();
    let runs = async {
        let run = rig.start(RunWorkflow::run, json!({"agent": "own", "retries": 1})).await;
        until(async || status().await.probe.is_some()).await;
        // A run of this process becomes the probe in its place, and is then dropped.
        account.clear().await.unwrap();
        let probe = Run::new(Scripted::new(retrying).on_account(&account), Task::default());
        tokio::select! {
            record = probe.supervise() => panic!("{record:?}"),
            () = until(async || status().await.waiting == 1) => {}
        }
        result(&run).await
    };
    let host = host("a", &[("own", &agent)]).account("own", account.clone());
    let record = rig.serving(host, runs).await;
    assert_eq!((record.reply.as_deref(), agent.attempts().len()), (Some("done"), 3));
}
