//! On a busy machine, a pane's turn and calls are heard of only after their processes have begun.

use seats_adapters::{Codex, Tmux};
use seats_core::{Cause, Run, StallPolicy};

use super::stopping_tools::{WATCHER, causes, in_a_script, stopping};
use super::{Mode, WINDOW, script};
use crate::rig::{DONE, PROMPT, Ran};

/// Answers late after an Enter, so that the start of the turn is read in one piece.
const SLOW_TMUX: &str = r#"tmux "$@" || exit; case "$*" in *send-keys*Enter) sleep 3; esac"#;

async fn run(command: &str, policy: impl FnOnce(StallPolicy) -> StallPolicy) -> Ran {
    let rig = Mode::named("codex_in_tmux").rig(in_a_script(command)).await;
    let rig = rig.with_home(|home| home.with_defaults()).with_policy(policy);
    let codex = Codex::new().bin(rig.home.bin()).env_clear().envs(rig.home.env());
    let tmux = Tmux::codex(codex).bin(script(&rig, "slow-tmux", SLOW_TMUX));
    Ran::of(Run::new(tmux, rig.task(PROMPT)).policy(rig.policy.clone())).await
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_scripts_silent_work_is_seen() {
    let work = "bash -c 'while ((SECONDS < 12)); do :; done'; echo made $((6 * 7))";
    let ran = run(work, |policy| policy.tool_stall(WINDOW)).await;

    assert!(ran.record.reply.as_ref().is_some_and(|it| it.contains("made 42")), "{ran:#?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_scripts_blocked_command_is_stopped() {
    let ran = run(WATCHER, stopping).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [Cause::Watch], "{ran:#?}");
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
}
