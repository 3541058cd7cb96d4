//! However a batch ends, it runs once.

use tokio::time::{sleep, timeout};

use super::*;
use crate::support::secs;

#[tokio::test]
async fn an_id_names_one_batch() {
    let rig = Rig::new(Caps::per_day(1));
    rig.apply("b", &acts(&["a"])).await;
    let again = rig.apply("b", &format!("Other prose.\n{}", acts(&["a"]))).await;
    assert!(matches!(again, BatchOutcome::Applied { repeated: true, .. }));
    assert_eq!(serde_json::from_value::<BatchOutcome>(serde_json::json!(again)).unwrap(), again);
    assert_eq!(refusal(rig.apply("b", &acts(&["b"])).await), Refusal::ReusedId);
    assert_eq!(rig.ran(), ["a"]);
}

#[test]
fn an_id_is_one_line_of_up_to_200_bytes() {
    assert_eq!(Executor::check_batch_id(&"x".repeat(200)), Ok(()));
    for id in ["", "  ", "a\nb", &"x".repeat(201)] {
        assert_eq!(Executor::check_batch_id(id), Err(Refusal::BadId), "{id:?}");
    }
}

#[tokio::test]
async fn an_outcome_displays_each_request_and_how_far_it_got() {
    let outcome = Rig::new(Caps::UNLIMITED).apply("b", &acts(&["a", "fail", "never"])).await;
    let lines = [
        "ended short",
        r#"1. done: {"action": "act", "how": "a"}"#,
        r#"2. failed: {"action": "act", "how": "fail"} (it broke)"#,
        r#"3. skipped: {"action": "act", "how": "never"}"#,
    ];
    assert_eq!(outcome.to_string(), lines.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn a_failure_spends_its_cap_and_ends_the_batch() {
    for (how, status, detail) in [
        ("fail", StepStatus::Failed, "it broke"),
        ("panic", StepStatus::Failed, "the action panicked"),
        ("hang", StepStatus::Unknown, "it was stopped after 60s"),
    ] {
        let rig = Rig::new(Caps::per_day(3));
        for _ in 0..2 {
            let outcome = rig.apply("1", &acts(&["a", how, "never"])).await;
            assert_eq!(statuses(&outcome), [StepStatus::Done, status, StepStatus::Skipped]);
            assert_eq!(outcome.requests()[1].detail.as_deref(), Some(detail));
        }
        rig.apply("2", &acts(&["b"])).await;
        refusal(rig.apply("3", &acts(&["c"])).await);
        assert_eq!(rig.ran(), ["a", how, "b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_leaves_its_request_unknown() {
    let (rig, reply) = (Rig::new(Caps::UNLIMITED), acts(&["hang", "never"]));
    timeout(secs(1), rig.apply("b", &reply)).await.unwrap_err();
    let preview = rig.executor(Mode::Preview);
    let previewed = preview.execute("b", &reply).await.unwrap();
    assert_eq!(statuses(&previewed), [StepStatus::Unknown, StepStatus::Skipped]);
    assert_eq!(preview.history(9).await.unwrap()[0].status, StepStatus::Running);
    assert_eq!(rig.apply("b", &reply).await, previewed);
    assert_eq!(preview.history(9).await.unwrap(), previewed.requests());
    assert_eq!(rig.ran(), ["hang"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_call_waits_for_the_first_to_reach_its_time_limit() {
    let (rig, reply) = (Rig::new(Caps::UNLIMITED.time_limit(secs(1))), acts(&["hang"]));
    let second = async {
        sleep(secs(1) / 2).await;
        rig.apply("b", &reply).await
    };
    let (first, second) = tokio::join!(rig.apply("b", &reply), second);
    assert_eq!(first.requests()[0].detail.as_deref(), Some("it was stopped after 1s"));
    assert_eq!(second.requests(), first.requests());
    assert_eq!(rig.ran(), ["hang"]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_leaves_the_action_under_way_unknown_and_begins_no_other() {
    let (rig, reply) = (Rig::new(Caps::UNLIMITED), acts(&["hang", "never"]));
    let executor = rig.executor(Mode::Apply);
    assert_eq!(executor.execute_until("b", &reply, async {}).await.unwrap(), None);
    let outcome = executor.execute_until("b", &reply, sleep(secs(1))).await.unwrap().unwrap();
    assert_eq!(statuses(&outcome), [StepStatus::Unknown, StepStatus::Skipped]);
    assert_eq!(rig.ran(), ["hang"]);
}

#[tokio::test]
async fn a_credential_reaches_the_action_but_no_outcome_and_no_row() {
    let (rig, mut secrets) = (Rig::new(Caps::UNLIMITED), seats_core::Secrets::default());
    ["hunter2", "broke"].into_iter().for_each(|value| secrets.insert(value));
    let (reply, mut shown) = (acts(&["hunter2", "fail"]), String::new());
    for mode in [Mode::Preview, Mode::Apply, Mode::Apply] {
        let executor = rig.executor(mode).concealing(secrets.clone());
        let outcome = executor.execute("b", &reply).await.unwrap();
        assert_eq!(outcome.requests().len(), 2, "{outcome}");
        let refused = executor.execute("c", &block(r#"{"action": "hunter2"}"#)).await.unwrap();
        shown += &format!("{outcome} {refused} {:?}", executor.history(9).await.unwrap());
    }
    assert!(!shown.contains("hunter2") && !shown.contains("broke"), "{shown}");
    assert_eq!(rig.ran(), ["hunter2", "fail"]);
}
