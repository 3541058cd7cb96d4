//! What the transcript shows of claude's work.

use std::fs;
use std::time::{Duration, SystemTime};

use seats_core::transcript::{CallKind, CallStatus, Item, StepStatus};
use seats_testkit::{Credential, ProviderError, Response};
use serde_json::json;

use super::{Told, subagent};
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]:
    commands_and_hooks_have_their_real_results,
    edits_are_diffs_and_steps_are_a_plan,
    background_work_ends_with_its_own_result,
    the_model_and_the_limits_are_named,
);

async fn told(rig: &Rig) -> Told {
    Told::of(rig.prepare(rig.task(PROMPT))).await
}

async fn commands_and_hooks_have_their_real_results(cli: Cli) {
    let commands = ["echo out", "echo bad; exit 3", "grep x /dev/null", "rm kept"];
    let rig = Rig::scripted(cli, move |request| match commands.get(request.tool_results().len()) {
        Some(command) => Response::new().shell(*command),
        None => Response::new().reasoning("So be it.").text(DONE).usage(700, 30),
    });
    let rig = rig.await.with_home(|home| {
        let home = home.with_config(json!({"permissions": {"deny": ["Bash(rm *)"]}}))?;
        home.with_hook("Stop", "echo tidied; exit 1")
    });
    let told = told(&rig).await;

    let outline = told.calls().into_iter().map(|(call, end)| {
        let output = if end.status == CallStatus::Denied { "" } else { end.output.trim() };
        (call.kind.clone(), call.command.as_deref(), end.status.clone(), end.exit_code, output)
    });
    let expected = [
        (CallKind::Execute, Some(commands[0]), CallStatus::Ok, Some(0), "out"),
        (CallKind::Execute, Some(commands[1]), CallStatus::Failed, Some(3), "bad"),
        (CallKind::Execute, Some(commands[2]), CallStatus::Failed, Some(1), ""),
        (CallKind::Execute, Some(commands[3]), CallStatus::Denied, None, ""),
        (CallKind::Hook, None, CallStatus::Failed, Some(1), "tidied"),
    ];
    assert_eq!(outline.collect::<Vec<_>>(), expected);
    assert_eq!(all!(told, Item::Reasoning(it) => &it.text), ["So be it."]);
    assert_eq!(all!(told, Item::Message(it) => &it.text), [DONE]);

    let reports = all!(told, Item::Usage(report) => report);
    let total = reports.iter().filter_map(|report| report.usage.input_tokens).sum();
    assert_eq!(told.ran.record.usage.input_tokens, Some(total));
    assert_eq!(told.ran.record.usage.cached_input_tokens, Some(4 * 40));
    let last = reports.last().unwrap();
    assert!(last.context_tokens == Some(730) && last.context_window > Some(100_000), "{last:?}");
}

async fn edits_are_diffs_and_steps_are_a_plan(cli: Cli) {
    let edit = |old, new| json!({"file_path": "a", "old_string": old, "new_string": new});
    let cell = json!({"notebook_path": "n.ipynb", "cell_id": "c", "new_source": "two"});
    let calls = [
        ("Write", json!({"file_path": "a", "content": "one\n\ttwo\nthree\n"})),
        ("Edit", edit("two", "2")),
        ("Edit", edit("one", "")),
        ("Edit", edit("absent", "x")),
        ("Write", json!({"file_path": "a", "content": "three\n"})),
        ("Read", json!({"file_path": "n.ipynb"})),
        ("NotebookEdit", cell),
        ("TaskCreate", json!({"subject": "Paint", "description": "The shed"})),
        ("TaskUpdate", json!({"taskId": "1", "status": "completed"})),
    ];
    let responses = calls.map(|(name, input)| Response::new().tool(name, input));
    let rig = Rig::new(cli, responses.into_iter().chain([Response::reply(DONE)])).await;
    let rig = rig.with_home(|home| Ok(home.with_env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1")));
    let cell = json!({"id": "c", "cell_type": "markdown", "metadata": {}, "source": "one"});
    let notebook = json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5});
    fs::write(rig.path("n.ipynb"), notebook.to_string()).unwrap();
    let told = told(&rig).await;

    let changes = all!(told, Item::FileChange(change) => change);
    let hunks: Vec<_> = changes.iter().map(|it| &it.diff[it.diff.find("@@").unwrap()..]).collect();
    let expected = [
        "@@ -0,0 +1,3 @@\n+one\n+\ttwo\n+three\n",
        "@@ -1,3 +1,3 @@\n one\n-\ttwo\n+\t2\n three\n",
        "@@ -1,3 +1,2 @@\n-one\n \t2\n three\n",
        "@@ -1,2 +1 @@\n-\t2\n three\n",
    ];
    assert_eq!(hunks[..4], expected);
    assert!(changes[0].diff.starts_with("--- /dev/null\n") && hunks[4].contains("\"two\""));
    assert_eq!(changes[0].call.as_ref(), Some(&told.calls()[0].0.id));
    assert_eq!(told.ran.record.changed_files.len(), 2, "{told:#?}");

    let plans =
        all!(told, Item::Plan(plan) => (&*plan.steps[0].text, plan.steps[0].status.clone()));
    assert_eq!(plans, [("Paint", StepStatus::Pending), ("Paint", StepStatus::Completed)]);
}

