//! A CLI behind a launcher.

use seats_adapters::Command;
use seats_core::{Event, FailureKind, Run, Wait, Warning};
use seats_testkit::Response;

use super::{Mode, WINDOW, script};
use crate::rig::{DONE, Ran, Rig};
use crate::waits::{HANG, compute};

const NEW_SESSION: &str = r#"exec setsid --wait "$CLI" "$@""#;

/// The CLI has a session and pipes of its own, and shares nothing with its launcher.
const RELAY: &str = r#"cat | setsid --wait "$CLI" "$@" | cat"#;

/// The model runs `command`, and waits for it.
pub(super) async fn running(mode: Mode, command: String) -> Rig {
    let rig = mode.rig(move |request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => Response::new().shell(&command),
        None => Response::reply(DONE),
    });
    rig.await.with_policy(|policy| policy.tool_stall(WINDOW))
}

async fn run_behind(launcher: &str, mode: Mode, rig: &Rig) -> Ran {
    let launcher = format!("CLI='{}'\n{launcher}", rig.home.bin().display());
    Ran::of(mode.prepare(rig, &script(rig, "launcher", &launcher))).await
}

#[track_caller]
pub(super) fn assert_stuck_on_the_tool(ran: &Ran, warnings: &[Warning]) {
    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(ran.record.waiting_for, Some(Wait::Tool), "{ran:#?}");
    assert_eq!(ran.record.warnings, warnings, "{ran:#?}");
}

test_in!([codex, claude]: a_hung_tool_behind_setsid_is_stuck);
async fn a_hung_tool_behind_setsid_is_stuck(mode: Mode) {
    let rig = running(mode, format!("{HANG}; true")).await;
    assert_stuck_on_the_tool(&run_behind(NEW_SESSION, mode, &rig).await, &[]);
}

test_in!([codex_exec, claude]: a_hung_tool_behind_a_relay_is_stuck);
async fn a_hung_tool_behind_a_relay_is_stuck(mode: Mode) {
    let rig = running(mode, format!("{HANG}; true")).await;
    assert_stuck_on_the_tool(&run_behind(RELAY, mode, &rig).await, &[]);
}

test_in!([claude_in_tmux]: a_hung_tool_behind_another_terminal_is_stuck);
async fn a_hung_tool_behind_another_terminal_is_stuck(mode: Mode) {
    let rig = running(mode, format!("{HANG}; true")).await;
    let launcher = r#"exec script -qec "$CLI $*" /dev/null"#;
    assert_stuck_on_the_tool(&run_behind(launcher, mode, &rig).await, &[]);
}

test_in!([codex, claude]: a_silent_tool_that_works_behind_a_relay_is_spared);
async fn a_silent_tool_that_works_behind_a_relay_is_spared(mode: Mode) {
    let rig = running(mode, format!("{} && touch ended", compute(WINDOW * 3 / 2))).await;
    let ran = run_behind(RELAY, mode, &rig).await;
    ran.assert_reply(DONE);
    assert!(rig.path("ended").exists() && ran.record.warnings.is_empty(), "{ran:#?}");
}

test_in!([codex, claude]: a_cli_that_is_out_of_sight_gives_a_warning);
async fn a_cli_that_is_out_of_sight_gives_a_warning(mode: Mode) {
    let rig = running(mode, format!("{HANG}; true")).await;
    let made = std::process::Command::new("mkfifo")
        .args(["args", "in", "out"].map(|n| rig.path(n)))
        .status();
    assert!(made.unwrap().success());
    // As with `docker exec`, the CLI runs in another tree.
    let serve = r#"read -r args < args; exec "$0" $args < in > out"#;
    let elsewhere = Command::new("sh").args(["-c", serve]).args([rig.home.bin()]);
    let elsewhere = Run::new(elsewhere.env_clear().envs(rig.home.env()), rig.task(""));
    let handle = elsewhere.handle();
    let relayed = async {
        let ran = run_behind(r#"echo "$@" > args; cat < out & cat > in"#, mode, &rig).await;
        handle.kill();
        ran
    };
    let (ran, _) = tokio::join!(relayed, elsewhere.supervise());
    assert_stuck_on_the_tool(&ran, &[Warning::EvidenceBlind]);
}

test_in!([codex, codex_exec, claude]: a_window_title_does_not_hide_the_first_message);
async fn a_window_title_does_not_hide_the_first_message(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let launcher = r#"printf '\033]0;at work\007'; exec "$CLI" "$@""#;
    let ran = run_behind(launcher, mode, &rig).await;
    ran.assert_reply(DONE);
    let title = Event::Notice { text: "\u{1b}]0;at work\u{7}".into() };
    assert!(ran.events.contains(&title), "{ran:#?}");
}
