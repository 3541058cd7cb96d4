//! Whatever is on the pipes, the turn goes on.

use std::fs;

use seats_adapters::Command;
use seats_core::{Event, FailureKind, Task, supervise_run};

use crate::harness::*;
use crate::host::alone;

#[tokio::test]
async fn stdin_is_the_workers_own_and_ends() {
    let agent = Cli::Exec.playing(r#"begin; reply "$line $(readlink /proc/self/fd/0)""#);
    let reply = run(agent, policy()).await.into_result().unwrap();
    assert!(reply.starts_with("Do the work. pipe:"), "{reply}");
    assert!(!reply.ends_with(fs::read_link("/proc/self/fd/0").unwrap().to_str().unwrap()));
}

#[tokio::test]
async fn a_long_prompt_is_sent_while_output_is_drained() {
    let script = r#"handshake; filler 1000000; echo; filler 1000000 >&2
        start_turn; reply "$(echo "$line" | tr -cd @ | wc -c)""#;
    for cli in Cli::ALL {
        let task = Task::new("@".repeat(1_000_000));
        let record = soon(supervise_run(&cli.playing(script), task, &policy())).await;
        assert_eq!(record.into_result().unwrap(), "1000000");
    }
}

#[tokio::test]
async fn the_longest_prompt_may_wait_to_be_read() {
    let agent =
        Cli::Claude.playing("echo noise; sleep 1; head -n 1 | tr -cd @ | wc -c | reply_with_input");
    let record = soon(supervise_run(&agent, Task::new("@".repeat(10 << 20)), &policy())).await;
    assert_eq!(record.into_result().unwrap(), (10 << 20).to_string());
}

#[tokio::test]
async fn a_line_under_16_mib_is_decoded_whole() {
    let agent = Cli::Exec.playing("begin; filler 16777000 | reply_with_input");
    assert_eq!(run(agent, policy()).await.into_result().unwrap().len(), 16_777_000);
}

#[tokio::test]
async fn a_longer_line_is_reported_and_closes_its_tool() {
    for cli in Cli::ALL {
        let (record, events) =
            watch(cli.playing("begin; call_tool 20000000; reply done"), policy()).await;
        assert!(has_notice(&events, "more than 16 MiB"), "{events:?}");
        let is_closed = events.iter().any(|event| matches!(event, Event::ToolFinished { .. }));
        assert!(is_closed && record.abandoned.is_empty(), "{events:?}");
        assert_eq!(record.into_result().unwrap(), "done");
    }
}

#[tokio::test]
async fn a_request_too_long_to_read_is_still_answered() {
    for cli in Cli::TWO_WAY {
        let script = "begin; novel_request 20000000; await question; reply done";
        assert_eq!(run(cli.playing(script), policy()).await.into_result().unwrap(), "done");
    }
}

#[tokio::test]
async fn an_unknown_event_is_passed_on_and_is_not_progress() {
    for cli in Cli::ALL {
        let agent = cli.playing("novel_event; begin; while novel_event; do sleep 0.02; done");
        let (record, events) = watch(agent, policy().stall(BRIEF)).await;
        assert_eq!(record.failure_kind(), Some(FailureKind::Stuck));
        let is_novel = |event| matches!(event, Event::Unknown { kind, .. } if kind == "novelty");
        assert!(events.into_iter().any(is_novel));
    }
}

#[tokio::test]
async fn an_unknown_request_gets_an_error() {
    for cli in Cli::TWO_WAY {
        let script =
            r#"begin; novel_request 0; await question; reply "$(echo "$line" | grep -c error)""#;
        assert_eq!(run(cli.playing(script), policy()).await.into_result().unwrap(), "1");
    }
}

#[tokio::test]
async fn what_is_not_protocol_is_noted() {
    let script = r#"echo banner; echo warning >&2; begin
        printf '\377\0binary\r\n[1]\n{"cut":\n\n'; printf %s "$(reply done)""#;
    for cli in Cli::ALL {
        let (record, events) = watch(cli.playing(script), policy().exit_wait(FOREVER)).await;
        for noise in ["banner", "warning", "binary", "[1]", "cut"] {
            assert!(has_notice(&events, noise), "{noise} is not in {events:?}");
        }
        assert_eq!(record.into_result().unwrap(), "done");
    }
}

#[tokio::test]
async fn an_outer_agents_markers_do_not_reach_the_worker() {
    let outer =
        [("CLAUDECODE", "1"), ("CODEX_THREAD_ID", "2"), ("CODEX_SANDBOX", "3"), ("MINE", "4")];
    alone(&outer, async {
        for cli in Cli::ALL {
            let agent = cli.playing("begin; reply $CLAUDECODE$CODEX_THREAD_ID$CODEX_SANDBOX$MINE");
            assert_eq!(run(agent, policy()).await.into_result().unwrap(), "4");
        }
    })
    .await;
}

#[tokio::test]
async fn an_empty_environment_holds_only_what_was_set() {
    let worker = Command::new("env").env_clear().envs([("A", "adapter"), ("B", "adapter")]);
    let record = soon(supervise_run(&worker, task().with_env("B", "task"), &policy())).await;
    assert_eq!(record.into_result().unwrap(), "A=adapter\nB=task\n");
}
