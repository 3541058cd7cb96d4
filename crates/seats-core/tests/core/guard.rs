//! The watchdog around a host's own stream.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use seats_core::{Event, FailureKind, StallGuard, StallPolicy, ToolKind};
use tokio::time::{Instant, sleep};

use crate::support::*;

/// Each event after its pause in seconds.
fn timed(events: Vec<(u64, Event)>) -> impl Stream<Item = Event> {
    stream::iter(events).then(|(pause, event)| async move {
        if pause > 0 {
            sleep(secs(pause)).await;
        }
        event
    })
}

/// How the guarded stream ends, in the form of [`end`].
async fn guarded(policy: StallPolicy, events: impl Stream<Item = Event>) -> (&'static str, u64) {
    let began = Instant::now();
    let guard = StallGuard::new(events, &policy, |event| [event.clone()]);
    let last = guard.fold(None, |_, item| async { item.err() }).await;
    (last.map_or("ok", |failure| failure.kind().name()), began.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn the_guard_keeps_the_windows_of_a_run() {
    let cases = [
        (vec![], ("stuck", STARTUP)),
        (vec![(0, delta("a")), (60, delta("b")), (60, notice())], ("stuck", 60 + T)),
        (vec![(0, started("1", ToolKind::Command))], ("stuck", TOOL)),
        (vec![(0, delta("a")), (10, retry_on(FailureKind::RateLimited))], ("rate_limited", 10 + T)),
        (vec![(0, ask("a", "ls"))], ("timeout", 7200)),
        (vec![(0, delta("a")), (T, done())], ("ok", T + 5)),
    ];
    for (events, expected) in cases {
        assert_eq!(guarded(policy(), timed(events).chain(stream::pending())).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_ends_is_no_failure_unless_it_reported_one() {
    let failed = Event::Failed(failure(FailureKind::Quota));
    assert_eq!(guarded(policy(), timed(vec![(1, delta("a"))])).await, ("ok", 1));
    assert_eq!(guarded(policy(), timed(vec![(STARTUP, failed)])).await, ("quota", STARTUP));
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_is_not_blamed_on_the_stream() {
    let events = stream::iter([delta("a"), notice(), notice(), delta("b")]);
    let mut guard = StallGuard::new(events, &policy(), |event| [event.clone()]);
    for _ in 0..4 {
        sleep(secs(3 * T)).await;
        assert!(matches!(guard.next().await, Some(Ok(_))));
    }
}

/// On the real clock, since a paused one stands still while any task is busy.
#[tokio::test]
async fn a_flood_postpones_no_deadline() {
    let brief = StallPolicy::one_window(Duration::from_millis(20)).timeout(secs(10));
    for first in [notice(), delta("a"), started("1", ToolKind::Command)] {
        let flood = stream::iter([first.clone()]).chain(stream::repeat(notice()));
        assert_eq!(guarded(brief.clone(), flood).await.0, "stuck", "{first:?}");
    }
}
