//! Bad input starts nothing, and the failure says what is wrong.

use seats_adapters::{Claude, Codex, Command, Keeper};
use seats_core::FailureKind::{NotInstalled, Setup, Unsupported};
use seats_core::{Adapter, FailureKind, Task, supervise_run};

use crate::harness::*;

const PLAIN_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

async fn is_refused(worker: impl Adapter, task: Task, kind: FailureKind, words: &str) {
    let record = soon(supervise_run(&worker, task, &policy().retries(1))).await;
    assert_eq!((record.attempts, record.exit), (0, None), "{record:?}");
    let failure = record.failure.unwrap();
    assert!(failure.kind() == kind && failure.detail().contains(words), "{failure}");
}

#[tokio::test]
async fn a_missing_binary() {
    is_refused(Claude::new().bin("/no/claude"), task(), NotInstalled, "`/no/claude`").await;
    is_refused(Codex::new().env("PATH", "/no"), task(), NotInstalled, "`codex`").await;
    is_refused(Command::new("sh"), task().with_env("PATH", "/no"), NotInstalled, "`sh`").await;
    is_refused(Command::new(""), task(), NotInstalled, "cannot run").await;
}

#[tokio::test]
async fn a_binary_that_cannot_be_run() {
    is_refused(Command::new(PLAIN_FILE), task(), NotInstalled, "make it executable").await;
    is_refused(Command::new("/"), task(), NotInstalled, "`/`").await;
}

#[tokio::test]
async fn a_missing_folder() {
    for folder in ["/no/folder", PLAIN_FILE, ""] {
        let words = format!("cannot work in `{folder}`");
        is_refused(shell("true"), task().in_folder(folder), Setup, &words).await;
    }
}

#[tokio::test]
async fn an_empty_or_oversized_prompt() {
    for cli in Cli::ALL {
        is_refused(cli.playing(""), Task::new(" \n"), Setup, "the prompt is empty").await;
        is_refused(cli.playing(""), Task::new("x".repeat(11 << 20)), Setup, "11534336").await;
    }
}

#[tokio::test]
async fn arguments_that_no_program_can_be_given() {
    for keeper in [Keeper::Required, Keeper::Off] {
        let worker = || Command::new("true").keeper(keeper.clone());
        is_refused(worker().args(["a", "b\0"]), task(), Setup, "argument 2 holds a NUL").await;
        is_refused(worker().env("KEY", "\0"), task(), Setup, "`KEY` holds a NUL").await;
        is_refused(worker(), task().with_env("A=B", "C"), Setup, "holds `=`").await;
        is_refused(worker().arg("x".repeat(4 << 20)), task(), Setup, "too long").await;
    }
}

#[tokio::test]
async fn a_missing_keeper() {
    let worker = shell("true").keeper(Keeper::At("/no/keeper".into()));
    is_refused(worker, task(), Unsupported, "keeper").await;
}

#[tokio::test]
async fn a_lease_that_is_held() {
    let lease = tempfile::NamedTempFile::new().unwrap();
    lease.as_file().lock().unwrap();
    let record =
        soon(supervise_run(&shell("true"), task().with_lease(lease.path()), &policy())).await;
    let failure = record.failure.unwrap();
    assert!(
        failure.kind() == Setup && failure.detail().contains("still holds the lease"),
        "{failure}"
    );
}
