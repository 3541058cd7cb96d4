//! The nine states, and a host's own classifier.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use seats_core::{Classifier, Event, Observation, Precedence, State, ToolKind};
use seats_testkit::Scripted;
use serde_json::{Value, json};

use crate::support::*;

fn classify(seen: Value) -> String {
    Precedence.classify(&serde_json::from_value(seen).unwrap()).to_string()
}

#[test]
fn each_state_beats_all_those_below_it() {
    let from_last_to_first = [
        ("idleStreak", json!(1), "IDLE"),
        ("idleStreak", json!(2), "STALLED"),
        ("processAlive", json!(false), "FAILED_INFRASTRUCTURE"),
        ("receiptValid", json!(true), "FAILED_INFRASTRUCTURE"),
        ("evidenceSatisfied", json!(true), "DONE"),
        ("working", json!(true), "WORKING"),
        ("providerFailure", json!(true), "WAITING_PROVIDER"),
        ("approvalRequired", json!(true), "WAITING_APPROVAL"),
        ("gateFailure", json!(true), "BLOCKED_GATE"),
        ("scopeViolation", json!(true), "BLOCKED_SCOPE"),
    ];
    let mut seen = json!({});
    for (key, value, state) in from_last_to_first {
        seen[key] = value;
        assert_eq!(classify(seen.clone()), state, "{seen}");
    }
    assert_eq!(classify(json!({"subagentsWorking": true, "idleStreak": 9})), "WORKING");
    assert_eq!(classify(json!({"evidenceSatisfied": true})), "IDLE");
}

#[test]
fn a_malformed_observation_is_refused() {
    for text in [
        r#"{"idleStreak": -1}"#,
        r#"{"idleStreak": 1.5}"#,
        r#"{"working": 1}"#,
        r#"{"wrking": true}"#,
    ] {
        assert!(serde_json::from_str::<Observation>(text).is_err(), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_classifier_is_shown_what_the_worker_is_doing() {
    let subagent = calling(ToolKind::Subagent).hang();
    let interim = turn().event(Event::Interim { reply: "so far".into() });
    let has_result = |wait: &str, is_alive: bool| {
        json!({
            "waitingFor": wait, "processAlive": is_alive,
            "receiptValid": true, "evidenceSatisfied": true,
        })
    };
    let cases = [
        (turn().hang(), json!({"waitingFor": "model", "working": true})),
        (calling(ToolKind::Command).hang(), json!({"waitingFor": "tool", "working": true})),
        (subagent, json!({"waitingFor": "tool", "subagentsWorking": true})),
        (turn(), json!({"waitingFor": "model", "processAlive": false})),
        (turn().event(done()).hang(), has_result("exit", true)),
        (interim.clone().hang(), json!({"waitingFor": "background", "working": true})),
        (interim, has_result("background", false)),
    ];
    for (script, expected) in cases {
        let last = Arc::new(Mutex::new(Observation::default()));
        let shown = last.clone();
        let noting = move |seen: &Observation| {
            *shown.lock().unwrap() = *seen;
            Precedence.classify(seen)
        };
        let brief = run(&Scripted::new(script)).policy(policy().timeout(secs(1)));
        let _ = brief.classifier(noting).supervise().await;
        assert_eq!(*last.lock().unwrap(), serde_json::from_value(expected).unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn idleness_is_shown_at_half_the_window_even_between_two_looks() {
    let impatient = |seen: &Observation| if seen.working { State::Working } else { State::Stalled };
    let brief = policy().model_stall(Duration::from_millis(1400));
    let run = run(&Scripted::new(turn().hang())).policy(brief).classifier(impatient);
    assert!(detail(&run.supervise().await).starts_with("no output from the model for 700ms;"));
}

#[tokio::test(start_paused = true)]
async fn a_custom_classifier_decides_what_idleness_means() {
    let cases = [
        (State::Stalled, ("stuck", T / 2)),
        (State::Done, ("stuck", T)),
        (State::FailedInfrastructure, ("exited", T / 2)),
        (State::BlockedScope, ("cancelled", T / 2)),
        (State::Working, ("timeout", 900)),
    ];
    for (state, expected) in cases {
        let when_idle = move |seen: &Observation| if seen.working { State::Working } else { state };
        let run = run(&Scripted::new(turn().hang())).policy(policy().timeout(secs(900)));
        assert_eq!(end(&run.classifier(when_idle).supervise().await), expected, "{state}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_stands_even_if_the_classifier_calls_the_wait_a_stall() {
    let impatient = |seen: &Observation| if seen.working { State::Working } else { State::Stalled };
    let agent = Scripted::new(turn().event(Event::Interim { reply: "so far".into() }).hang());
    let record = run(&agent).classifier(impatient).supervise().await;
    assert_eq!((end(&record), record.reply.as_deref()), (("ok", TOOL / 2), Some("so far")));
}

#[tokio::test(start_paused = true)]
async fn no_classifier_keeps_a_dead_worker_waiting() {
    let run = run(&Scripted::new(turn())).classifier(|_: &Observation| State::Working);
    assert_eq!(end(&run.supervise().await), ("exited", 0));
}

#[tokio::test(start_paused = true)]
async fn the_default_stands_in_for_a_classifier_that_panics() {
    let run = run(&Scripted::new(turn().hang())).classifier(|_: &Observation| panic!("host bug"));
    assert_eq!(end(&run.supervise().await), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn a_patient_classifier_is_still_shown_work_past_the_window() {
    let patient = |seen: &Observation| match Precedence.classify(seen) {
        State::Stalled if seen.idle_streak < 4 => State::Idle,
        state => state,
    };
    let script = calling(ToolKind::Command).sleep(secs(TOOL + 50)).work(secs(600)).event(done());
    let record = run(&Scripted::new(script)).classifier(patient).supervise().await;
    assert_eq!(end(&record), ("ok", TOOL + 650));
}
