//! What the rollout gives the transcript, and the options that codex's interface has flags for.

use seats_adapters::Tmux;
use seats_core::{Access, Effort, Run, Task};
use seats_testkit::{ProviderRequest, Response};
use serde_json::{Value, json};

use crate::codex::{DONE, PROMPT, Rig};
use crate::rig::{Ended, Live, policy};

/// The run, and its transcript as it is stored.
async fn transcribed(rig: &Rig, task: Task) -> (Ended, Vec<Value>) {
    let run = Run::new(Tmux::codex(rig.codex()), task).policy(policy());
    let (mut feed, mut lines) = (run.handle().transcript(), Vec::new());
    let live = Live::of(run);
    while let Some(line) = feed.recv().await {
        lines.push(serde_json::to_value(line).unwrap());
    }
    (live.end().await, lines)
}

/// These fields of each line of one type.
fn fields(lines: &[Value], kind: &str, keys: &[&str]) -> Value {
    let of_kind = lines.iter().filter(|line| line["type"] == kind);
    of_kind.map(|line| keys.iter().map(|key| line[key].clone()).collect::<Value>()).collect()
}

async fn has_calls_changes_and_options(in_code_mode: bool) {
    let rig = Rig::new(move |request: &ProviderRequest| {
        let plan = json!({"plan": [{"step": "Test", "status": "in_progress"}]});
        match request.tool_results().len() {
            _ if request.prompt() != PROMPT => Response::reply(request.prompt()),
            0 => Response::new().reasoning("Hm.").shell("echo 'a b'; exit 3").in_code_mode(),
            1 => Response::new().write_file("new", "hi\n").in_code_mode(),
            2 if in_code_mode => Response::new().code(format!("await tools.update_plan({plan})")),
            2 => Response::new().tool("update_plan", plan),
            _ => Response::reply(DONE),
        }
    });
    let mut config = json!({"tools": {"update_plan": {"enabled": true}}});
    if in_code_mode {
        config["model"] = Value::Null;
    }
    let rig = rig.await.with(|home| home.with_config(config));
    let (ended, lines) = transcribed(&rig, rig.task(PROMPT)).await;

    ended.assert_reply(DONE);
    let (folder, new) = (rig.home.work_dir(), rig.home.work_dir().join("new"));
    let diff = format!("--- /dev/null\n+++ {}\n@@ -0,0 +1 @@\n+hi\n", new.display());
    for (kind, keys, expected) in [
        (
            "tool_started",
            &["kind", "command", "folder"][..],
            json!([["execute", "echo 'a b'; exit 3", folder], ["edit", null, null]]),
        ),
        (
            "tool_finished",
            &["status", "exit_code", "output"],
            json!([["failed", 3, "a b\n"], ["ok", null, ""]]),
        ),
        ("file_change", &["path", "diff"], json!([[new, diff]])),
        ("plan", &["steps"], json!([[[{"text": "Test", "status": "in_progress"}]]])),
        ("reasoning", &["text"], json!([["Hm."]])),
        ("message", &["text"], json!([[DONE]])),
        ("usage", &["context_tokens"], json!([[110], [110], [110], [110]])),
    ] {
        assert_eq!(fields(&lines, kind, keys), expected, "{lines:#?}");
    }
    assert!(fields(&lines, "usage", &["context_window"])[0][0].is_u64());

    let id = ended.record.conversation_id.unwrap();
    let task = rig.task("Again.").resuming(&id).forking();
    let task = task.with_effort(Effort::XHigh).with_access(Access::ReadOnly);
    let (fork, lines) = transcribed(&rig, task).await;
    fork.assert_reply("Again.");
    assert_ne!(fork.record.conversation_id.unwrap(), id);
    assert_eq!(fields(&lines, "message", &["text"]), json!([["Again."]]));
    let mut requests = rig.provider.requests().into_iter();
    let request = requests.rfind(|request| request.prompt() == "Again.").unwrap();
    assert_eq!(fork.record.model.as_deref(), Some(request.model()));
    assert_eq!(request.body()["reasoning"]["effort"], "xhigh");
    assert!(request.mentions(PROMPT) && request.body().to_string().contains("is `read-only`"));
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn has_calls_changes_and_options_with_either_kind_of_model() {
    tokio::join!(has_calls_changes_and_options(false), has_calls_changes_and_options(true));
}
