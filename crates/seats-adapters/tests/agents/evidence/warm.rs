//! Later turns of a conversation, on one process.

use std::process::{Command, Stdio};
use std::{env, fs, thread};

use seats_core::{Conversation, FailureKind, Record, Wait, Warning};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{BUSY, Mode, WINDOW, is_running, script, sleeper};
use crate::rig::{DONE, Ran, Rig, until};
use crate::waits::compute;

/// The model runs whatever follows `run ` in a prompt, and never answers `hang`.
fn obey(request: &ProviderRequest) -> Response {
    let prompt = request.prompt();
    match (prompt.rsplit_once("run "), request.running_session()) {
        _ if prompt.ends_with("hang") => Response::hang(),
        (_, Some(session)) => Response::new().poll(session),
        (Some((_, command)), _) if request.tool_results().is_empty() => {
            Response::new().shell(command)
        }
        _ => Response::reply(DONE),
    }
}

fn chat(mode: Mode, rig: &Rig, via: &[String]) -> Conversation {
    Conversation::new(mode.adapter(rig, &rig.home.bin(), via)).policy(rig.policy.clone())
}

async fn turn(chat: &Conversation, rig: &Rig, prompt: &str) -> Record {
    Ran::of(chat.turn(rig.task(prompt))).await.record
}

async fn warm_turn(chat: &Conversation, rig: &Rig, prompt: &str) -> Vec<Warning> {
    let record = turn(chat, rig, prompt).await;
    assert!(record.reply.is_some() && record.stays_warm && record.attempts == 1, "{record:#?}");
    record.warnings
}

/// A prompt that leaves a busy daemon with this word in its command line.
fn leave_daemon(word: &str) -> String {
    format!("run (setsid {BUSY} {word} >/dev/null 2>&1 &); sleep 0.5")
}

#[track_caller]
fn assert_stuck(record: &Record, wait: Wait) {
    let found = (record.failure_kind(), record.waiting_for, &record.warnings[..]);
    assert_eq!(found, (Some(FailureKind::Stuck), Some(wait), &[][..]), "{record:#?}");
}

test_in!([codex, claude]: work_is_spared_and_an_earlier_daemon_hides_no_hung_tool);
async fn work_is_spared_and_an_earlier_daemon_hides_no_hung_tool(mode: Mode) {
    let rig = mode.rig(obey).await.with_policy(|policy| policy.tool_stall(WINDOW));
    let (chat, (hang, word)) = (chat(mode, &rig, &[]), sleeper());
    warm_turn(&chat, &rig, &leave_daemon(&word)).await;
    warm_turn(&chat, &rig, &format!("run {} && touch ended", compute(WINDOW * 3 / 2))).await;
    assert!(rig.path("ended").exists() && is_running(&word));

    assert_stuck(&turn(&chat, &rig, &format!("run {hang}; true")).await, Wait::Tool);
    assert!(!is_running(&word));
}

test_in!([codex, claude]: an_earlier_daemon_hides_no_hung_model);
async fn an_earlier_daemon_hides_no_hung_model(mode: Mode) {
    let rig = mode.rig(obey).await;
    let chat = chat(mode, &rig, &[]);
    warm_turn(&chat, &rig, &leave_daemon("daemon")).await;
    let hung = chat.turn(rig.task("hang")).policy(rig.policy.clone().model_stall(WINDOW));
    assert_stuck(&Ran::of(hung).await.record, Wait::Model);
}

test_in!([codex]: a_command_of_an_earlier_turn_counts_while_it_is_polled);
async fn a_command_of_an_earlier_turn_counts_while_it_is_polled(mode: Mode) {
    let work = format!("{} && touch ended", compute(WINDOW * 3));
    let session = std::sync::OnceLock::new();
    let rig = mode.rig(move |request| match (request.prompt(), request.running_session()) {
        ("start", None) => {
            Response::new().tool("exec_command", json!({"cmd": work, "yield_time_ms": 250}))
        }
        ("start", Some(running)) => {
            session.get_or_init(|| running);
            Response::reply(DONE)
        }
        ("wait", None) if request.tool_results().is_empty() => {
            Response::new().poll(*session.get().unwrap())
        }
        _ => obey(request),
    });
    let rig = rig.await.with_policy(|policy| policy.tool_stall(WINDOW).model_stall(WINDOW * 2));
    let chat = chat(mode, &rig, &[]);
    warm_turn(&chat, &rig, "start").await;
    assert_eq!(warm_turn(&chat, &rig, "wait").await, []);
    assert!(rig.path("ended").exists());
}

