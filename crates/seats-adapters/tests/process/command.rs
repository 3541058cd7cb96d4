//! Any program as a worker.

use seats_adapters::Command;
use seats_core::{Event, Exit, FailureKind, Run, RunEvent, Task, supervise_run};

use crate::harness::*;

#[tokio::test]
async fn the_prompt_is_stdin_and_stdout_is_the_reply() {
    for prompt in [String::new(), "no newline".to_owned(), "é🦀\r\n".repeat(200_000)] {
        let record = soon(supervise_run(&Command::new("cat"), Task::new(&prompt), &policy())).await;
        assert!(record.into_result().unwrap() == prompt);
    }
}

#[tokio::test]
async fn stdin_need_not_be_read() {
    let task = Task::new("x".repeat(20 << 20));
    let record =
        soon(supervise_run(&shell("echo one; sleep 0.2; echo two"), task, &policy())).await;
    assert_eq!(record.into_result().unwrap(), "one\ntwo\n");
}

#[tokio::test]
async fn it_runs_in_the_tasks_folder() {
    let record = soon(supervise_run(&shell("pwd"), task().in_folder("/"), &policy())).await;
    assert_eq!(record.into_result().unwrap(), "/\n");
}

#[tokio::test]
async fn the_reply_is_the_last_8_mib_in_whole_characters() {
    let worker = shell("yes é | head -n 3000000; printf end");
    let reply = run(worker, policy()).await.into_result().unwrap();
    assert_eq!(reply.len(), (8 << 20) - 1);
    assert!(reply.starts_with("\né\n") && reply.ends_with("é\nend"));
}

#[tokio::test]
async fn a_non_zero_status_is_exited_with_the_end_of_stderr() {
    let record = run(shell("seq 9999 >&2; exit 127"), policy()).await;
    assert_eq!(record.exit, Some(Exit { code: Some(127), signal: None }));
    let failure = record.into_result().unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Exited);
    assert!(failure.detail().starts_with("`sh` ended with status 127: "), "{failure}");
    assert!(failure.detail().ends_with("9998 9999"), "{failure}");
}

#[tokio::test]
async fn death_by_signal_is_exited() {
    let record = run(shell("kill -KILL $$"), policy()).await;
    assert_eq!(record.exit, Some(Exit { code: None, signal: Some(9) }));
    assert_eq!(record.failure.unwrap().to_string(), "exited: `sh` ended with signal 9");
}

#[tokio::test]
async fn the_window_is_off_until_set() {
    let sleeper = Command::new("sleep").arg("120");
    let unset = Run::new(sleeper.clone(), task());
    let (handle, mut events) = (unset.handle(), unset.handle().events());
    tokio::spawn(unset.supervise());
    until(&mut events, |event| matches!(event, RunEvent::Worker(Event::ToolStarted(_)))).await;

    let set = run(sleeper, policy().stall(BRIEF)).await;
    assert_eq!(set.failure_kind(), Some(FailureKind::Stuck));
    assert_eq!(handle.status().unwrap().window_left, None);
}

#[tokio::test]
async fn stderr_counts_as_progress() {
    let worker = shell("for _ in $(seq 80); do printf . >&2; sleep 0.1; done");
    let (record, events) = watch(worker, policy().stall(25 * BRIEF)).await;
    assert!(events.iter().any(|event| matches!(event, Event::ToolOutput { .. })));
    assert_eq!(record.into_result().unwrap(), "");
}
