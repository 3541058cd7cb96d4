//! Particular crashes and races, each set up on purpose.

use std::fs::{self, File};
use std::io;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;

use crate::harness::*;
use crate::ledger::Family;
use crate::process::Process;
use crate::rig::{By, Rig, Role};

const UNDISTURBED: [&str; 4] = ["start", "receipt", "gate", "gate"];
const RESTARTED: [&str; 5] = ["start", "start-after-loss", "receipt", "gate", "gate"];

/// A pipeline of one phase, whose worker is waiting under a detached runner.
async fn holding(phase: &str) -> (Rig, Family) {
    let rig = Rig::scripted(Role::Command, &[phase]);
    rig.tick_until(phase, "start").await;
    let family = rig.family().unwrap();
    (rig, family)
}

#[tokio::test]
async fn ticks_at_once_never_both_act() {
    let phases = ["first", "second"];
    let rig = Rig::scripted(Role::Command, &phases);
    let mut actions = Vec::new();
    soon(async {
        while rig.seats("status --json").await.record()["state"] != "DONE" {
            for tick in [(); 8].map(|()| rig.spawn("tick --json")) {
                let tick = ended(tick).await;
                assert_eq!(tick.code, 0, "{tick:?}");
                actions.push(tick.record()["action"].as_str().unwrap().to_owned());
            }
        }
    })
    .await;
    actions.retain(|action| action != "wait" && action != "none");
    actions.sort();
    assert_eq!(actions, ["advance", "advance", "start", "verify", "verify"]);
    let ledger = rig.ledger();
    assert_eq!(phases.map(|phase| ledger.of(phase)), [UNDISTURBED; 2]);
}

#[tokio::test]
async fn a_live_worker_is_adopted_and_outlives_a_run_that_adopted_it() {
    for by in [By::Tick, By::Run] {
        let (rig, family) = holding("held").await;
        assert_eq!(rig.tick().await["action"], "wait");

        let mut run = rig.spawn("run");
        let mut progress = BufReader::new(run.stderr.take().unwrap()).lines();
        let first = soon(progress.next_line()).await.unwrap().unwrap();
        assert!(first.ends_with("(wait)"), "{first}");
        run.kill().await.unwrap();
        assert!(family.leader.is_alive());

        rig.release();
        rig.complete(by).await;
        assert_eq!(rig.ledger().of("held"), UNDISTURBED);
    }
}

#[tokio::test]
async fn a_worker_that_ignores_sigterm_is_gone_before_the_next_starts() {
    let (rig, family) = holding("deaf-held").await;
    // A stopped keeper draws out the worker's death for as long as a tick takes.
    assert!(family.keeper.signal("STOP") && family.supervisor.signal("KILL"));
    until(|| !family.supervisor.is_alive()).await;
    let meanwhile = rig.seats("tick --json").await;
    assert!(family.keeper.signal("CONT"));
    assert_eq!(meanwhile.record()["action"], "wait");

    rig.tick_until("deaf-held", "start-after-loss").await;
    rig.release();
    rig.complete(By::Tick).await;
    assert_eq!(rig.ledger().of("deaf-held"), RESTARTED);
}

#[tokio::test]
async fn a_worker_that_outlived_its_runner_and_keeper_is_killed_first() {
    let (rig, Family { leader, keeper, supervisor }) = holding("held").await;
    // Stopped first, so that neither can tidy up after the other.
    assert!(supervisor.signal("STOP") && keeper.signal("KILL") && supervisor.signal("KILL"));
    until(|| !supervisor.is_alive() && !keeper.is_alive()).await;
    assert!(leader.is_alive());

    rig.tick_until("held", "start-after-loss").await;
    assert!(!leader.is_alive());
    rig.release();
    rig.complete(By::Run).await;
    assert_eq!(rig.ledger().of("held"), RESTARTED);
}

#[tokio::test]
async fn a_stored_pid_that_is_now_anothers_is_not_signalled() {
    let (rig, Family { leader, keeper, supervisor }) = holding("held").await;
    assert!(supervisor.signal("KILL"));
    until(|| !keeper.is_alive()).await;

    // It leads a group, as the worker did. Start times are coarse, and it must not share one.
    let mut bystander = loop {
        let sleep = Command::new("sleep").arg("600").process_group(0).kill_on_drop(true).spawn();
        let sleep = sleep.unwrap();
        if Process::with_pid(sleep.id().unwrap()).unwrap().started != leader.started {
            break sleep;
        }
    };
    let mut files = fs::read_dir(rig.path("state")).unwrap().map(|entry| entry.unwrap().path());
    let lease = files.find(|path| path.extension() == Some("lease".as_ref())).unwrap();
    let [old, new] = [leader.pid, bystander.id().unwrap()].map(|pid| format!(" {pid} "));
    let text = fs::read_to_string(&lease).unwrap();
    assert!(text.contains(&old), "{text}");
    fs::write(&lease, text.replace(&old, &new)).unwrap();

    rig.tick_until("held", "start-after-loss").await;
    rig.release();
    rig.complete(By::Tick).await;
    assert_eq!(rig.ledger().of("held"), RESTARTED);
    assert_eq!(bystander.try_wait().unwrap(), None);
}

