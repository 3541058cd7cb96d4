//! `--account` and `seats account`, between real processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use seats_testkit::{AgentHome, Credential, FakeProvider, ProviderError, Response};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::account::Rig;
use crate::harness::*;

async fn status(rig: &Rig) -> Value {
    finish(rig.at(seats("account list --json"))).await.record()[0].clone()
}

async fn until_counts(rig: &Rig, live: u32, waiting: u32) {
    soon(async {
        loop {
            let status = status(rig).await;
            if status["live"] == live && status["waiting"] == waiting {
                return;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
    .await;
}

fn on_team(rig: &Rig, agent: &str, home: &AgentHome, options: &str) -> Command {
    let mut seats = seats(&format!("run {agent} Go. --json --account team {options} --bin"));
    seats.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
    rig.at(seats)
}

#[tokio::test]
async fn a_killed_host_gives_up_its_place_and_a_frozen_one_its_turn() {
    let rig = Rig::new();
    let start = |script| rig.at(shell("--account Team --account-limit 1", script)).spawn().unwrap();
    let mut killed = start("sleep 600");
    until_counts(&rig, 1, 0).await;
    let frozen = start("echo frozen >>order");
    until_counts(&rig, 1, 1).await;
    let last = start("echo last >>order");
    until_counts(&rig, 1, 2).await;
    let listed = finish(rig.at(seats("account list"))).await;
    assert_eq!(listed.all(), (0, "team: ok; 1 of 1 live, 2 waiting\n", ""));

    // Frozen while it held the ledger's lock, it would hold up everyone.
    let ledger = fs::File::open(rig.path("seats/accounts/team/ledger.lock")).unwrap();
    ledger.lock().unwrap();
    signal(&frozen, "STOP");
    ledger.unlock().unwrap();
    killed.kill().await.unwrap();
    let last = ended(last).await;
    assert_eq!(last.all(), (0, "", "seats: waiting for its turn on the account\n"));
    signal(&frozen, "CONT");
    assert_eq!((ended(frozen).await.code, &*rig.read("order")), (0, "last\nfrozen\n"));
}

#[tokio::test]
async fn a_wrong_name_or_limit_is_refused() {
    let rig = Rig::new();
    for (words, problem) in [
        ("run command --account ../x -- true", "an account's name"),
        (
            "run command --account-limit 2 -- true",
            "--account-limit has no effect without --account",
        ),
        ("run command --account a --account-limit 0 -- true", "above zero"),
        ("account clear taem", "no run has used the account `taem`"),
    ] {
        let refused = finish(rig.at(seats(words))).await;
        assert!(refused.code == 2 && refused.stderr.contains(problem), "{refused:?}");
    }
    assert_eq!(finish(rig.at(seats("account list --json"))).await.stdout, "[]\n");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_spent_quota_starts_one_codex_until_it_is_cleared() {
    let tomorrow = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 24 * 3600;
    let spent = Response::error(ProviderError::UsageLimit { resets_at: tomorrow });
    let provider = FakeProvider::sequence([spent, Response::reply("Done.")]).await.unwrap();
    let home = AgentHome::codex(provider.url()).unwrap().with_defaults().unwrap();
    let (rig, home) = (Rig::new(), home.with_credential(Credential::Subscription).unwrap());

    let first = finish(on_team(&rig, "codex", &home, "")).await;
    let second = finish(on_team(&rig, "codex", &home, "--retries 2")).await;
    assert_eq!((first.code, second.code), (24, 24), "{first:?} {second:?}");
    let (time, record) = (first.record()["failure"]["retry_at"].take(), second.record());
    assert!(time.is_string() && record["failure"]["retry_at"] == time, "{first:?} {second:?}");
    assert_eq!((&record["attempts"], provider.requests().len()), (&json!(0), 1));
    assert_eq!(status(&rig).await["retry_at"], time);

    let waiting = on_team(&rig, "codex", &home, "--timeout 48h").spawn().unwrap();
    until_counts(&rig, 0, 1).await;
    assert_eq!(finish(rig.at(seats("account clear team"))).await.stdout, "team: cleared quota\n");
    assert_eq!(ended(waiting).await.record()["reply"], "Done.");
}

/// Two runs meet an outage after their command. One stands down, and does not run it again.
async fn stands_down_and_resumes(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    let is_back = Arc::new(AtomicBool::new(false));
    let provider = FakeProvider::start({
        let is_back = Arc::clone(&is_back);
        move |request| match (request.mentions("ran-it"), is_back.load(Relaxed)) {
            (false, _) => Response::new().shell("echo ran-it | tee -a log"),
            (true, false) => Response::error(ProviderError::Unavailable),
            (true, true) => Response::reply("Done."),
        }
    });
    let (rig, provider) = (Rig::new(), provider.await.unwrap());
    let homes = [(); 2].map(|()| home(provider.url().to_owned()).unwrap().with_defaults().unwrap());
    let runs = homes.each_ref().map(|it| on_team(&rig, agent, it, "--retries 3").spawn().unwrap());

    until(|| homes.iter().all(|home| home.work_dir().join("log").exists())).await;
    until_counts(&rig, 1, 1).await;
    is_back.store(true, Relaxed);
    let mut said = String::new();
    for (run, home) in runs.into_iter().zip(&homes) {
        let run = ended(run).await;
        assert_eq!(run.record()["reply"], "Done.", "{run:?}");
        assert_eq!(fs::read_to_string(home.work_dir().join("log")).unwrap(), "ran-it\n");
        said += &(run.stdout + &run.stderr);
    }
    assert!(
        said.contains("it stood down") && said.contains("waiting after provider_unavailable"),
        "{said}"
    );
    assert_eq!(status(&rig).await["trouble"], Value::Null);
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_stands_down_and_resumes() {
    stands_down_and_resumes("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_stands_down_and_resumes() {
    stands_down_and_resumes("claude", AgentHome::claude).await;
}