async fn background_work_ends_with_its_own_result(cli: Cli) {
    let rig =
        Rig::scripted(cli, |request| match (request.prompt(), request.tool_results().len()) {
            ("Near", 0) => Response::new().write_file("near", "x\n"),
            (brief @ ("Near" | "Far"), _) => Response::reply(format!("{brief} is well.")),
            (PROMPT, 0) => {
                let command = "sleep 1; echo late; exit 4";
                Response::new()
                    .tool("Bash", json!({"command": command, "run_in_background": true}))
                    .tool("Agent", subagent("Near"))
                    .tool("Agent", json!({"description": "Look", "prompt": "Far"}))
            }
            _ => Response::reply(DONE),
        });
    let told = told(&rig.await).await;

    let calls = told.calls();
    let ends = calls.iter().map(|(_, end)| (end.status.clone(), end.exit_code, end.output.trim()));
    let expected = [
        (CallStatus::Failed, Some(4), "late"),
        (CallStatus::Ok, None, "Near is well."),
        (CallStatus::Ok, None, "Far is well."),
    ];
    assert_eq!(ends.take(3).collect::<Vec<_>>(), expected, "{told:#?}");
    let messages = all!(told, Item::Message(it) => (it.parent.as_ref(), it.text.as_str()));
    for (call, end) in &calls[1..3] {
        let own = (Some(&call.id), end.output.as_str());
        assert_eq!(messages.iter().filter(|message| **message == own).count(), 1, "{messages:?}");
    }
    assert_eq!(calls[3].0.parent.as_ref(), Some(&calls[1].0.id));
    assert!(all!(told, Item::FileChange(it) => &it.diff)[0].ends_with("+x\n"));
}

async fn the_model_and_the_limits_are_named(cli: Cli) {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap() + Duration::from_secs(3600);
    let reply = Response::reply(DONE)
        .header("anthropic-ratelimit-unified-status", "allowed")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
        .header("anthropic-ratelimit-unified-5h-utilization", "0.25")
        .header("anthropic-ratelimit-unified-5h-reset", reset.as_secs());
    let rig = Rig::scripted(cli, move |request| match request.model().contains("haiku") {
        true => reply.clone(),
        false => Response::error(ProviderError::Overloaded),
    });
    let mut rig = rig.await.with_home(|home| {
        home.with_env("CLAUDE_CODE_MAX_RETRIES", "5").with_credential(Credential::Subscription)
    });
    rig.options.args.push("--fallback-model=haiku");
    let told = told(&rig).await;

    let models = all!(told, Item::Conversation(it) => it.model.as_deref().unwrap());
    assert!(!models[0].contains("haiku") && models.last().unwrap().contains("haiku"), "{told:#?}");
    let window = all!(told, Item::Limits(limits) => &limits.windows[0]).pop().unwrap();
    assert_eq!(
        (&*window.name, window.used_percent, window.minutes),
        ("five_hour", Some(25.0), Some(300))
    );
}
