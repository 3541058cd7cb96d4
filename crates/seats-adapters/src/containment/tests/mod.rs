//! Tests with real processes. They wait for conditions, and never for a fixed time to be enough.

mod host;
mod leases;
#[cfg(feature = "tmux")]
mod panes;
mod spawning;
mod stopping;
mod tracking;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use seats_testkit::escape::{Escape, EscapeArtist};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::procfs::{self, Stat};
use super::*;

/// A grace that no test waits out.
const FOREVER: Duration = Duration::from_secs(3600);
const BRIEF: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(30);
const BOTH_LEVELS: [Keeper; 2] = [Keeper::Required, Keeper::Off];

fn launch(keeper: &Keeper, program: impl Into<OsString>, args: &[&str]) -> Launch {
    Launch {
        program: program.into(),
        args: args.iter().map(OsString::from).collect(),
        cwd: None,
        env: vec![("PATH".into(), std::env::var_os("PATH").unwrap())],
        grace: BRIEF,
        keeper: keeper.clone(),
        lease: None,
    }
}

fn shell(keeper: &Keeper, script: &str) -> Launch {
    launch(keeper, "sh", &["-c", script])
}

fn escaping(keeper: &Keeper, escape: &Escape, exit: bool) -> Launch {
    Launch { args: escape.args(exit), ..launch(keeper, escape.program(), &[]) }
}

async fn start(keeper: &Keeper, artist: EscapeArtist, exit: bool) -> (Escape, Spawned) {
    let escape = artist.set_up().unwrap();
    let worker = spawn(escaping(keeper, &escape, exit)).await.unwrap();
    escape.ready().await;
    assert!(!escape.survivors().is_empty(), "{artist:?} recorded nothing");
    (escape, worker)
}

/// Starts a script, and waits for the empty line that it prints once it is set up.
async fn start_script(keeper: &Keeper, script: &str) -> Spawned {
    let mut worker = spawn(shell(keeper, script)).await.unwrap();
    assert_eq!(soon(worker.stdout.read_u8()).await.unwrap(), b'\n');
    worker
}

async fn read_all(pipe: &mut pipe::Receiver) -> String {
    let mut text = String::new();
    soon(pipe.read_to_string(&mut text)).await.unwrap();
    text
}

async fn output(launch: Launch) -> String {
    let mut worker = spawn(launch).await.unwrap();
    let text = read_all(&mut worker.stdout).await;
    soon(worker.tree.stop(FOREVER)).await;
    text
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("timed out")
}

#[track_caller]
fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn signal_keeper(tree: &Tree, signal: Signal) {
    // The tree keeps the pid reserved.
    let keeper = Pid::from_raw(tree.keeper().unwrap() as i32).unwrap();
    assert_eq!(kill_process(keeper, signal), Ok(()));
}
