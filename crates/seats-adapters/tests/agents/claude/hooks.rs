//! The user's hooks.

use seats_core::{FailureKind, ToolKind, Wait};
use seats_testkit::Response;
use serde_json::json;

use super::{LONG, WINDOW};
use crate::rig::{Cli, DONE, PROMPT, Rig};
use crate::waits::{HANG, compute};

test_on!([claude]:
    a_working_hook_outlasts_the_model_window,
    a_hung_hook_is_named,
    an_asynchronous_hook_is_not_awaited,
    a_blocked_prompt_is_not_retried,
    a_halted_turn_has_the_reason,
    a_stop_hook_that_relents_is_no_failure,
    a_stop_hook_that_never_relents_is_blocked,
);

async fn hooked(cli: Cli, event: &str, command: &str) -> Rig {
    let rig = Rig::calling(cli, Response::new().shell("true")).await;
    rig.with_home(|home| home.with_hook(event, command))
}

async fn a_working_hook_outlasts_the_model_window(cli: Cli) {
    let rig = hooked(cli, "Stop", &format!("{}; touch ended", compute(LONG))).await;
    let rig = rig.with_policy(|policy| policy.stall(WINDOW));
    let ran = rig.run().await;
    ran.assert_reply(DONE);
    assert_eq!(ran.names_of(ToolKind::Hook), ["Stop"]);
    assert!(rig.path("ended").exists());
}

async fn a_hung_hook_is_named(cli: Cli) {
    let rig = hooked(cli, "SessionStart", HANG).await;
    rig.with_policy(|policy| policy.tool_stall(WINDOW)).run().await.assert_stuck_on("SessionStart");
}

async fn an_asynchronous_hook_is_not_awaited(cli: Cli) {
    let handler = json!({"type": "command", "command": HANG, "async": true});
    let rig = Rig::new(cli, [Response::hang()]).await;
    let rig = rig.with_home(|home| home.with_hook_handler("UserPromptSubmit", handler));
    let ran = rig.with_policy(|policy| policy.model_stall(WINDOW)).run().await;
    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(ran.record.waiting_for, Some(Wait::Model));
}

async fn a_blocked_prompt_is_not_retried(cli: Cli) {
    let rig = hooked(cli, "UserPromptSubmit", "echo not $((6 * 7)) >&2; exit 2").await;
    let ran = rig.with_policy(|policy| policy.retries(1)).run().await;
    ran.assert_failure(FailureKind::Blocked);
    assert!(ran.detail().contains("not 42") && !ran.detail().contains(PROMPT), "{ran:#?}");
    assert_eq!(ran.record.attempts, 1);
}

async fn a_halted_turn_has_the_reason(cli: Cli) {
    for event in ["PostToolUse", "Stop"] {
        let halt = r#"echo '{"continue": false, "stopReason": "the build is red"}'"#;
        let ran = hooked(cli, event, halt).await.run().await;
        ran.assert_failure(FailureKind::Blocked);
        assert!(ran.detail().contains("the build is red"), "{ran:#?}");
    }
}

async fn a_stop_hook_that_relents_is_no_failure(cli: Cli) {
    let rig = hooked(cli, "Stop", "[ -e seen ] || { touch seen; echo more >&2; exit 2; }").await;
    rig.run().await.assert_reply(DONE);
    assert!(rig.last_request().mentions("Stop hook feedback"));
}

async fn a_stop_hook_that_never_relents_is_blocked(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await;
    let rig =
        rig.with_home(|home| home.with_hook("Stop", "echo $((6 * 7)) tests fail >&2; exit 2"));
    let ran = rig.run().await;
    ran.assert_failure(FailureKind::Blocked);
    assert!(ran.detail().contains("42 tests fail"), "{ran:#?}");
}
