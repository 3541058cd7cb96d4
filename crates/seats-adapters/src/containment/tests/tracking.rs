//! Which processes are taken for a run's own, where there is no keeper.

use std::process::Command;

use tokio::io::{AsyncBufReadExt, BufReader};

use super::handle::Handle;
use super::*;

/// Prints its pid, and stays.
const LINGER: &str = "sh -c 'echo $$; exec sleep 120'";

/// A process that a test started, and that does not outlive it.
struct Started(i32, Handle);

impl Started {
    fn new(pid: &str) -> Self {
        let pid = pid.trim().parse().unwrap();
        Self(pid, Handle::open(&Target::of(pid, &Stat::of(pid).unwrap())).unwrap())
    }

    fn is_alive(&self) -> bool {
        self.1.is_alive()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.1.signal(Signal::KILL);
    }
}

/// A script whose processes carry no marker.
async fn unmarked(script: &str) -> Spawned {
    let args = ["-i", "PATH=/usr/bin:/bin", "sh", "-c", script];
    spawn(launch(&Keeper::Off, "env", &args)).await.unwrap()
}

async fn line(worker: &mut Spawned) -> String {
    let (mut reader, mut line) = (BufReader::with_capacity(1, &mut worker.stdout), String::new());
    soon(reader.read_line(&mut line)).await.unwrap();
    line
}

fn until_known(worker: &Spawned, process: &Started) {
    let descendants = worker.tree.descendants().unwrap();
    eventually("it is known", || descendants.identities().iter().any(|(pid, _)| *pid == process.0));
}

#[tokio::test]
async fn a_process_is_remembered_after_its_parent_has_died() {
    let mut worker = unmarked(&format!("setsid {LINGER} & read -r _")).await;
    let tool = Started::new(&line(&mut worker).await);
    until_known(&worker, &tool);
    worker.stdin.write_all(b"\n").await.unwrap();
    soon(worker.tree.leader_exit()).await;
    soon(worker.tree.stop(FOREVER)).await;
    assert!(!tool.is_alive());
}

#[tokio::test]
async fn an_orphan_is_found_by_its_session_though_the_founder_has_gone() {
    // The first line of input ends the founder, and the second has the holder leave an orphan.
    let script = r#"exec 3<&0
        export HOLDER='while kill -0 $$; do sleep 0.01; done; read -r _ <&3
            orphan=$(sleep 120 >/dev/null & echo $!); echo $orphan; exec sleep 120'
        setsid sh -c 'eval "$HOLDER" & echo $!; read -r _'
        echo; exec sleep 120"#;
    let mut worker = unmarked(script).await;
    let holder = Started::new(&line(&mut worker).await);
    until_known(&worker, &holder);
    worker.stdin.write_all(b"\n").await.unwrap();
    assert_eq!(line(&mut worker).await, "\n");
    worker.stdin.write_all(b"\n").await.unwrap();
    let orphan = Started::new(&line(&mut worker).await);
    soon(worker.tree.stop(FOREVER)).await;
    assert!(!holder.is_alive() && !orphan.is_alive());
}

#[tokio::test]
async fn a_tool_gets_sigterm_once_and_time_to_clean_up() {
    let tool =
        "trap 'echo term; sleep 0.3 && echo clean; exit' TERM; echo; while :; do sleep 0.05; done";
    let mut worker = start_script(&Keeper::Off, &format!("setsid sh -c \"{tool}\" & wait")).await;
    soon(worker.tree.stop(FOREVER)).await;
    assert_eq!(read_all(&mut worker.stdout).await, "term\nclean\n");
}

#[tokio::test]
async fn what_starts_during_the_grace_period_is_killed_too() {
    let script = format!("trap '' TERM; echo; read -r _; setsid {LINGER} & wait");
    let mut worker = unmarked(&script).await;
    line(&mut worker).await;
    assert!(tokio::time::timeout(BRIEF, worker.tree.stop(FOREVER)).await.is_err());
    worker.stdin.write_all(b"\n").await.unwrap();
    let late = Started::new(&line(&mut worker).await);
    soon(worker.tree.stop(Duration::ZERO)).await;
    assert!(!late.is_alive());
}

#[tokio::test]
async fn another_runs_daemon_is_left_alone() {
    let (first, mut stopped) = start(&Keeper::Off, EscapeArtist::DAEMON, false).await;
    let (second, mut other) = start(&Keeper::Off, EscapeArtist::DAEMON, false).await;
    soon(stopped.tree.stop(BRIEF)).await;
    assert_eq!((first.survivors().len(), second.survivors().len()), (0, 2));
    soon(other.tree.stop(BRIEF)).await;
}

#[tokio::test]
async fn a_service_that_is_given_the_marker_keeps_its_processes() {
    // One child stays with it in a new session, and one is orphaned in the service's.
    let serve = format!(
        r#"read -r marker; env "$marker" setsid {LINGER} & (env "$marker" {LINGER} &); read -r _"#
    );
    let mut service = Command::new("sh");
    service.args(["-c", &serve]).stdin(std::process::Stdio::piped());
    service.stdout(std::process::Stdio::piped());
    let mut service = service.spawn().unwrap();
    let born = Stat::of(service.id().cast_signed()).unwrap().started;
    eventually("the service is older than the run", || table::now().unwrap() > born);

    let script = "env | grep ^SEATS_TREE_; exec sleep 120";
    let mut worker = spawn(shell(&Keeper::Off, script)).await.unwrap();
    let marker = line(&mut worker).await;
    io::Write::write_all(service.stdin.as_mut().unwrap(), marker.as_bytes()).unwrap();
    let pids = io::BufRead::lines(io::BufReader::new(service.stdout.take().unwrap()));
    let children: Vec<_> = pids.take(2).map(|pid| Started::new(&pid.unwrap())).collect();
    let pid = service.id().cast_signed();
    eventually("one is an orphan", || procfs::children(pid).len() == 1);
    for child in &children {
        let is_marked =
            || table::inherited_environment(child.0).windows(11).any(|it| it == b"SEATS_TREE_");
        eventually("it has the marker", is_marked);
    }

    soon(worker.tree.stop(Duration::ZERO)).await;
    assert!(children.iter().all(Started::is_alive));
    service.wait().unwrap();
}
