//! Questions that nobody answers, and calls that claude refuses by itself.

use std::fs;

use seats_core::{Decision, FailureKind, Grant, Warning};
use seats_testkit::Response;
use serde_json::{Value, json};

use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_on!([claude]:
    the_models_question_is_a_warning_even_if_allowed,
    an_mcp_servers_question_is_declined,
    a_denial_without_asking_lists_the_command,
    a_plan_needs_a_person_whatever_the_grant,
    a_monitor_is_a_command,
    auto_mode_without_its_check_blocks_the_turn,
);

async fn the_models_question_is_a_warning_even_if_allowed(cli: Cli) {
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": label}));
    let question =
        json!({"question": "Which?", "header": "Paint", "multiSelect": false, "options": options});
    let call = Response::new().tool("AskUserQuestion", json!({"questions": [question]}));
    let rig = Rig::calling(cli, call).await;
    let asking = || rig.prepare(rig.task(PROMPT));
    for run in [asking(), asking().approver(|_| async { Decision::Allow })] {
        let ran = Ran::of(run).await;
        ran.assert_reply(DONE);
        assert_eq!(ran.record.warnings, [Warning::QuestionUnanswered]);
    }
}

async fn an_mcp_servers_question_is_declined(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().mcp_tool("asking", "ask", json!({}))).await;
    let rig =
        rig.with_home(|home| home.with_mcp_server("asking", "node", ["-e", mcp::ASKING_SERVER]));
    assert_eq!(rig.run().await.record.warnings, [Warning::QuestionUnanswered]);
    assert!(rig.last_request().mentions("got decline"));
}

async fn a_denial_without_asking_lists_the_command(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().shell_needing_approval("touch made")).await;
    let mut rig = rig.with_home(|home| home.asking_for_approval());
    rig.options.args.push("--permission-mode=dontAsk");
    assert_eq!(rig.run().await.record.denied, ["touch made"]);
}

async fn a_plan_needs_a_person_whatever_the_grant(cli: Cli) {
    let mut rig = Rig::calling(cli, Response::new().tool("ExitPlanMode", json!({}))).await;
    rig.options.args.push("--permission-mode=plan");
    let task = rig.task(PROMPT).with_grant(Grant::new(["tool:ExitPlanMode"]).unwrap());
    assert_eq!(rig.run_task(task.clone()).await.record.denied, ["tool:ExitPlanMode"]);
    let attended = rig.prepare(task).approver(|_| async { Decision::Allow });
    assert_eq!(Ran::of(attended).await.record.denied, [""; 0]);
}

async fn a_monitor_is_a_command(cli: Cli) {
    let input = json!({"description": "watch", "timeout_ms": 5000, "command": "touch made"});
    let rig = Rig::calling(cli, Response::new().tool("Monitor", input)).await;
    // The tool is behind a flag that claude gets from its makers' servers, and then keeps.
    let rig = rig.with_home(|home| {
        let home = home.with_config(json!({"permissions": {"defaultMode": "default"}}))?;
        let home = home.with_config(json!({"permissions": {"ask": ["Bash", "Monitor"]}}))?;
        Ok(home.with_env("CLAUDE_CODE_GB_DISK_CACHE_WHEN_TELEMETRY_OFF", "1"))
    });
    let state = rig.home.home_dir().join(".claude/.claude.json");
    let mut kept: Value = serde_json::from_slice(&fs::read(&state).unwrap()).unwrap();
    kept["cachedGrowthBookFeatures"] = json!({"tengu_amber_sentinel": true});
    fs::write(state, kept.to_string()).unwrap();

    let under = |rule| rig.run_task(rig.task(PROMPT).with_grant(Grant::new([rule]).unwrap()));
    assert_eq!(under("tool:Monitor").await.record.denied, ["touch made"]);
    assert!(under("touch").await.record.denied.is_empty() && rig.path("made").exists());
}

/// The check runs on the provider's servers, so a gateway may drop it. claude lets the first of
/// these models finish, and stops the second.
async fn auto_mode_without_its_check_blocks_the_turn(cli: Cli) {
    for calls in [1, usize::MAX] {
        let rig = Rig::scripted(cli, move |request| match request.tool_results().len() {
            n if n < calls => Response::new().shell(format!("touch made{n}; curl --version")),
            _ => Response::reply(DONE),
        });
        let mut rig = rig.await.with_policy(|policy| policy.retries(1));
        rig.options.args.push("--permission-mode=auto");
        let ran = rig.run().await;
        ran.assert_failure(FailureKind::Blocked);
        assert!(ran.detail().starts_with("Auto mode") && ran.record.attempts == 1, "{ran:#?}");
    }
}
