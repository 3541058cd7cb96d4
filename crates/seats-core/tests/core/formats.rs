//! The names and shapes that scripts depend on.

use std::time::{Duration, UNIX_EPOCH};

use seats_core::{Ending, Event, Exit, FailureKind, Record, StallPolicy, Task, Usage, Window};
use seats_testkit::Scripted;
use serde_json::{from_value, json, to_value};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_record_has_its_published_shape_and_reads_back() {
    let usage = Event::Usage(Usage::default().with_tokens(100, 10).with_turns(1));
    let ending = Ending::of_tree(Some(Exit { code: None, signal: Some(15) }), 0);
    let script = turn().events([conversation("c"), usage]).hang().ending(ending);
    let agent = Scripted::new(script.stop_takes(Duration::from_millis(1204))).with_name("codex");
    let record = run(&agent).policy(StallPolicy::default()).supervise().await;

    let expected = json!({
        "v": 1, "run_id": record.run_id, "agent": "codex", "outcome": "failed",
        "failure": {"kind": "stuck", "detail": detail(&record), "retry_at": null},
        "reply": null, "conversation_id": "c", "attempts": 1, "duration_ms": 361_204,
        "nudges": 0, "waiting_for": "model",
        "denied": [], "abandoned": [], "warnings": [], "earlier_failures": [],
        "usage": {
            "input_tokens": 100, "output_tokens": 10, "cached_input_tokens": null,
            "cost_usd": null, "turns": 1,
        },
        "model": null, "changed_files": [], "stopped_tools": [],
        "diagnosis": {
            "cause": "unknown", "summary": "the connection to the provider cannot be seen",
            "call": null, "last_output": null, "processes": [],
        },
        "quiet_ms": {"startup": 0, "model": 360_000, "tool": null, "approval": null},
        "exit": {"code": null, "signal": 15}, "containment": "tree", "survivors": 0,
    });
    assert_eq!(to_value(&record).unwrap(), expected);
    assert_eq!(from_value::<Record>(expected).unwrap(), record);
}

#[test]
fn failure_names_and_exit_codes_never_change() {
    let from_ten = "stuck timeout exited protocol refusal empty_reply refusal_retry_loop \
        provider_unavailable max_tokens budget looping unsupported not_installed \
        not_authenticated quota rate_limited adapter rejected setup blocked bad_output";
    for (name, code) in from_ten.split(' ').zip(10..).chain([("cancelled", 130)]) {
        let kind: FailureKind = from_value(json!(name)).unwrap();
        assert_eq!((kind.name(), kind.exit_code()), (name, code));
    }
}

#[test]
fn a_failure_is_one_line_with_its_time_in_rfc_3339() {
    let quota = failure(FailureKind::Quota).with_retry_at(UNIX_EPOCH + secs(1_800_000_000));
    assert_eq!(quota.to_string(), "quota: scripted");
    assert_eq!(to_value(&quota).unwrap()["retry_at"], "2027-01-15T08:00:00Z");
    assert_eq!(quota.with_retry_at(UNIX_EPOCH + secs(1 << 39)).retry_at(), None);
}

#[test]
fn a_policy_is_plain_data() {
    let policy = policy().exit_wait(secs(1)).grace(Window::OFF).timeout(secs(5400));
    let policy = policy.loop_repeats(3).nudge(true).retries(2).backoff(Duration::from_millis(500));
    let policy = policy.max_turns(4).max_tokens(5).max_cost_usd(0.5);
    let data = json!({
        "startup": "30s", "model_stall": "1m40s", "tool_stall": "3m20s", "exit_wait": "1s",
        "grace": "off", "timeout": "1h30m", "loop_repeats": 3, "nudge": true, "retries": 2,
        "backoff": "500ms", "max_turns": 4, "max_tokens": 5, "max_cost_usd": 0.5,
    });
    assert_eq!(to_value(&policy).unwrap(), data);
    assert_eq!(from_value::<StallPolicy>(data).unwrap(), policy);
}

#[test]
fn a_policy_takes_defaults_and_bare_seconds_but_no_nonsense() {
    let read = |data| from_value::<StallPolicy>(data).ok();
    assert_eq!(read(json!({})), Some(StallPolicy::default()));
    assert_eq!(read(json!({"grace": 3})), Some(StallPolicy::default().grace(secs(3))));
    for data in [
        json!({"grase": 3}),
        json!({"grace": -3}),
        json!({"grace": "soon"}),
        json!({"retries": -1}),
    ] {
        assert_eq!(read(data.clone()), None, "{data}");
    }
}

#[test]
fn debug_output_keeps_a_task_private() {
    assert!(!format!("{:?}", Task::new("secret").with_env("KEY", "secret")).contains("secret"));
}
