//! A run has a status in every phase.

use seats_core::{FailureKind, Handle, RunPhase, Wait};
use seats_testkit::Scripted;
use tokio::time::{Instant, sleep_until};

use crate::support::*;

/// The phase, the attempts, the whole seconds spent in it and left of it, and the failure.
fn seen(handle: &Handle) -> (RunPhase, u32, u64, Option<u64>, Option<FailureKind>) {
    let status = handle.run_status();
    assert_eq!(status.worker, handle.status());
    assert_eq!(status.worker.is_some(), status.phase == RunPhase::Running);
    let left = status.time_left.map(|left| left.as_secs());
    (status.phase, status.attempts, status.elapsed.as_secs(), left, status.failure)
}

#[tokio::test(start_paused = true)]
async fn from_before_the_start_until_after_the_end() {
    use RunPhase::{Backoff, Ended, Pending, Running, Starting, Stopping};

    let slow = turn().hang().start_takes(secs(10)).stop_takes(secs(10));
    let agent = Scripted::new(slow).then(turn().event(done()));
    let run = run(&agent).policy(policy().retries(1).backoff(secs(100)));
    let (handle, began) = (run.handle(), Instant::now());
    assert_eq!(seen(&handle), (Pending, 0, 0, None, None));
    let record = tokio::spawn(run.supervise());
    let at = async |second| {
        sleep_until(began + secs(second)).await;
        seen(&handle)
    };

    let stuck = Some(FailureKind::Stuck);
    assert_eq!(at(4).await, (Starting, 0, 4, Some(STARTUP - 4), None));
    assert_eq!(at(41).await, (Running, 1, 31, Some(T - 31), None));
    assert_eq!(handle.status().unwrap().waiting_for, Wait::Model);
    assert_eq!(at(10 + T + 3).await, (Stopping, 1, 3, Some(12), stuck));
    let (phase, attempts, elapsed, left, failure) = at(20 + T + 5).await;
    assert_eq!((phase, attempts, elapsed, failure), (Backoff, 1, 5, stuck));
    assert!((45..=95).contains(&left.unwrap()), "{left:?}");

    assert_eq!(end(&record.await.unwrap()).0, "ok");
    assert_eq!(seen(&handle), (Ended, 2, 0, None, None));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_failed_or_was_dropped_has_ended() {
    let failed = run(&Scripted::new(failing(FailureKind::Quota)));
    let handle = failed.handle();
    drop(failed.supervise().await);
    assert_eq!(seen(&handle), (RunPhase::Ended, 1, 0, None, Some(FailureKind::Quota)));

    let dropped = run(&Scripted::new(turn().hang()));
    let handle = dropped.handle();
    tokio::time::timeout(secs(5), dropped.supervise()).await.unwrap_err();
    assert_eq!(seen(&handle), (RunPhase::Ended, 1, 0, None, None));
}