test_in!([codex, claude]: a_cancel_ends_its_own_commands_and_a_drop_the_rest);
async fn a_cancel_ends_its_own_commands_and_a_drop_the_rest(mode: Mode) {
    let rig = mode.rig(obey).await;
    let chat = chat(mode, &rig, &[]);
    let [(_, earlier), (daemon, detached), (hang, awaited)] = [(); 3].map(|()| sleeper());
    warm_turn(&chat, &rig, &leave_daemon(&earlier)).await;

    let stubborn = format!("run trap '' TERM; (setsid {daemon} &); sleep 1; {hang}; true");
    let run = chat.turn(rig.task(&stubborn));
    let handle = run.handle();
    let cancel = async {
        until("the commands run", || is_running(&detached) && is_running(&awaited)).await;
        handle.cancel();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), cancel);
    ran.assert_failure(FailureKind::Cancelled);
    assert!(ran.record.stays_warm, "{ran:#?}");
    assert_eq!([&earlier, &detached, &awaited].map(|word| is_running(word)), [true, false, false]);

    warm_turn(&chat, &rig, "go on").await;
    drop(chat);
    until("the daemon is gone", || !is_running(&earlier)).await;
}

test_in!([codex, claude]: a_worker_that_dies_in_a_later_turn_says_why);
async fn a_worker_that_dies_in_a_later_turn_says_why(mode: Mode) {
    let rig = mode.rig(obey).await;
    let dying = r#"echo 'old news' >&2; exec 3<&0; "$@" <&3 &
                   until [ -e die ]; do sleep 0.1; done; echo 'last words' >&2; exit 1"#;
    let chat = chat(mode, &rig, &[script(&rig, "dying", dying).display().to_string()]);
    warm_turn(&chat, &rig, "begin").await;

    let failure = turn(&chat, &rig, "run touch die; sleep 170").await.failure.unwrap();
    assert_eq!(failure.kind(), FailureKind::Exited, "{failure}");
    assert!(
        failure.detail().contains("last words") && !failure.detail().contains("old news"),
        "{failure}"
    );
}

test_in!([codex, claude]: every_turn_warns_of_an_old_version);
async fn every_turn_warns_of_an_old_version(mode: Mode) {
    let rig = mode.rig(obey).await;
    let aging =
        r#""$@" | sed -uE 's/(claude_code_version":"|userAgent":"[^"\/]*\/)[0-9.]+/\10.50.0/'"#;
    let chat = chat(mode, &rig, &[script(&rig, "aging", aging).display().to_string()]);
    for prompt in ["one", "two", "three"] {
        assert_eq!(warm_turn(&chat, &rig, prompt).await, [Warning::UntestedVersion]);
    }
}

test_in!([codex, claude]: killing_the_host_between_turns_leaves_no_process);
async fn killing_the_host_between_turns_leaves_no_process(mode: Mode) {
    const FOLDER: &str = "SEATS_TEST_HOST_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        let rig = mode.rig(obey).await;
        let chat = chat(mode, &rig, &[]);
        warm_turn(&chat, &rig, &leave_daemon("daemon")).await;
        fs::write(std::path::Path::new(&folder).join("idle"), "").unwrap();
        return until("this host is killed", || false).await;
    }
    // The host's rig is made in this folder, so all its processes have that in their environment.
    let folder = tempfile::tempdir().unwrap();
    let mark = format!("HOME={}", folder.path().canonicalize().unwrap().display());
    let count = || {
        let all =
            fs::read_dir("/proc").unwrap().flatten().map(|it| fs::read(it.path().join("environ")));
        all.flatten().filter(|it| String::from_utf8_lossy(it).contains(&mark)).count()
    };
    let mut host = Command::new(env::current_exe().unwrap());
    host.args(["--exact", thread::current().name().unwrap(), "--ignored"]).stdout(Stdio::null());
    let mut host = host.env(FOLDER, folder.path()).env("TMPDIR", folder.path()).spawn().unwrap();
    until("the host is between turns", || folder.path().join("idle").exists()).await;
    let before = count();
    host.kill().and_then(|()| host.wait()).unwrap();

    assert!(before >= 2, "the CLI and the daemon should have been running");
    until("every process is gone", || count() == 0).await;
}
