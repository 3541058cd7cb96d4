//! The transcript has the same shapes for either kind of model, fresh or resumed.

use std::fs;

use seats_core::transcript::{CallKind, CallStatus};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::items::{Model, Transcribed};
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([codex, codex_exec]: of_a_turn_and_of_its_resumption);
test_on!([codex]: of_a_subagent, of_a_hook_and_a_limit);

const FAILING: &str = r#"echo "it's" '$HOME'; exit 3"#;
const LATE: &str = "until [ -e go ]; do sleep 0.1; done; echo late; touch went";
const PATCH: &str = "*** Begin Patch\n*** Update File: old\n*** Move to: moved\n@@\n-one\n+two\n\
    *** Delete File: gone\n*** End Patch";

async fn of_a_turn_and_of_its_resumption(cli: Cli) {
    Model::each(async |model| {
        let step = json!({"plan": [{"step": "Test", "status": "completed"}]});
        let steps = [
            Response::new().reasoning("Hm.").shell(FAILING).in_code_mode(),
            Response::new().write_file("new", "hi\n").in_code_mode(),
            model.call("update_plan", step),
            model.call("exec_command", json!({"cmd": LATE, "yield_time_ms": 250})),
            model.call(
                "exec_command",
                json!({"cmd": "touch go; until rm went; do sleep 0.1; done; rm go"}),
            ),
            Response::new().code(format!("await tools.apply_patch({})", json!(PATCH))),
        ];
        let count = if model == Model::CodeMode { steps.len() } else { steps.len() - 1 };
        let script = move |request: &ProviderRequest| {
            steps[..count]
                .get(request.tool_results().len())
                .cloned()
                .unwrap_or(Response::reply(DONE))
        };
        let config = json!({"tools": {"update_plan": {"enabled": true}}});
        let rig = model.of(Rig::scripted(cli, script).await).with_home(|it| it.with_config(config));
        let mut task = rig.task(PROMPT);
        for _ in ["fresh", "resumed"] {
            fs::remove_file(rig.path("new")).ok();
            fs::remove_file(rig.path("moved")).ok();
            fs::write(rig.path("old"), "one\n").unwrap();
            fs::write(rig.path("gone"), "x\n").unwrap();
            let seen = Transcribed::of(rig.prepare(task.clone())).await;
            check_calls(&seen, &rig, count - 1);
            check_changes(&seen, &rig, model);
            if cli == Cli::Codex {
                check_figures(&seen, &rig, count + 1);
            }
            task = task.resuming(seen.ran.conversation());
        }
    })
    .await;
}

fn check_calls(seen: &Transcribed, rig: &Rig, count: usize) {
    seen.ran.assert_reply(DONE);
    let calls = seen.calls();
    assert_eq!(calls.len(), count, "{calls:#?}");
    let (call, end) = calls[0];
    assert_eq!((&call.kind, call.command.as_deref()), (&CallKind::Execute, Some(FAILING)));
    assert_eq!(call.folder.as_deref(), (rig.cli == Cli::Codex).then(|| rig.home.work_dir()));
    assert_eq!((&end.status, end.exit_code), (&CallStatus::Failed, Some(3)));
    assert_eq!(end.output, "it's $HOME\n");
    assert_eq!((&calls[1].0.kind, &calls[1].0.paths), (&CallKind::Edit, &vec![rig.path("new")]));
    let (late, end) = calls[2];
    assert_eq!(
        (late.command.as_deref(), &*end.output, end.exit_code),
        (Some(LATE), "late\n", Some(0))
    );

    let texts = |kind| seen.stored(kind).iter().map(|it| it["text"].clone()).collect::<Vec<_>>();
    assert_eq!((texts("reasoning"), texts("message")), (vec![json!("Hm.")], vec![json!(DONE)]));
    let steps: Vec<_> = seen.stored("plan").iter().map(|plan| plan["steps"].clone()).collect();
    assert_eq!(steps, [json!([{"text": "Test", "status": "completed"}])]);
}

