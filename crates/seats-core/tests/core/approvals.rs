//! Who answers a worker's requests, and what happens when nobody does.

use std::future::pending;

use seats_core::Decision::{Allow, Deny};
use seats_core::{Control, Decision, Event, Grant, Run, State, Task};
use seats_testkit::Scripted;
use tokio::time::sleep;

use crate::support::*;

fn asking() -> Scripted {
    Scripted::new(turn().event(ask("a", "git push")).await_control().event(done()))
}

fn answer(id: &str, decision: Decision) -> Control {
    Control::Answer { id: id.into(), decision }
}

#[tokio::test(start_paused = true)]
async fn the_grant_allows_what_it_names_and_the_rest_is_denied() {
    let script = turn().event(ask("a", "ls -l")).await_control();
    let script = script.event(ask("b", "rm\nx")).await_control();
    let agent = Scripted::new(script.events([Event::Denied(command("curl")), done()]));
    let task = Task::new("go").with_grant(Grant::new(["ls"]).unwrap());
    let record = Run::new(&agent, task).supervise().await;
    assert_eq!(agent.controls(), [answer("a", Allow), answer("b", Deny)]);
    assert_eq!(end(&record), ("ok", 0));
    assert_eq!(record.denied, ["rm x", "curl"]);
}

#[tokio::test(start_paused = true)]
async fn no_window_runs_while_the_approver_thinks() {
    let agent = asking();
    let slow = |_| async {
        sleep(secs(3 * TOOL)).await;
        Allow
    };
    let (record, events) = watched(run(&agent).approver(slow)).await;
    assert_eq!((end(&record), record.quiet.approval), (("ok", 3 * TOOL), Some(secs(3 * TOOL))));
    assert_eq!(states(&events)[..3], [State::Working, State::WaitingApproval, State::Working]);
    assert_eq!(agent.controls(), [answer("a", Allow)]);
}

#[tokio::test(start_paused = true)]
async fn an_approver_that_never_answers_is_left_to_the_wall_clock() {
    let record = run(&asking()).approver(|_| pending()).supervise().await;
    assert_eq!(end(&record), ("timeout", 7200));
}

#[tokio::test(start_paused = true)]
async fn an_approver_that_panics_or_has_gone_denies() {
    let agent = asking();
    let mut gone = run(&agent);
    drop(gone.approvals());
    let panics_later = run(&agent).approver(|_| async { panic!("host bug") });
    let panics_at_once = run(&agent).approver(|_| -> std::future::Ready<_> { panic!("host bug") });
    for run in [gone, panics_later, panics_at_once] {
        assert_eq!(end(&run.supervise().await), ("ok", 0));
    }
    assert_eq!(agent.controls(), vec![answer("a", Deny); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_of_approvals_misses_none() {
    let script = turn().events(["a", "b", "c"].map(|id| ask(id, id)));
    let agent = Scripted::new(script.await_control().await_control().await_control().event(done()));
    let mut run = run(&agent);
    let (mut approvals, record) = (run.approvals(), tokio::spawn(run.supervise()));
    while let Some(pending) = approvals.recv().await {
        sleep(secs(300)).await;
        match pending.approval().id.as_str() {
            "b" => drop(pending),
            _ => assert!(pending.answer(Allow)),
        }
    }
    let record = record.await.unwrap();
    assert_eq!((end(&record), record.denied), (("ok", 900), vec!["b".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_request_gets_no_answer_and_the_window_runs_again() {
    for times_asked in [1, 2] {
        let script = turn().events(vec![ask("a", "ls"); times_asked]).sleep(secs(500));
        let agent = Scripted::new(script.event(Event::ApprovalWithdrawn { id: "a".into() }).hang());
        let record = run(&agent).approver(|_| pending()).supervise().await;
        assert_eq!((end(&record), agent.controls()), (("stuck", 500 + T), vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_never_reaches_the_next_attempt() {
    let agent = Scripted::new(turn().event(ask("a", "first")).sleep(secs(1)))
        .then(turn().event(ask("a", "second")).await_control().event(done()));
    let mut run = run(&agent).policy(policy().retries(1));
    let (mut approvals, record) = (run.approvals(), tokio::spawn(run.supervise()));
    let (first, second) = (approvals.recv().await.unwrap(), approvals.recv().await.unwrap());
    assert!(!first.answer(Allow));
    assert!(second.answer(Deny));
    assert_eq!(record.await.unwrap().denied, ["second"]);
    assert_eq!(agent.controls(), [answer("a", Deny)]);
}

#[tokio::test(start_paused = true)]
async fn open_requests_and_recorded_denials_are_bounded() {
    let agent = Scripted::new(turn().events((0..300).map(|n| ask(&n.to_string(), "ls"))).hang());
    let record = run(&agent).approver(|_| pending()).supervise().await;
    assert_eq!((agent.controls().len(), record.denied.len()), (300 - 64, 100));
}
