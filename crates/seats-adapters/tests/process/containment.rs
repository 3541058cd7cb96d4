//! However a run ends, nothing that it started is left.

use std::time::Duration;

use std::env;
use std::ffi::OsString;
use std::process::Stdio;

use seats_adapters::{Codec, Command, Keeper, Output, Program};
use seats_core::{
    Adapter, Attempt, Containment, Event, Failure, FailureKind, Record, Run, RunEvent, Worker,
    async_trait,
};
use seats_testkit::escape::{Escape, EscapeArtist};

use crate::harness::*;
use crate::host::{this_test, unprivileged};

/// Each artist, with the arguments for a shell that runs it and then goes quiet.
fn staying_artists() -> impl Iterator<Item = (Escape, Vec<OsString>)> {
    EscapeArtist::ALL.iter().map(|&artist| {
        let escape = artist.set_up().unwrap();
        let args = match artist {
            // Its own leader never stays.
            EscapeArtist::STDOUT_HOLDER => {
                vec!["-c".into(), format!("{}; exec sleep 120", leaving(&escape)).into()]
            }
            _ => escape.args(false),
        };
        (escape, args)
    })
}

#[track_caller]
fn assert_all_gone(escape: &Escape, record: &Record, failure: Option<FailureKind>) {
    assert_eq!(escape.survivors(), [0; 0], "{escape:?}");
    let ending = (record.failure_kind(), record.containment, record.survivors);
    assert_eq!(ending, (failure, Containment::Tree, Some(0)), "{escape:?}: {record:?}");
}

async fn cancel_when_ready(worker: Command, escape: &Escape) -> Record {
    let run = Run::new(worker, task()).policy(policy());
    let handle = run.handle();
    let record = tokio::spawn(run.supervise());
    escape.ready().await;
    handle.cancel();
    soon(record).await.unwrap()
}

/// An agent whose turn starts at its first line, so that a slow start is not taken for the stall.
pub(crate) struct Terse(pub(crate) Program);
struct FirstLine;

impl Codec for FirstLine {
    fn open(&mut self, _: &mut Output) {}

    fn line(&mut self, _: &str, out: &mut Output) {
        out.emit(Event::TurnStarted);
    }
}

#[async_trait]
impl Adapter for Terse {
    fn name(&self) -> &str {
        "terse"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.0.start(attempt, Box::new(FirstLine)).await
    }
}

#[tokio::test]
async fn nothing_survives_a_stall() {
    unprivileged(async {
        for (escape, args) in staying_artists() {
            let record = run(Terse(Program::new("sh").args(args)), policy().stall(BRIEF)).await;
            assert_all_gone(&escape, &record, Some(FailureKind::Stuck));
        }
    })
    .await;
}

#[tokio::test]
async fn nothing_survives_a_cancel() {
    unprivileged(async {
        for (escape, args) in staying_artists() {
            let record = cancel_when_ready(Command::new("sh").args(args), &escape).await;
            assert_all_gone(&escape, &record, Some(FailureKind::Cancelled));
        }
    })
    .await;
}

#[tokio::test]
async fn nothing_survives_a_dropped_future() {
    unprivileged(async {
        for (escape, args) in staying_artists() {
            tokio::select! {
                record = run(Command::new("sh").args(args), policy()) => panic!("{record:?}"),
                () = escape.ready() => until_gone(&escape).await,
            }
        }
    })
    .await;
}

#[tokio::test]
async fn nothing_survives_a_normal_exit() {
    unprivileged(async {
        for artist in EscapeArtist::ALL {
            let escape = artist.set_up().unwrap();
            let record = run(Command::new("sh").args(escape.args(true)), policy()).await;
            assert_all_gone(&escape, &record, None);
        }
    })
    .await;
}

#[tokio::test]
async fn nothing_survives_sigkill_of_the_host() {
    const WORKER: &str = "SEATS_TEST_WORKER";
    if let Ok(args) = env::var(WORKER) {
        panic!("not killed: {:?}", run(Command::new("sh").args(args.lines()), policy()).await);
    }
    unprivileged(async {
        for (escape, args) in staying_artists() {
            let args = args.join("\n".as_ref());
            let mut host = this_test().env(WORKER, args).stdout(Stdio::null()).spawn().unwrap();
            escape.ready().await;
            assert_ne!(escape.survivors(), [0; 0]);
            host.kill().unwrap();
            host.wait().unwrap();
            until_gone(&escape).await;
        }
    })
    .await;
}

#[tokio::test]
async fn the_grace_period_lets_a_worker_clean_up_however_much_it_prints() {
    let script = "trap 'printf %1000000s .; exit 7' TERM; echo go; while :; do sleep 0.1; done";
    for keeper in [Keeper::Required, Keeper::Off] {
        let worker = Terse(Program::new("sh").args(["-c", script]).keeper(keeper));
        let record = run(worker, policy().stall(BRIEF).grace(FOREVER)).await;
        assert_eq!(record.failure_kind(), Some(FailureKind::Stuck));
        assert_eq!(record.exit.unwrap().code, Some(7));
    }
}

#[tokio::test]
async fn kill_cuts_the_grace_period_short() {
    for keeper in [Keeper::Required, Keeper::Off] {
        let escape = EscapeArtist::IGNORE_TERM.set_up().unwrap();
        let worker = Command::new("sh").args(escape.args(false)).keeper(keeper);
        let run = Run::new(worker, task()).policy(policy().grace(FOREVER));
        let (handle, mut events) = (run.handle(), run.handle().events());
        let record = tokio::spawn(run.supervise());
        escape.ready().await;
        handle.cancel();
        until(&mut events, |event| matches!(event, RunEvent::Stopping { .. })).await;
        tokio::time::sleep(BRIEF).await;
        assert_eq!(escape.survivors().len(), 2);

        handle.kill();
        assert_eq!(soon(record).await.unwrap().exit.unwrap().signal, Some(9));
        until_gone(&escape).await;
    }
}

#[tokio::test]
async fn daemons_are_kept_only_after_a_success() {
    for (status, kept) in [(0, 1), (1, 0)] {
        let escape = EscapeArtist::DAEMON.set_up().unwrap();
        let worker = shell(&format!("{}; exit {status}", leaving(&escape))).keep_daemons(true);
        let record = run(worker, policy()).await;
        assert_eq!((record.survivors, escape.survivors().len()), (Some(kept), kept as usize));
    }
}

#[tokio::test]
async fn a_killed_keeper_is_a_named_failure() {
    let escape = EscapeArtist::GRANDCHILD.set_up().unwrap();
    // With a keeper required, that is what the worker's parent is. Input ends once it has started.
    let script = format!("read -r _; {}; kill -KILL $PPID; exec sleep 120", leaving(&escape));
    let record = run(shell(&script).keeper(Keeper::Required), policy().retries(3)).await;
    assert_eq!((record.containment, record.survivors), (Containment::None, None));
    assert_eq!(record.attempts, 1, "a second worker might meet the first");
    let failure = record.failure.unwrap();
    assert_eq!(failure.kind(), FailureKind::Adapter);
    assert!(failure.detail().contains("the keeper was killed"), "{failure}");
    until_gone(&escape).await;
}

#[tokio::test]
async fn a_killed_keeper_rules_out_a_retry_also_during_a_stop() {
    let worker = shell("trap 'kill -KILL $PPID' TERM; echo ready; sleep 120 & wait");
    let policy = policy().stall(Duration::from_secs(2)).grace(Duration::from_secs(60)).retries(1);
    let record = run(worker.keeper(Keeper::Required), policy).await;
    assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Stuck), 1));
    assert!(record.may_be_running);
}