#[tokio::test]
async fn a_crash_neither_repeats_the_nudge_nor_spends_the_restart() {
    let rig = Rig::scripted(Role::Claude, &["stalls"]);
    soon(async { while rig.tick().await["action"] != "nudge" {} }).await;
    until(|| rig.ledger().of("stalls").contains(&"nudged")).await;
    let supervisor = rig.family().unwrap().supervisor;
    assert!(supervisor.signal("KILL"));
    until(|| !supervisor.is_alive()).await;

    rig.complete(By::Tick).await;
    assert_eq!(
        rig.ledger().of("stalls"),
        ["start", "nudged", "start-after-loss", "start-after-stall", "receipt", "gate", "gate"]
    );
}

#[tokio::test]
#[ignore = "needs a private mount namespace: run scripts/test"]
async fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let phases = ["first", "held", "last"];
    let mut rig = Rig::scripted(Role::Command, &phases);
    let state = rig.path("state");
    fs::create_dir(&state).unwrap();

    // The state folder is a small disk for as long as this process lives.
    let mount = "mount -t tmpfs -o size=8m tmpfs \"$0\" && echo && exec sleep 600";
    let mut disk = Command::new("unshare");
    disk.args(["--map-root-user", "--mount", "sh", "-c", mount]).arg(&state);
    let mut disk = disk.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    soon(disk.stdout.take().unwrap().read_u8())
        .await
        .expect("this machine allows no private mounts");
    let pid = disk.id().unwrap();
    let enter = format!("nsenter --target {pid} --user --mount --preserve-credentials");
    rig.wrapper = enter.split(' ').map(String::from).collect();
    let on_disk = |name| format!("/proc/{pid}/root{}/{name}", state.display());
    let filler = on_disk("filler");
    let fails_when_full = async |words| {
        let mut filler = File::options().append(true).create(true).open(&filler).unwrap();
        let error = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        let ended = rig.seats(words).await;
        assert!(ended.code == 1 && ended.last_words().contains("full"), "{ended:?}");
    };

    fails_when_full("tick").await;
    assert_eq!(rig.ledger().len(), 0);
    fs::remove_file(&filler).unwrap();

    // The worker finishes while its runner cannot say so.
    rig.tick_until("held", "start").await;
    let runner = rig.family().unwrap().supervisor;
    // SQLite deletes these as it closes, which must not make room.
    let held = ["journal.sqlite-wal", "journal.sqlite-shm"].map(|name| File::open(on_disk(name)));
    let held = held.map(Result::unwrap);
    fails_when_full("tick").await;
    rig.release();
    until(|| !runner.is_alive()).await;
    fails_when_full("run").await;
    drop(held);
    fs::remove_file(&filler).unwrap();

    rig.complete(By::Tick).await;
    rig.ledger().audit(&phases);
    assert_eq!(rig.ledger().of("first"), UNDISTURBED);
}

#[tokio::test]
async fn a_deleted_repository_is_a_clear_error_and_the_pipeline_goes_on_once_it_is_back() {
    let (rig, family) = holding("held").await;
    let (repository, copy) = (rig.path("repo"), rig.path("copy"));
    let mut run = rig.spawn("run");
    soon(run.stderr.as_mut().unwrap().read_u8()).await.unwrap();
    let mut clone = Command::new("git");
    assert!(
        clone.args(["clone", "-q"]).args([&repository, &copy]).status().await.unwrap().success()
    );
    until(|| fs::remove_dir_all(&repository).is_ok()).await;
    rig.release();
    until(|| !family.leader.is_alive()).await;

    for (ended, code) in [(ended(run).await, 1), (rig.seats("tick").await, 2)] {
        let is_named = ended.last_words().contains("cannot use the repository");
        assert!(ended.code == code && is_named, "{ended:?}");
    }
    fs::rename(copy, repository).unwrap();
    // A `run` that fails halts its pipeline.
    assert_eq!(rig.seats("tick").await.code, 3);
    assert_eq!(rig.seats("resume").await.code, 0);
    rig.complete(By::Tick).await;
}
