//! A CLI behind the launchers that people really use on one machine.

use std::path::{Path, PathBuf};

use seats_core::{Containment, FailureKind, Run};
use seats_testkit::Response;

use super::launchers::assert_stuck_on_the_tool;
use super::{BUSY, Mode, WINDOW, is_running, sleeper, tool};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::compute;

/// A launcher, and the program that goes with it.
type Launch = (Vec<String>, PathBuf);

fn words(launcher: &str, options: &str) -> Vec<String> {
    [launcher].into_iter().chain(options.split(' ')).map(String::from).collect()
}

fn prlimit(rig: &Rig) -> Launch {
    (words("prlimit", "--data=8000000000 nice"), rig.home.bin())
}

fn bwrap(rig: &Rig) -> Launch {
    (words(&tool("bwrap"), "--dev-bind / / --unshare-pid --proc /proc"), rig.home.bin())
}

/// With the package in place of the program, from where it is installed already.
fn npx(rig: &Rig) -> Launch {
    let (package, bin) = match rig.cli {
        Cli::Claude => ("@anthropic-ai/claude-code", "claude"),
        _ => ("@openai/codex", "codex"),
    };
    let above = |levels| rig.home.bin().ancestors().nth(levels).unwrap().display().to_string();
    let path = format!("PATH={}:{}", above(1), std::env::var("PATH").unwrap());
    let via = ["env", &path, "npx", "--offline", "--yes=false", "--prefix", &above(3), package];
    let via = via.map(String::from).into();
    (via, bin.into())
}

async fn run(mode: Mode, rig: &Rig, (via, bin): &Launch) -> Ran {
    let run = Run::new(mode.adapter(rig, bin, via), rig.task(PROMPT));
    Ran::of(run.policy(rig.policy.clone())).await
}

/// The first command leaves a busy daemon and works in silence. The second hangs.
async fn work_is_told_from_a_hang(mode: Mode, launch: fn(&Rig) -> Launch) {
    let (hang, word) = sleeper();
    let work = compute(WINDOW * 3 / 2);
    let first = format!("(setsid {BUSY} {word} >/dev/null 2>&1 &); {work}; echo worked");
    let second = format!("touch second; {hang}; true");
    let rig = mode.rig(move |request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => Response::new().shell(&first),
        None => Response::new().shell(&second),
    });
    let rig = rig.await.with_policy(|policy| policy.tool_stall(WINDOW));
    let ran = run(mode, &rig, &launch(&rig)).await;
    assert_stuck_on_the_tool(&ran, &[]);
    assert!(rig.path("second").exists() && !is_running(&word), "{ran:#?}");
    assert_eq!(ran.record.containment, Containment::Tree);
}

test_in!([codex, claude]: under_prlimit);
async fn under_prlimit(mode: Mode) {
    work_is_told_from_a_hang(mode, prlimit).await;
}

test_in!([codex, claude]: under_npx);
async fn under_npx(mode: Mode) {
    work_is_told_from_a_hang(mode, npx).await;
}

test_in!([codex_exec]: in_a_sandbox_that_shares_pids);
async fn in_a_sandbox_that_shares_pids(mode: Mode) {
    let bwrap = |rig: &Rig| (words(&tool("bwrap"), "--dev-bind / / --new-session"), rig.home.bin());
    work_is_told_from_a_hang(mode, bwrap).await;
}

test_in!([codex, claude, codex_in_tmux, claude_in_tmux]: in_a_pid_namespace);
async fn in_a_pid_namespace(mode: Mode) {
    work_is_told_from_a_hang(mode, bwrap).await;
}

test_in!([codex, claude]: the_version_is_asked_through_the_launcher);
async fn the_version_is_asked_through_the_launcher(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let (via, _) = bwrap(&rig);
    let missing = mode.adapter(&rig, Path::new("no-such-cli"), &via).check_version().await;
    assert_eq!(missing.unwrap_err().kind(), FailureKind::NotInstalled);
    let (via, bin) = npx(&rig);
    mode.adapter(&rig, &bin, &via).check_version().await.unwrap();
}

test_in!([codex, claude]: a_memory_cap_that_is_too_low_is_named);
async fn a_memory_cap_that_is_too_low_is_named(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let ran = run(mode, &rig, &(words("prlimit", "--core=0 --as=300000000"), rig.home.bin())).await;
    ran.assert_failure(FailureKind::Exited);
    assert!(ran.record.failure.as_ref().unwrap().detail().contains("caps memory"), "{ran:#?}");
}
