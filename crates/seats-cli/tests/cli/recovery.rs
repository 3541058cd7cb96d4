//! Runs that go on after a stall, a failure or a freeze.

use std::time::Duration;
use std::{env, fs, process};

use seats_testkit::{AgentHome, FakeProvider, ProviderError, ProviderRequest, Response};
use tokio::time::sleep;

use crate::harness::*;

fn signal(name: &str, pid: u32) {
    let kill = format!("kill -{name} {pid}");
    assert!(process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// As when a laptop sleeps. It waits for the model, so that no probe can excuse the silence.
#[tokio::test]
async fn time_spent_frozen_is_not_a_stall() {
    let folder = tempfile::tempdir().unwrap();
    let mut seats = claude("work --stall 3s", "echo $$ > pid; kill -STOP $$; reply done");
    let seats = seats.current_dir(&folder).spawn().unwrap();
    let supervisor = seats.id().unwrap();
    let worker = || fs::read_to_string(folder.path().join("pid")).ok()?.trim().parse().ok();
    until(|| worker().is_some()).await;

    // Time to see the turn start, or thawing would bring that as news.
    sleep(Duration::from_millis(300)).await;
    signal("STOP", supervisor);
    sleep(Duration::from_secs(9)).await;
    signal("CONT", supervisor);
    // And time to misjudge the silence, before the reply breaks it.
    sleep(Duration::from_millis(300)).await;
    signal("CONT", worker().unwrap());

    let ended = ended(seats).await;
    assert_eq!((ended.code, ended.stdout.trim()), (0, "done"), "{ended:?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_nudge_then_a_retry_then_a_hand_off() {
    let failing = FakeProvider::start(|request: &ProviderRequest| match request.prompt() {
        "work" if request.number() == 0 => Response::hang(),
        _ => Response::error(ProviderError::Internal),
    });
    let failing = failing.await.unwrap();
    let working = FakeProvider::sequence([Response::reply("Done.")]).await.unwrap();
    let claude = AgentHome::claude(failing.url()).unwrap().without_retries().unwrap();
    let codex = AgentHome::codex(working.url()).unwrap();

    // A fallback is found only on the path.
    let folder = tempfile::tempdir().unwrap();
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([folder.path().into()].into_iter().chain(env::split_paths(&path)));
    std::os::unix::fs::symlink(codex.bin(), folder.path().join("codex")).unwrap();

    let mut seats =
        seats("run claude work --json --stall 12s --nudge --retries 1 --fallback codex");
    seats.arg("--bin").arg(claude.bin()).arg("--cwd").arg(claude.work_dir());
    seats.env_clear().envs(codex.env()).envs(claude.env()).env("PATH", path.unwrap());
    let ended = finish(seats).await;

    let record = ended.record();
    assert_eq!((ended.code, &record["reply"]), (0, &"Done.".into()), "{ended:?}");
    assert_eq!((&record["agent"], &record["attempts"]), (&"codex".into(), &3.into()));
    assert!(failing.requests().iter().any(|request| request.mentions("showed no progress")));
    assert_eq!(working.requests()[0].user_texts(), ["work"]);
}
