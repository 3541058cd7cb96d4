//! No amount of output costs much memory, or holds up a deadline or a cancel.

use std::fs;

use seats_core::{Adapter, Event, FailureKind, Run, RunEvent};

use crate::harness::*;
use crate::host::alone;

/// Runs the worker in a host of its own, with a subscriber that never reads.
async fn costs_under_64_mib(worker: impl Adapter, expected: Option<FailureKind>) {
    alone(&[], async {
        let run = Run::new(worker, task()).policy(policy());
        let _unread = run.handle().events();
        let record = soon(run.supervise()).await;
        assert_eq!(record.failure_kind(), expected, "{:?}", record.failure);

        let status = fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        let peak_mib = peak.parse::<u64>().unwrap() / 1024;
        println!("peak memory: {peak_mib} MiB");
        assert!(peak_mib < 64);
    })
    .await;
}

#[tokio::test]
async fn a_200_mb_line() {
    costs_under_64_mib(Cli::Claude.playing("begin; call_tool 200000000; reply done"), None).await;
}

#[tokio::test]
async fn a_200_mb_line_on_stderr() {
    costs_under_64_mib(Cli::Claude.playing("begin; filler 200000000 >&2; reply done"), None).await;
}

#[tokio::test]
async fn a_200_mb_line_from_a_command() {
    costs_under_64_mib(shell("head -c 200000000 /dev/zero"), None).await;
}

#[tokio::test]
async fn short_lines_on_both_pipes() {
    let script = "begin; yes | head -n 400000 | tee /dev/stderr; reply done";
    costs_under_64_mib(Cli::AppServer.playing(script), None).await;
}

#[tokio::test]
async fn short_lines_that_go_on_after_the_exit() {
    let script = "begin; reply done; yes & yes >&2 &";
    costs_under_64_mib(Cli::Exec.playing(script), None).await;
}

#[tokio::test]
async fn unknown_requests_whose_answers_are_never_read() {
    let script = r#"begin; yes "$(novel_request 0)""#;
    costs_under_64_mib(Cli::AppServer.playing(script), Some(FailureKind::Protocol)).await;
}

const ENDLESS: [&str; 4] =
    ["yes", "yes >&2", "cat /dev/zero", r#"yes "$(novel_request 0)" & cat >/dev/null"#];

#[tokio::test]
async fn a_flood_does_not_postpone_a_stall() {
    for flood in ENDLESS {
        let agent = Cli::Claude.playing(&format!("begin; {flood}"));
        let record = run(agent, policy().stall(BRIEF)).await;
        assert_eq!((record.failure_kind(), record.survivors), (Some(FailureKind::Stuck), Some(0)));
    }
}

#[tokio::test]
async fn a_flood_of_progress_does_not_postpone_the_wall_clock() {
    let record = run(shell("trap '' TERM; yes"), policy().timeout(5 * BRIEF)).await;
    assert_eq!(record.failure_kind(), Some(FailureKind::Timeout));
}

#[tokio::test]
async fn a_flood_does_not_postpone_a_cancel() {
    for flood in ENDLESS {
        let agent = Cli::Claude.playing(&format!("trap '' TERM; begin; {flood}"));
        let run = Run::new(agent, task()).policy(policy());
        let (handle, mut events) = (run.handle(), run.handle().events());
        let record = tokio::spawn(run.supervise());
        let is_under_way =
            |event: &_| matches!(event, RunEvent::Worker(Event::TurnStarted) | RunEvent::Missed(_));
        until(&mut events, is_under_way).await;
        tokio::time::sleep(BRIEF).await;
        handle.cancel();
        assert_eq!(soon(record).await.unwrap().failure_kind(), Some(FailureKind::Cancelled));
    }
}
