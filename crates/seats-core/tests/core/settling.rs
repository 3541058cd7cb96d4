//! Every run settles exactly once, whatever its adapter does.

use std::future::pending;
use std::time::Duration;

use futures::StreamExt;
use seats_core::ToolKind::Command;
use seats_core::{
    Adapter, Attempt, Capability, Containment, Control, Ending, Event, Failure, FailureKind,
    Outcome, Record, Run, RunEvent, RunningCall, StallPolicy, Stop, Task, Usage, Visibility,
    Worker, async_trait, supervise_run,
};
use seats_testkit::{Script, Scripted};
use tokio::time::{sleep, timeout};

use crate::support::*;

async fn cancelled_at(seconds: u64, run: Run<'_>) -> Record {
    let handle = run.handle();
    let cancel = async {
        sleep(secs(seconds)).await;
        handle.cancel();
    };
    tokio::join!(run.supervise(), cancel).0
}

#[tokio::test(start_paused = true)]
async fn a_run_cancelled_beforehand_spawns_nothing() {
    let agent = Scripted::new(Script::new().reply("done"));
    let run = run(&agent);
    run.handle().cancel();
    let record = run.supervise().await;
    assert_eq!((record.outcome, record.attempts), (Outcome::Cancelled, 0));
    assert!(agent.attempts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_start_that_hangs_ends_with_the_window_the_wall_clock_or_a_cancel() {
    let run = || run(&Scripted::new(Script::new().start_takes(Duration::MAX)));
    assert_eq!(end(&run().supervise().await), ("stuck", STARTUP + 1));
    assert_eq!(end(&run().policy(policy().timeout(secs(9))).supervise().await), ("timeout", 10));
    assert_eq!(end(&cancelled_at(3, run()).await), ("cancelled", 4));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_starts_just_too_late_is_still_stopped() {
    let late = secs(STARTUP) + Duration::from_millis(500);
    let agent = Scripted::new(Script::new().start_takes(late).reply("done"));
    assert_eq!(end(&run(&agent).supervise().await), ("stuck", STARTUP));
    assert_eq!((agent.stops().len(), agent.live_workers()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_waits_for_the_grace_period_and_little_more() {
    let cases = [
        (turn().hang().stop_takes(secs(4)), 3 + 4),
        (turn().hang().stop_takes(secs(900)), 3 + 15),
        (turn().hang().ignores_stop(), 3 + 15 + 10),
    ];
    for (script, at) in cases {
        let agent = Scripted::new(script);
        assert_eq!(end(&cancelled_at(3, run(&agent)).await), ("cancelled", at));
        assert_eq!(agent.live_workers(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kill_cuts_the_grace_period_short() {
    let agent = Scripted::new(turn().hang().stop_takes(secs(900)));
    let run = run(&agent);
    let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
    sleep(secs(T + 2)).await;
    handle.kill();
    assert_eq!(end(&record.await.unwrap()), ("stuck", T + 2));
    assert_eq!(agent.stops(), [Stop::new(secs(15)), Stop::new(Duration::ZERO)]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_undo_a_finished_turn() {
    let agent = Scripted::new(Script::new().reply("done").hang());
    assert_eq!(end(&cancelled_at(1, run(&agent)).await), ("ok", 1));
}

#[tokio::test(start_paused = true)]
async fn after_the_stop_only_usage_counts() {
    let usage = Usage::default().with_tokens(7, 3);
    let script = turn().hang().after_stop(done()).after_stop(Event::Usage(usage));
    let (record, events) = watched(run(&Scripted::new(script))).await;
    assert_eq!((end(&record), record.usage), (("stuck", T), usage));
    assert!(matches!(events.last(), Some(RunEvent::Stopping { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_late_event_never_reaches_the_next_attempt() {
    let first = turn().hang().after_stop(conversation("late")).after_stop(done());
    let agent = Scripted::new(first).then(Script::new());
    let record = run(&agent).policy(policy().retries(1)).supervise().await;
    assert_eq!((end(&record).0, record.attempts, record.conversation_id), ("exited", 2, None));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_future_ends_the_worker_and_every_stream() {
    let agent = Scripted::new(turn().hang());
    let mut run = run(&agent);
    let (handle, mut approvals) = (run.handle(), run.approvals());
    let events = handle.events();
    assert!(timeout(secs(1), run.supervise()).await.is_err());

    assert_eq!((agent.attempts().len(), agent.live_workers(), handle.status()), (1, 0, None));
    assert!(events.count().await > 0);
    assert!(approvals.recv().await.is_none());
}

/// On the real clock, since a paused one stands still while any task is busy.
#[tokio::test]
async fn a_flood_postpones_no_deadline_and_starves_no_task() {
    let flood = |script: Script| run(&Scripted::new(script.every(Duration::ZERO, notice())));
    let brief = StallPolicy::one_window(Duration::from_millis(20)).timeout(secs(10));
    for script in [Script::new(), turn(), calling(Command)] {
        assert_eq!(end(&flood(script).policy(brief.clone()).supervise().await).0, "stuck");
    }
    let run = flood(turn());
    let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
    sleep(Duration::from_millis(5)).await;
    handle.cancel();
    assert_eq!(end(&record.await.unwrap()).0, "cancelled");
}

/// An adapter and worker that call a tool, stall, and misbehave in the one method named.
#[derive(Clone, Copy)]
enum Faulty {
    Panics(&'static str),
    Hangs(&'static str),
}

impl Faulty {
    fn enter(self, method: &str) {
        assert!(!matches!(self, Self::Panics(faulty) if faulty == method), "in {method}");
    }

    async fn enter_async(self, method: &str) {
        self.enter(method);
        if matches!(self, Self::Hangs(faulty) if faulty == method) {
            pending::<()>().await;
        }
    }

    async fn supervise(self) -> Record {
        supervise_run(&self, Task::new("go"), &policy().nudge(true)).await
    }
}

#[async_trait]
impl Adapter for Faulty {
    fn name(&self) -> &str {
        self.enter("name");
        "faulty"
    }

    fn visibility(&self) -> Visibility {
        self.enter("visibility");
        Visibility::Deltas
    }

    fn supports(&self, _: Capability) -> bool {
        self.enter("supports");
        true
    }

    async fn check(&self, _: &Task) -> Result<(), Failure> {
        self.enter_async("check").await;
        Ok(())
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.enter_async("start").await;
        Ok(Box::new(FaultyWorker(*self, Some(started("1", Command)))))
    }
}

struct FaultyWorker(Faulty, Option<Event>);

#[async_trait]
impl Worker for FaultyWorker {
    async fn next_event(&mut self) -> Option<Event> {
        self.0.enter("next_event");
        if self.1.is_some() { self.1.take() } else { pending().await }
    }

    fn control(&mut self, _: Control) {
        self.0.enter("control");
    }

    async fn probe(&mut self, _: &[RunningCall]) -> bool {
        self.0.enter_async("probe").await;
        false
    }

    async fn stop(&mut self, _: Stop) -> Ending {
        self.0.enter_async("stop").await;
        Ending::of_tree(None, 0)
    }
}

impl Drop for FaultyWorker {
    fn drop(&mut self) {
        self.0.enter("drop");
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_any_method_leaves_a_record() {
    let cases = [
        ("name", "stuck", Containment::Tree),
        ("visibility", "adapter", Containment::None),
        ("supports", "stuck", Containment::Tree),
        ("check", "adapter", Containment::None),
        ("start", "adapter", Containment::None),
        ("next_event", "adapter", Containment::Tree),
        ("control", "adapter", Containment::Tree),
        ("probe", "adapter", Containment::Tree),
        ("stop", "stuck", Containment::None),
        ("drop", "stuck", Containment::Tree),
    ];
    for (method, name, containment) in cases {
        let record = Faulty::Panics(method).supervise().await;
        assert_eq!((end(&record).0, record.containment), (name, containment), "{method}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_is_quoted_and_never_retried() {
    let record = play_with(policy().retries(3), turn().panic()).await;
    assert_eq!((record.failure_kind(), record.attempts), (Some(FailureKind::Adapter), 1));
    assert_eq!(detail(&record), "the adapter panicked: the script said to");
}

#[tokio::test(start_paused = true)]
async fn a_hang_in_any_method_is_bounded() {
    let nudged = 2 * (TOOL + TOOL / 10);
    let cases = [("check", STARTUP), ("start", STARTUP + 1), ("probe", nudged), ("stop", nudged)];
    for (method, bound) in cases {
        let (name, at) = end(&Faulty::Hangs(method).supervise().await);
        assert!(name == "stuck" && at <= bound, "{method}: {name} at {at}");
    }
}
