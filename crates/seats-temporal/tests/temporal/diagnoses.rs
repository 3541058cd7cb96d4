//! Diagnoses and stopped tools in a result.

use seats_core::{Capability, FailureKind};
use seats_temporal::Host;
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response, Script, Scripted};
use serde_json::json;

use crate::rig::*;

/// The first attempt has two tools stopped and then fails. Its retry has one stop left.
#[tokio::test]
#[ignore = "needs a Temporal server and the real codex"]
async fn attempts_share_the_three_stops_and_the_result_has_them_all() {
    let sleep = |seconds: u32| Response::new().shell(format!("sleep {seconds}"));
    let outage = Response::error(ProviderError::Overloaded);
    let script = [sleep(601), sleep(602), outage, sleep(603), sleep(604), Response::reply("Done.")];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let home = AgentHome::codex(provider.url()).unwrap().without_retries().unwrap();
    let rig = Rig::new().await;
    let _a =
        rig.worker_command("a", "--agent codex --agent command").envs(home.env()).spawn().unwrap();
    let input = json!({
        "agent": "codex", "prompt": "Go.", "bin": home.bin(), "cwd": home.work_dir(),
        "stop-tools": true, "tool-stall": "2s", "retries": 1,
    });
    let record = rig.run(input).await;

    assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Stuck), 2));
    let diagnoses = record.stopped_tools.iter().chain(&record.diagnosis);
    let calls: Vec<_> = diagnoses.map(|it| it.call.as_deref().unwrap_or_default()).collect();
    assert_eq!(calls.len(), 4, "{record:?}");
    assert!(calls.iter().zip(601..).all(|(call, n)| call.contains(&n.to_string())), "{calls:?}");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn an_agent_or_a_fallback_that_cannot_stop_a_tool_starts_nothing() {
    let rig = Rig::new().await;
    let plain = || Scripted::new(Script::new().reply("Done."));
    let able = move || plain().with_capabilities([Capability::StopTools]);
    let host = Host::new("a")
        .agent("able", move |_| Ok(Box::new(able())))
        .agent("plain", move |_| Ok(Box::new(plain())));
    let test = async {
        let refused = (Some(FailureKind::Unsupported), 0);
        for (agent, fallback, expected) in
            [("able", None, (None, 1)), ("plain", None, refused), ("able", Some("plain"), refused)]
        {
            let input =
                json!({"agent": agent, "fallback": fallback, "prompt": "Go.", "stop_tools": true});
            let record = rig.run(input).await;
            assert_eq!((record.failure_kind(), record.attempts), expected, "{record:?}");
        }
    };
    rig.serving(host, test).await;
}
