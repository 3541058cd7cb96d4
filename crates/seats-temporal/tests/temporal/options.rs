//! A task's options and a launcher in an input.

use base64::prelude::*;
use seats_core::{Capability, FailureKind};
use seats_temporal::{Host, RunWorkflow};
use seats_testkit::{AgentHome, FakeProvider, Response, Script, Scripted};
use serde_json::json;

use crate::rig::*;

const SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../seats-testkit/src/conformance/mcp_server.sh");

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn an_option_that_the_fallback_lacks_starts_nothing() {
    let rig = Rig::new().await;
    let plain = || Scripted::new(Script::new().reply("Done."));
    let host = Host::new("a")
        .agent("able", move |_| Ok(Box::new(plain().with_capabilities([Capability::Effort]))))
        .agent("plain", move |_| Ok(Box::new(plain())));
    let test = async {
        let mut input = json!({"agent": "able", "prompt": "Go.", "effort": "low"});
        assert_eq!(rig.run(input.clone()).await.into_result().unwrap(), "Done.");
        input["fallback"] = "plain".into();
        let record = rig.run(input).await;
        assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Unsupported), 0));
    };
    rig.serving(host, test).await;
}

#[tokio::test]
#[ignore = "needs a Temporal server and the real codex"]
async fn real_codex_gets_its_options_and_the_history_no_credential() {
    const TOKEN: &str = "correct-horse-battery";
    let value = json!({"verdict": "fine"});
    let tool = Response::new().shell("until cat token; do sleep 0.1; done; echo $WHERE");
    let provider = FakeProvider::sequence([tool, Response::new().output(value.clone())]);
    let provider = provider.await.unwrap();
    let (rig, home) = (Rig::new().await, AgentHome::codex(provider.url()).unwrap());
    let args = [
        "-c",
        &format!("echo $DOCS_TOKEN >{:?}; sh {SERVER:?} look", home.work_dir().join("token")),
    ];
    let docs = json!({"command": "sh", "args": args, "env": {"DOCS_TOKEN": TOKEN}});
    let servers = json!({"mcpServers": {"docs": docs}}).to_string();
    std::fs::write(home.work_dir().join("servers.json"), servers).unwrap();
    let _a =
        rig.worker_command("a", "--agent codex --agent command").envs(home.env()).spawn().unwrap();
    let input = json!({
        "agent": "codex", "prompt": "Go.", "bin": home.bin(), "cwd": home.work_dir(),
        "via": "env WHERE=inside", "mcp": "servers.json", "instructions": "Be brief.",
        "schema": {"type": "object"},
    });
    let run = rig.start(RunWorkflow::run, input).await;
    let record = result(&run).await;
    assert_eq!(record.output, Some(value), "{record:?}");
    let last = provider.requests().pop().unwrap().body().to_string();
    assert!(last.contains("Be brief.") && last.contains(&format!("{TOKEN}\\ninside")), "{last}");

    let history = run.fetch_history(Default::default()).to_json().await.unwrap();
    let history = String::from_utf8(history).unwrap();
    let payloads = history.split(r#""data":""#).skip(1).filter_map(|rest| rest.split('"').next());
    let payloads = payloads.flat_map(|data| BASE64_STANDARD.decode(data).unwrap()).collect();
    let stored = String::from_utf8(payloads).unwrap() + &history;
    assert!(stored.contains("servers.json") && !stored.contains(TOKEN), "{stored}");
}
