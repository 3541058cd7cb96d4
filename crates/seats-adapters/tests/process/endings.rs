//! The final event, the leader's exit, the end of the pipes and an empty tree are four things.

use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use seats_adapters::Command;
use seats_core::{Adapter, Attempt, Failure, FailureKind, Worker, async_trait};
use seats_testkit::escape::EscapeArtist;

use crate::harness::*;

#[tokio::test]
async fn a_success_stands_though_the_process_lingers() {
    for cli in Cli::ALL {
        let agent = cli.playing("begin; reply done; exec sleep 120");
        let record = run(agent, policy().exit_wait(BRIEF)).await;
        assert!(record.exit.unwrap().signal.is_some());
        assert_eq!(record.survivors, Some(0));
        assert_eq!(record.into_result().unwrap(), "done");
    }
}

#[tokio::test]
async fn a_result_is_not_final_while_work_is_left() {
    let queued_turn = r#"echo '{"type":"result","is_error":false,"queued_turn_count":1}'"#;
    let background_task = r#"
        echo '{"type":"system","subtype":"background_tasks_changed","tasks":[{"task_id":"t"}]}'
        reply early"#;
    let last_turn = r#"
        echo '{"type":"system","subtype":"init"}'
        echo '{"type":"system","subtype":"background_tasks_changed","tasks":[]}'
        reply real"#;
    for early in [queued_turn, background_task] {
        let agent = Cli::Claude.playing(&format!("begin; {early}; sleep 1; {last_turn}"));
        assert_eq!(run(agent, policy().exit_wait(BRIEF)).await.into_result().unwrap(), "real");
    }
}

#[tokio::test]
async fn a_crash_before_the_real_result_is_no_success() {
    let early =
        r#"echo '{"type":"result","is_error":false,"result":"soon","queued_turn_count":1}'"#;
    let record = run(Cli::Claude.playing(&format!("begin; {early}; kill -9 $$")), policy()).await;
    assert_eq!(record.failure_kind(), Some(FailureKind::Exited));
}

#[tokio::test]
async fn a_subagents_result_is_not_the_turns() {
    let script = r#"begin
        echo '{"method":"turn/completed","params":{"threadId":"sub","turn":{"id":"t","status":"completed"}}}'
        sleep 1; reply real"#;
    let record = run(Cli::AppServer.playing(script), policy().exit_wait(BRIEF)).await;
    assert_eq!(record.into_result().unwrap(), "real");
}

#[tokio::test]
async fn a_grandchild_that_holds_stdout_does_not_hold_the_run() {
    for cli in Cli::ALL {
        let escape = EscapeArtist::STDOUT_HOLDER.set_up().unwrap();
        let agent = cli.playing(&format!("begin; {}; reply done", leaving(&escape)));
        let record = run(agent, policy().exit_wait(FOREVER)).await;
        assert_eq!(record.into_result().unwrap(), "done");
        assert_eq!(escape.survivors(), [0; 0]);
    }
}

#[tokio::test]
async fn an_error_that_calls_itself_a_success_is_named() {
    let script = r#"begin
        echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":401}'"#;
    let record = run(Cli::Claude.playing(script), policy()).await;
    assert_eq!(record.failure_kind(), Some(FailureKind::NotAuthenticated));
}

#[tokio::test]
async fn a_usage_limit_has_its_reset_time_and_is_not_retried() {
    const DAY: u64 = 24 * 60 * 60;
    for cli in Cli::ALL {
        let record = run(cli.playing("begin; hit_usage_limit"), policy().retries(3)).await;
        assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Quota), 1));
        let resets = record.failure.unwrap().retry_at().unwrap().duration_since(UNIX_EPOCH);
        // codex gives it in local time.
        assert!(resets.unwrap().as_secs().abs_diff(2_000_000_000) < DAY);
    }
}

#[tokio::test]
async fn a_stubborn_server_and_a_daemon_are_gone_after_a_normal_exit() {
    for cli in Cli::ALL {
        let server = EscapeArtist::IGNORE_TERM_CHILD.set_up().unwrap();
        let daemon = EscapeArtist::DAEMON.set_up().unwrap();
        let script = format!("{}; begin; {}; reply done", leaving(&server), leaving(&daemon));
        assert_eq!(run(cli.playing(&script), policy()).await.into_result().unwrap(), "done");
        assert_eq!([server.survivors(), daemon.survivors()].concat(), [0; 0]);
    }
}

#[tokio::test]
async fn the_tree_is_stopped_when_only_the_leader_ends() {
    for cli in Cli::ALL {
        let escape = EscapeArtist::SETSID_CHILD.set_up().unwrap();
        let script = format!("begin; {}; echo timed out >&2; exit 124", leaving(&escape));
        let failure = run(cli.playing(&script), policy()).await.into_result().unwrap_err();
        assert_eq!(failure.kind(), FailureKind::Exited);
        assert!(failure.detail().ends_with("status 124 without a final event: timed out"));
        assert_eq!(escape.survivors(), [0; 0]);
    }
}

#[tokio::test]
async fn an_exit_before_the_turn_is_blamed_on_the_setup() {
    for (status, kind) in [(2, FailureKind::Setup), (127, FailureKind::NotInstalled)] {
        let agent = Cli::Claude.playing(&format!("printf why >&2; exit {status}"));
        let failure = run(agent, policy()).await.into_result().unwrap_err();
        assert_eq!(failure.kind(), kind);
        assert!(failure.detail().ends_with(": why"), "{failure}");
    }
}

#[tokio::test]
async fn closed_pipes_are_not_an_exit() {
    let agent = Cli::Claude.playing("begin; exec sleep 120 <&- >&- 2>&-");
    assert_eq!(run(agent, policy().stall(BRIEF)).await.failure_kind(), Some(FailureKind::Stuck));
}

/// Takes its time to hand over a worker that is already running.
struct Slow(Mutex<Option<Box<dyn Worker>>>, Duration);

#[async_trait]
impl Adapter for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let worker = self.0.lock().unwrap().take().unwrap();
        tokio::time::sleep(self.1).await;
        Ok(worker)
    }
}

#[tokio::test]
async fn a_worker_that_spawns_too_slowly_is_still_killed() {
    for delay in [3 * BRIEF, FOREVER] {
        let escape = EscapeArtist::DAEMON.set_up().unwrap();
        let worker = Command::new("sh").args(escape.args(false)).start(&Attempt::new(task())).await;
        escape.ready().await;
        let slow = Slow(Mutex::new(Some(worker.unwrap())), delay);
        let record = run(slow, policy().startup(BRIEF).stall(BRIEF)).await;
        assert_eq!(record.failure_kind(), Some(FailureKind::Stuck));
        until_gone(&escape).await;
    }
}