fn check_changes(seen: &Transcribed, rig: &Rig, model: Model) {
    let [new, gone, old, moved] =
        ["new", "gone", "old", "moved"].map(|name| rig.path(name).display().to_string());
    let mut expected = vec![(&new, format!("--- /dev/null\n+++ {new}\n@@ -0,0 +1 @@\n+hi\n"))];
    if model == Model::CodeMode {
        expected.push((&gone, format!("--- {gone}\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n")));
        expected.push((&moved, format!("--- {old}\n+++ {moved}\n@@ -1 +1 @@\n-one\n+two\n")));
    }
    let changes = seen.stored("file_change");
    assert_eq!(changes.len(), expected.len(), "{changes:#?}");
    for (change, (path, diff)) in changes.iter().zip(expected) {
        // exec shows neither a diff nor a move.
        let (path, diff) = match rig.cli {
            Cli::Codex => (path, diff),
            _ => (if *path == moved { &old } else { path }, String::new()),
        };
        assert_eq!((&change["path"], &change["diff"]), (&json!(path), &json!(diff)));
    }
}

fn check_figures(seen: &Transcribed, rig: &Rig, responses: usize) {
    assert_eq!(seen.ran.record.model.as_deref(), Some(rig.last_request().model()));
    assert!(seen.stored("tool_output").iter().any(|piece| piece["output"] == "late\n"));
    let usage = seen.stored("usage");
    assert_eq!(usage.len(), responses);
    assert_eq!(usage[0]["context_tokens"], 110);
    assert!(usage[0]["context_window"].is_u64() && usage[0]["cached_input_tokens"].is_u64());
}

async fn of_a_subagent(cli: Cli) {
    Model::each(async |model| {
        let spawn = match model {
            Model::Direct => {
                Response::new().tool("multi_agent_v1.spawn_agent", json!({"message": "Look."}))
            }
            Model::CodeMode => {
                let input = json!({"task_name": "look", "message": "Look.", "fork_turns": "none"});
                Response::new().tool("collaboration.spawn_agent", input)
            }
        };
        let script = move |request: &ProviderRequest| match (
            request.mentions(PROMPT),
            request.tool_results().is_empty(),
        ) {
            (true, true) if !request.mentions("Found.") => spawn.clone(),
            (true, _) => Response::reply(DONE),
            (false, true) => Response::new().shell("echo sub").in_code_mode(),
            (false, false) => Response::reply("Found."),
        };
        let rig = model.of(Rig::scripted(cli, script).await);
        let seen = Transcribed::of(rig.prepare(rig.task(PROMPT))).await;

        let [(agent, finding), (command, _)] = seen.calls()[..] else {
            panic!("{:#?}", seen.items)
        };
        assert_eq!((&agent.kind, &*finding.output), (&CallKind::Subagent, "Found."));
        assert_eq!((&agent.parent, command.parent.as_ref()), (&None, Some(&agent.id)));
        for kind in ["delta", "message"] {
            let said = json!({"type": kind, "text": "Found.", "parent": agent.id});
            assert!(seen.stored(kind).contains(&said), "{:#?}", seen.items);
        }
    })
    .await;
}

async fn of_a_hook_and_a_limit(cli: Cli) {
    let reply = Response::reply(DONE)
        .header("x-codex-primary-used-percent", 12)
        .header("x-codex-primary-window-minutes", 300);
    let rig = Rig::new(cli, [reply]).await.with_home(|home| home.with_hook("Stop", "exit 1"));
    let seen = Transcribed::of(rig.prepare(rig.task(PROMPT))).await;

    let [(hook, end)] = seen.calls()[..] else { panic!("{:#?}", seen.items) };
    assert_eq!(
        (&hook.kind, &*hook.name, &end.status),
        (&CallKind::Hook, "Stop", &CallStatus::Failed)
    );
    let window = &seen.stored("limits")[0]["windows"][0];
    assert_eq!((&window["used_percent"], &window["minutes"]), (&json!(12.0), &json!(300)));
}
