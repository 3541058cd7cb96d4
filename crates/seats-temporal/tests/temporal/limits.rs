//! What an input may not do, and what a reply may not be.

use seats_core::{FailureKind, Record};
use serde_json::{Value, json};
use temporalio_client::UntypedWorkflow;
use temporalio_common::data_converters::{PayloadConverter, RawValue};

use crate::rig::*;

async fn assert_refused(rig: &Rig, input: Value, words: &str) {
    let record = rig.run(input).await;
    assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Setup), 0), "{words}");
    let failure = record.failure.unwrap();
    assert!(failure.detail().contains(words), "{failure}");
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn the_operator_decides_which_programs_start() {
    let rig = Rig::new().await;
    let _a = rig.worker("a", "");
    let cases = [
        (json!({"agent": "command", "args": ["touch", "started"]}), "it lists claude, codex"),
        (json!({"agent": "codex", "prompt": "hi", "bin": "touch"}), "`bin` is refused"),
        (json!({"agent": "claude", "prompt": "hi", "args": ["--settings"]}), "`args` is refused"),
        (json!({"agent": "codex", "keep-daemons": true}), "`keep_daemons` is refused"),
        (json!({"agent": "codex", "via": "touch started"}), "`via` is refused"),
        (json!({"agent": "codex", "remote": true}), "`remote` is refused"),
        (json!({"agent": "codex", "mcp": "servers.json"}), "`mcp` is refused"),
        (json!({"agent": "codex", "access": "full"}), "`access: full` is refused"),
        (json!({"agent": "codex", "image": ["a.png"]}), "`image` is refused"),
        (json!({"agent": "codex", "schema": "a.json"}), "`schema: FILE` is refused"),
        (json!({"agent": "codex", "prompt": "hi", "fallback": "command"}), "agent `command`"),
        (json!({"agent": "codex", "on_failure": ["touch started"]}), "unknown field `on_failure`"),
    ];
    for (input, words) in cases {
        assert_refused(&rig, input, words).await;
    }
    assert!(!rig.path("started").exists());
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn bad_input_gives_a_record_that_names_the_mistake() {
    let rig = Rig::new().await;
    let _a = rig.worker("a", "--agent command");
    let cases = [
        (json!({"stal": "5m"}), "unknown field `stal`"),
        (json!({"stall": "soon"}), "stall: `soon` is not a duration"),
        (json!({"retries": -1}), "retries: invalid value"),
        (json!({"heartbeat": "off"}), "`heartbeat` must be at least 1s"),
        (json!({"heartbeat": "8s", "grace": "3s"}), "a quarter of `heartbeat`"),
        (json!({"model": "any"}), "`model` has no effect"),
        (json!({"effort": "hard"}), "effort: unknown variant"),
        (json!({"cwd": "/", "mcp": "missing"}), "`mcp` cannot use `/missing`"),
        (json!({"args": []}), "must name the program"),
        (json!({"prompt": "a".repeat(1_900_000)}), "over 1.5 MiB"),
        (json!({"cwd": "missing"}), "cannot work in `missing`"),
    ];
    for (mistake, words) in cases {
        let mut input = json!({"agent": "command", "args": ["true"]});
        input.as_object_mut().unwrap().extend(mistake.as_object().unwrap().clone());
        assert_refused(&rig, input, words).await;
    }
    assert_refused(&rig, json!(["command"]), "must be a JSON object").await;

    let no_input = rig.start(UntypedWorkflow::new("seats_run"), RawValue::new(Vec::new())).await;
    let record: Record = result(&no_input).await.to_value(&PayloadConverter::default());
    assert_eq!(record.failure_kind(), Some(FailureKind::Setup));
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_reply_past_the_payload_limit_keeps_its_end() {
    let rig = Rig::new().await;
    let _a = rig.worker("a", "--agent command");
    let script = "head -c 5000000 /dev/zero; cat";
    let input = json!({"agent": "command", "prompt": "the end", "args": ["sh", "-c", script]});
    let reply = rig.run(input).await.into_result().unwrap();
    assert!(
        reply.starts_with("[seats cut the first 4825239 bytes]\n") && reply.ends_with("\0the end")
    );
}

#[test]
fn a_wrong_argument_exits_2() {
    for wrong in ["--address localhost", "--agent sh", "--max-runs 0", "--drain -1", "--host="] {
        let mut worker = std::process::Command::new(BINARY);
        let output = worker.arg("worker").args(wrong.split(' ')).output().unwrap();
        let (name, said) = (&wrong[..6], String::from_utf8(output.stderr).unwrap());
        assert_eq!(output.status.code(), Some(2));
        assert!(said.lines().next().unwrap().contains(name), "{said}");
    }
}
