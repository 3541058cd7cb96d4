//! One worker at a time, whoever is killed.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use tempfile::TempDir;

use super::host::{ROLE, this_test};
use super::*;

fn new_lease() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let lease = folder.path().join("lease");
    (folder, lease)
}

fn on(lease: &Path, launch: Launch) -> Launch {
    Launch { lease: Some(lease.to_owned()), ..launch }
}

async fn until_reclaimed(lease: &Path) {
    soon(async {
        while !reclaim(lease).await.unwrap() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

async fn is_refused(launch: Launch) -> bool {
    let spawned = soon(spawn(launch)).await;
    matches!(spawned, Err(SpawnError::Lease(error)) if error.kind() == io::ErrorKind::WouldBlock)
}

#[tokio::test]
async fn a_held_lease_admits_no_second_worker() {
    for keeper in &BOTH_LEVELS {
        let (_folder, lease) = new_lease();
        let mut first = spawn(on(&lease, launch(keeper, "sleep", &["120"]))).await.unwrap();
        assert!(!reclaim(&lease).await.unwrap());
        assert!(is_refused(on(&lease, launch(keeper, "true", &[]))).await);
        let second = tokio::spawn(output(on(&lease, shell(keeper, "echo second"))));
        let outcome = soon(first.tree.stop(FOREVER)).await;
        assert_eq!(outcome.status.unwrap().signal(), Some(libc::SIGTERM));
        assert_eq!(second.await.unwrap(), "second\n");
        until_reclaimed(&lease).await;
    }
}

#[tokio::test]
async fn a_lease_is_held_until_the_last_daemon_is_gone_or_spared() {
    let (_folder, lease) = new_lease();
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let mut worker = spawn(on(&lease, escaping(&Keeper::Required, &escape, true))).await.unwrap();
    soon(worker.tree.leader_exit()).await;
    assert!(!reclaim(&lease).await.unwrap());
    soon(worker.tree.release()).await;
    assert!(reclaim(&lease).await.unwrap(), "the daemon inherited the lock");
    assert!(!escape.survivors().is_empty());
}

#[tokio::test]
async fn a_lease_that_cannot_be_opened_or_written_starts_nothing() {
    let (folder, _) = new_lease();
    for lease in [&folder.path().join("no/lease"), folder.path(), Path::new("/dev/null")] {
        let spawned = spawn(on(lease, launch(&Keeper::Preferred, "true", &[]))).await;
        assert!(matches!(spawned, Err(SpawnError::Lease(_))), "{lease:?}: {spawned:?}");
    }
}

/// In a copy of the test program, runs a script on a lease and waits to be killed.
fn play_host() -> bool {
    let Ok(role) = env::var(ROLE) else { return false };
    let (lease, script) = role.split_once('\n').unwrap();
    let _worker = runtime().block_on(spawn(on(lease.as_ref(), shell(&Keeper::Required, script))));
    thread::sleep(PATIENCE);
    true
}

fn start_host(lease: &Path, script: &str) -> std::process::Child {
    this_test(&format!("{}\n{script}", lease.display())).stdout(Stdio::null()).spawn().unwrap()
}

#[test]
fn a_keeper_whose_host_died_while_it_waited_starts_nothing() {
    if play_host() {
        return;
    }
    let (_folder, lease) = new_lease();
    let held = File::create(&lease).unwrap();
    held.lock().unwrap();
    let mut host = start_host(&lease, "true");
    let has_lease_open = |keeper: &i32| {
        let open = fs::read_dir(format!("/proc/{keeper}/fd")).into_iter().flatten().flatten();
        open.flat_map(|fd| fd.path().read_link()).any(|path| path == lease)
    };
    let keeper = || procfs::children(host.id() as i32).into_iter().find(has_lease_open);
    eventually("the keeper waits", || keeper().is_some());
    let keeper = keeper().unwrap();
    host.kill().unwrap();
    host.wait().unwrap();
    held.unlock().unwrap();
    eventually("the keeper is gone", || Stat::of(keeper).is_none_or(|stat| !stat.alive));
    assert_eq!(fs::read_to_string(&lease).unwrap(), "");
}

#[test]
fn a_worker_that_outlived_host_and_keeper_is_killed() {
    if play_host() {
        return;
    }
    let (_folder, lease) = new_lease();
    let escape = EscapeArtist::GRANDCHILD.set_up().unwrap();
    let mut host =
        start_host(&lease, &format!("exec sh '{}' stay", escape.args(false)[0].display()));
    runtime().block_on(async {
        escape.ready().await;
        let [keeper] = procfs::children(host.id() as i32)[..] else { panic!("not one keeper") };
        // The host, which is not listening, keeps the pid reserved.
        assert_eq!(kill_process(Pid::from_raw(keeper).unwrap(), Signal::KILL), Ok(()));
        host.kill().unwrap();
        host.wait().unwrap();

        assert!(is_refused(on(&lease, launch(&Keeper::Required, "true", &[]))).await);
        assert!(!reclaim(&lease).await.unwrap());
        until_reclaimed(&lease).await;
    });
    eventually("its group is empty", || escape.survivors().is_empty());
}

#[tokio::test]
async fn only_the_very_process_that_is_named_is_signalled() {
    let (_folder, lease) = new_lease();
    assert!(reclaim(&lease).await.unwrap(), "a missing file");

    let mut other = Command::new("sleep").arg("120").process_group(0).spawn().unwrap();
    let (pid, started) = (other.id(), Stat::of(other.id() as i32).unwrap().started);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let exact = format!("{} {pid} {started}\n", boot.trim());
    let earlier = format!("{} {pid} {}\n", boot.trim(), started - 1);
    let other_boot = format!("another-boot {pid} {started}\n");
    let torn = (0..exact.len()).map(|length| &exact.as_bytes()[..length]);
    for text in torn.chain([earlier.as_bytes(), other_boot.as_bytes(), &[0xff; 300]]) {
        fs::write(&lease, text).unwrap();
        assert!(reclaim(&lease).await.unwrap(), "{}", text.escape_ascii());
    }
    assert_eq!(other.try_wait().unwrap(), None);

    fs::write(&lease, exact).unwrap();
    until_reclaimed(&lease).await;
    assert_eq!(other.wait().unwrap().signal(), Some(libc::SIGKILL));
}
