//! Before a run and after it: the preflight, the acknowledgement and the notice.

use std::future::{Ready, pending, poll_fn};
use std::task::Poll;

use seats_core::turns::Acknowledgement;
use seats_core::{Adapter, Attempt, StallPolicy, Worker, async_trait};

use super::*;

/// Channels that fail, hang for 5 seconds, and panic.
fn broken<T: 'static>() -> [Channel<T>; 3] {
    [
        Channel::new("fails", |_| ready(Err(format!("{KEY} has expired").into()))),
        Channel::new("hangs", |_| pending()).time_limit(secs(5)),
        Channel::new("panics", |_| -> Ready<_> { panic!("the test said to") }),
    ]
}

/// An adapter whose version check fails so, or else hangs.
struct BadVersion(Option<FailureKind>);

#[async_trait]
impl Adapter for BadVersion {
    fn name(&self) -> &str {
        "old"
    }

    async fn check_version(&self) -> Result<(), Failure> {
        let Some(kind) = self.0 else { return pending().await };
        Err(failure(kind))
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        unreachable!("the preflight should have refused")
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_preflight_is_recorded_and_announced_but_not_acknowledged() {
    let (host, acknowledged) = (Host::new(), Inbox::default());
    let channel = acknowledged.channel(|run: &Acknowledgement| run.run_id.clone());
    let runner = host.runner().preflight(&[]).acknowledge(channel);
    for agent in [BadVersion(Some(FailureKind::Unsupported)), BadVersion(None)] {
        runner.run("ann", &agent, task()).await.unwrap_err();
    }
    assert_eq!(host.fields("record", &["/failure/kind"]), json!([["unsupported"], ["setup"]]));
    assert_eq!((host.notices.all().len(), acknowledged.all().len()), (2, 0));
    assert!(!host.path("log").exists());

    drop(take_turn(&runner, replies()).await);
    assert_eq!(host.logged(&["/run_id"]), json!([acknowledged.all()]));
}

#[tokio::test(start_paused = true)]
async fn exactly_one_credential_must_be_present() {
    let runner = TurnRunner::new(true).preflight(&["A", "B", "A"]);
    let (none, both) = (Some(FailureKind::NotAuthenticated), Some(FailureKind::Setup));
    for (a, b, expected) in [("", " ", none), ("1", "", None), ("1", "2", both)] {
        let task = task().with_env("A", a).with_env("B", b);
        let turn = runner.run("ann", &Scripted::new(replies()), task).await;
        assert_eq!(turn.err().map(|failure| failure.kind()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_broken_acknowledgement_costs_nothing() {
    for channel in broken() {
        let host = Host::new();
        let turn = take_turn(&host.runner().acknowledge(channel), replies()).await.unwrap();
        assert_eq!((turn.reply(), host.troubles.all().len()), ("the reply", 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_wait_for_the_acknowledgement() {
    let runner = TurnRunner::new(true).acknowledge(Channel::new("hangs", |_| pending()));
    let (run, began) = (run(&Scripted::new(replies())), Instant::now());
    let handle = run.handle();
    let ((record, _), ()) = tokio::join!(runner.supervise("ann", run), async { handle.cancel() });
    assert_eq!((end(&record).0, record.attempts, began.elapsed()), ("cancelled", 0, secs(0)));
}

#[tokio::test(start_paused = true)]
async fn the_first_channel_that_works_hears_of_those_that_did_not() {
    let (host, spare, began) = (Host::new(), Inbox::default(), Instant::now());
    let runner = host.equip(broken().into_iter().fold(TurnRunner::new(true), TurnRunner::notify));
    let runner = runner.notify(spare.channel(ToString::to_string));
    drop(take_turn(&runner, replies()).await);
    take_turn(&runner, failing(FailureKind::Quota)).await.unwrap_err();

    let [notice] = &host.notices.all()[..] else { panic!("there should be one notice") };
    let ending = "quota: scripted. The channel fails failed too: [redacted] has expired. \
        The channel hangs failed too: it took longer than 5s. \
        The channel panics failed too: it panicked";
    assert!(notice.starts_with("ann (scripted) did not") && notice.ends_with(ending), "{notice}");
    assert_eq!((spare.all().len(), began.elapsed().as_secs()), (0, 5));
    assert!(!host.troubles.all().concat().contains(KEY));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_hosts_own_limit_ends_has_failed_and_is_announced() {
    let host = Host::new();
    let runner = host.runner().policy(StallPolicy::default()).turn_budget(secs(30));
    for limit in [secs(20), secs(30)] {
        timeout(limit, take_turn(&runner, turn().hang())).await.unwrap_err();
    }
    tokio::time::sleep(secs(1)).await;
    let logged = host.logged(&["/outcome", "/failure"]);
    assert_eq!(logged, json!([["cancelled", "cancelled"], ["failed", "timeout"]]));
    let [notice] = &host.notices.all()[..] else { panic!("there should be one notice") };
    assert!(notice.contains("turn budget of 30s ran out"), "{notice}");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_as_it_is_reported_keeps_its_record_and_its_notice() {
    for polls in 0.. {
        let host = Host::new();
        let slow = Channel::new("slow", |_| pending()).time_limit(secs(5));
        let runner = host.equip(TurnRunner::new(true).notify(slow));
        let run = run(&Scripted::new(failing(FailureKind::Quota)));
        let handle = run.handle();
        let mut turn = Box::pin(runner.supervise("ann", run));
        let mut polls_left = polls;
        let was_finished = poll_fn(|context| match turn.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(true),
            Poll::Pending if handle.has_ended() && polls_left == 0 => Poll::Ready(false),
            Poll::Pending => {
                polls_left -= u32::from(handle.has_ended());
                Poll::Pending
            }
        });
        let was_finished = was_finished.await;
        drop(turn);
        tokio::time::sleep(secs(10)).await;

        assert_eq!(host.logged(&["/failure"]), json!([["quota"]]), "{polls}");
        assert_eq!(host.fields("record", &["/failure/kind"]), json!([["quota"]]), "{polls}");
        assert!(host.read("summary").contains(": quota"), "{polls}");
        assert_eq!(host.notices.all().len(), 1, "{polls}");
        if was_finished {
            break;
        }
    }
}
