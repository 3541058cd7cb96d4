//! What a pipeline does while nothing happens.

use std::time::Duration;

use seats_core::Decision;
use tokio::time::Instant;

use super::*;
use crate::support::{ask, delta};

const HOUR: u64 = 3600;

/// With windows that never end a wait.
fn patient(script: Script) -> Rig {
    let policy = StallPolicy::default().stall(secs(10 * HOUR)).timeout(secs(10 * HOUR));
    Rig::new(plan(&["impl"]).write(["src/**"]), Scripted::new(script)).with(|it| it.policy(policy))
}

fn asking() -> Script {
    turn().event(ask("curl", "curl")).await_control().hang()
}

async fn ticks_within(seconds: u64, script: Script) -> u32 {
    let (rig, mut ticks) = (patient(script), 0);
    let run = rig.pipeline.run_through_approvals(secs(1), |_| ticks += 1);
    timeout(secs(seconds), run).await.expect_err("it should still wait");
    ticks
}

#[tokio::test(start_paused = true)]
async fn ticks_thin_out_only_while_nothing_happens() {
    for script in [turn().hang(), asking()] {
        let ticks = ticks_within(120, script).await;
        assert!((8..16).contains(&ticks), "{ticks}");
    }
    let ticks = ticks_within(20, turn().every(secs(1) / 2, delta("a"))).await;
    assert!(ticks >= 20, "{ticks}");
}

#[tokio::test(start_paused = true)]
async fn a_word_after_a_long_silence_brings_the_scope_check_back() {
    for silence in [40, 47] {
        let rig = patient(turn().sleep(secs(silence)).event(delta("a")).hang());
        let began = Instant::now();
        let stray = async {
            sleep(secs(silence)).await;
            rig.change(&["README.md"]);
        };
        let (report, ()) = tokio::join!(rig.run(), stray);
        assert_stopped(&report, State::BlockedScope, "README.md");
        assert!(began.elapsed() < secs(silence + 2), "{:?}", began.elapsed());
    }
}

/// A write transaction would wait for the other writer, fail, and stop the worker.
#[tokio::test(start_paused = true)]
async fn a_waiting_runner_begins_no_write_yet_hears_another_process_at_once() {
    let (rig, state) = (patient(asking()), tempfile::tempdir().unwrap());
    let open = async || {
        let journal = Journal::open(state.path()).await.unwrap();
        Pipeline::new(plan(&["impl"]), rig.repository.clone(), journal, rig.agent.clone()).unwrap()
    };
    let (owner, other) = (open().await, open().await);
    let report = owner.run(secs(1), |_| {}).await.unwrap();

    let writer = rusqlite::Connection::open(state.path().join("journal.sqlite")).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    sleep(secs(65)).await;
    writer.execute_batch("ROLLBACK").unwrap();
    assert_eq!(rig.agent.live_workers(), 1);

    other.answer(&report.questions[0].id, Decision::Allow).await.unwrap();
    sleep(Duration::from_millis(110)).await;
    assert_eq!(rig.agent.controls().len(), 1);

    sleep(secs(65)).await;
    let began = Instant::now();
    other.halt().await.unwrap();
    assert!(began.elapsed() < Duration::from_millis(200), "{:?}", began.elapsed());
    assert_eq!(rig.agent.live_workers(), 0);
}
