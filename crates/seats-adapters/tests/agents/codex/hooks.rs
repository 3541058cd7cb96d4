//! The user's hooks, which may work for long, hang, or stop the turn.

use seats_core::{Event, FailureKind, ToolKind};
use seats_testkit::Response;
use serde_json::json;

use super::{SHORT_WINDOW, SILENCE, assert_failure};
use crate::rig::{Cli, DONE, Rig};
use crate::waits::HANG;

test_on!([codex]: have_the_tool_window, that_halt_the_turn, that_codex_goes_on_after);
test_on!([codex, codex_exec]: that_block_the_prompt);

const REFUSE: &str = "echo 'not today' >&2; exit 2";
const HALT: &str = r#"echo '{"continue": false, "stopReason": "not today"}'"#;

async fn hooked(cli: Cli, event: &str, command: &str) -> Rig {
    let rig = Rig::calling(cli, Response::new().shell("echo work").usage(5000, 10)).await;
    rig.with_home(|home| home.with_hook(event, command))
}

async fn have_the_tool_window(cli: Cli) {
    let slow = hooked(cli, "Stop", &format!("sleep {}", SILENCE.as_secs())).await;
    let slow = slow.with_policy(|policy| policy.model_stall(SHORT_WINDOW));
    let hung = hooked(cli, "UserPromptSubmit", HANG).await;
    let hung = hung.with_policy(|policy| policy.tool_stall(SHORT_WINDOW));
    let (slow, hung) = tokio::join!(slow.run(), hung.run());

    slow.assert_reply(DONE);
    let is_hook = |event: &Event| matches!(event, Event::ToolStarted(call) if call.kind == ToolKind::Hook && call.name == "Stop");
    assert!(slow.events.iter().any(is_hook), "{slow:#?}");
    hung.assert_stuck_on("`UserPromptSubmit`");
}

async fn that_block_the_prompt(cli: Cli) {
    let rig = hooked(cli, "UserPromptSubmit", REFUSE).await;
    let reason = if cli == Cli::Codex { "not today" } else { "a hook" };
    assert_failure(&rig.run().await, FailureKind::Blocked, reason);
}

/// codex calls the last of these turns interrupted, and the others complete.
async fn that_halt_the_turn(cli: Cli) {
    for (event, tokens) in [("SessionStart", None), ("Stop", None), ("PreCompact", Some(1000))] {
        let limit = json!({"model_auto_compact_token_limit": tokens});
        let rig = hooked(cli, event, HALT).await.with_home(|home| home.with_config(limit));
        let detail = format!("{event} hook stopped the turn: not today");
        assert_failure(&rig.run().await, FailureKind::Blocked, &detail);
    }
}

async fn that_codex_goes_on_after(cli: Cli) {
    let once = format!("[ -e refused ] && exit; touch refused; {REFUSE}");
    let rig = hooked(cli, "PostToolUse", HALT).await;
    let rig =
        rig.with_home(|home| home.with_hook("Stop", once)?.with_hook("SessionStart", "false"));
    rig.run().await.assert_reply(DONE);
    assert!(rig.path("refused").exists());
}
