//! Watching and steering a run.

use futures::StreamExt;
use seats_core::{Capability, Control, Event, RunEvent, State, SteerError, ToolKind, Wait};
use seats_testkit::{Script, Scripted};
use tokio::time::{sleep, timeout};

use crate::support::*;

fn steerable(script: Script) -> Scripted {
    Scripted::new(script).with_capabilities([Capability::Nudge, Capability::Interrupt])
}

/// What a subscriber finds that reads nothing until the run is over.
async fn unread(script: Script) -> Vec<RunEvent> {
    let run = run(&Scripted::new(script));
    let events = run.handle().events();
    assert_eq!(end(&run.supervise().await), ("ok", 0));
    events.collect().await
}

#[tokio::test(start_paused = true)]
async fn events_tell_the_run_in_order() {
    let events = unread(turn().event(done())).await;
    assert!(
        matches!(
            events[..],
            [
                RunEvent::Started { attempt: 1, .. },
                RunEvent::State(State::Working),
                RunEvent::Worker(Event::TurnStarted),
                RunEvent::Worker(Event::Finished { .. }),
                RunEvent::State(State::Done),
                RunEvent::Stopping { failure: None, .. },
            ]
        ),
        "{events:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_subscriber_keeps_the_latest_events_and_is_told_of_the_rest() {
    let script = turn().events(vec![notice(); 5000]).event(done());
    let (_, all) = watched(run(&Scripted::new(script.clone()))).await;
    let (kept, missed) = (unread(script).await, all.len() - 1024);
    assert_eq!(all.len(), 5006);
    assert_eq!(kept[0], RunEvent::Missed(missed as u64));
    assert_eq!(kept[1..], all[missed..]);
}

#[tokio::test(start_paused = true)]
async fn the_backlog_is_bounded_in_bytes_but_passes_one_event_of_any_size() {
    for (count, mebibytes, expected) in [(20, 1, 4..=5), (1, 20, 1..=1)] {
        let deltas = vec![delta(&"x".repeat(mebibytes << 20)); count];
        let events = unread(turn().events(deltas).event(done())).await;
        let kept = events.iter().filter(|e| matches!(e, RunEvent::Worker(Event::Delta { .. })));
        assert!(expected.contains(&kept.count()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_that_panics_delays_nothing() {
    let run = run(&Scripted::new(turn().every(secs(1), notice())));
    let subscriber = tokio::spawn(run.handle().events().for_each(|_| async { panic!("host bug") }));
    assert_eq!(end(&run.supervise().await), ("stuck", T));
    assert!(subscriber.await.is_err());
}

#[tokio::test(start_paused = true)]
async fn status_shows_the_wait_and_what_is_left_of_it() {
    let run = run(&Scripted::new(calling(ToolKind::Command).hang()));
    let handle = run.handle();
    assert_eq!(handle.status(), None);
    let record = tokio::spawn(run.supervise());
    sleep(secs(123)).await;

    let status = handle.status().unwrap();
    assert_eq!((status.state, status.waiting_for), (State::Idle, Wait::Tool));
    assert_eq!((status.quiet_for, status.window_left), (secs(123), Some(secs(TOOL - 123))));
    assert_eq!(record.await.unwrap().run_id, handle.run_id());
    assert_eq!((handle.status(), handle.events().recv().await), (None, None));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_restarts_the_window_and_a_nudge_does_not() {
    let agent = steerable(turn().hang());
    let run = run(&agent);
    let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
    sleep(secs(40)).await;
    handle.interrupt("stop that").await.unwrap();
    sleep(secs(40)).await;
    handle.nudge("and this").await.unwrap();
    assert_eq!(end(&record.await.unwrap()), ("stuck", 40 + T));
    assert_eq!(
        agent.controls(),
        [Control::Interrupt("stop that".into()), Control::Nudge("and this".into())]
    );
}

#[tokio::test(start_paused = true)]
async fn steering_waits_for_the_turn_and_is_taken_back_if_dropped() {
    let agent = steerable(Script::new().sleep(secs(9)).event(Event::TurnStarted).hang());
    let run = run(&agent);
    let handle = run.handle();
    tokio::spawn(run.supervise());
    assert!(timeout(secs(8), handle.interrupt("given up on")).await.is_err());
    handle.nudge("wanted").await.unwrap();
    assert_eq!(agent.controls(), [Control::Nudge("wanted".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_steer_that_crosses_a_decoded_result_is_refused() {
    // The message waits for the turn's start, by when the result is ready too.
    let agent = steerable(Script::new().sleep(secs(9)).reply("done").hang());
    let run = run(&agent);
    let handle = run.handle();
    let (record, steered) = tokio::join!(run.supervise(), handle.nudge("one more thing"));
    assert_eq!((end(&record).0, steered), ("ok", Err(SteerError::TurnOver)));
    assert_eq!(agent.controls(), []);
}

#[tokio::test(start_paused = true)]
async fn steering_says_why_it_cannot_be_done() {
    let cases = [
        (Scripted::new(turn().hang()), "hello".to_owned(), SteerError::Unsupported),
        (steerable(turn().hang()), " \n".to_owned(), SteerError::BadMessage),
        (steerable(turn().hang()), "x".repeat(1_000_001), SteerError::BadMessage),
        (steerable(turn().event(done()).hang()), "hello".to_owned(), SteerError::TurnOver),
        (steerable(turn().event(done())), "hello".to_owned(), SteerError::TurnOver),
        (steerable(Script::new().hang()), "hello".to_owned(), SteerError::TurnOver),
    ];
    for (agent, message, error) in cases {
        let run = run(&agent);
        let handle = run.handle();
        tokio::spawn(run.supervise());
        sleep(secs(1)).await;
        assert_eq!((handle.nudge(message).await, agent.controls()), (Err(error), vec![]));
    }
}
