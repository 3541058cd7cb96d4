//! What no provider can make the pinned claude print, as lines shaped by its schema.

use seats_adapters::{Claude, Codec, Output};
use seats_core::{Attempt, Control, Decision, Event, FailureKind, Task, Warning};
use serde_json::{Value, json};

pub(super) struct Fed {
    codec: Box<dyn Codec>,
    out: Output,
}

impl Fed {
    pub(super) fn new() -> Self {
        Self::of(Task::new("go"), "2.1.358").0
    }

    fn of(task: Task, version: &str) -> (Self, Vec<Event>) {
        let codec = Claude::new().codec(&Attempt::new(task));
        let mut fed = Self { codec, out: Output::default() };
        fed.codec.open(&mut fed.out);
        let events = fed.system("init", json!({"claude_code_version": version}));
        (fed, events)
    }

    pub(super) fn line(&mut self, kind: &str, mut fields: Value) -> Vec<Event> {
        fields["type"] = kind.into();
        self.codec.line(&fields.to_string(), &mut self.out);
        std::iter::from_fn(|| self.out.next_event()).collect()
    }

    pub(super) fn system(&mut self, subtype: &str, mut fields: Value) -> Vec<Event> {
        fields["subtype"] = subtype.into();
        self.line("system", fields)
    }

    pub(super) fn api_error(&mut self, error: &str) -> Vec<Event> {
        let message = json!({"model": "<synthetic>", "content": []});
        self.line("assistant", json!({"message": message, "error": error}))
    }

    /// A success, but for these fields.
    pub(super) fn result(&mut self, fields: Value) -> Vec<Event> {
        let mut result = json!({"subtype": "success", "is_error": false, "result": "Done."});
        result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.line("result", result)
    }

    fn call(&mut self, name: &str, details: Value) {
        let call = json!({"type": "tool_use", "id": "c", "name": name, "input": {}});
        self.line("assistant", json!({"message": {"content": [call]}}));
        let result = json!({"type": "tool_result", "tool_use_id": "c", "content": ""});
        self.line("user", json!({"message": {"content": [result]}, "tool_use_result": details}));
    }
}

fn failure(events: &[Event]) -> Option<FailureKind> {
    events.iter().find_map(|event| match event {
        Event::Failed(failure) => Some(failure.kind()),
        _ => None,
    })
}

fn is_final(events: &[Event]) -> bool {
    matches!(events.last(), Some(Event::Finished { .. }))
}

#[test]
fn an_ending_has_its_name_whether_or_not_it_is_called_an_error() {
    for (reason, kind) in [
        ("tool_deferred", FailureKind::Blocked),
        ("blocking_limit", FailureKind::MaxTokens),
        ("five_hour_line_reached", FailureKind::Quota),
        ("image_error", FailureKind::Rejected),
        ("model_error", FailureKind::ProviderUnavailable),
        ("turn_setup_failed", FailureKind::Setup),
    ] {
        for is_error in [false, true] {
            let events =
                Fed::new().result(json!({"terminal_reason": reason, "is_error": is_error}));
            assert_eq!(failure(&events), Some(kind), "{reason}");
        }
    }
    let events = Fed::new().result(json!({"subtype": "error_max_budget_usd"}));
    assert_eq!(failure(&events), Some(FailureKind::Budget));
}

#[test]
fn an_api_error_is_the_providers_failure() {
    for (error, kind) in [
        ("account_on_hold", FailureKind::NotAuthenticated),
        ("unknown", FailureKind::ProviderUnavailable),
        ("from_the_future", FailureKind::ProviderUnavailable),
    ] {
        let mut fed = Fed::new();
        fed.api_error(error);
        let events = fed.result(json!({"is_error": true, "terminal_reason": "api_error"}));
        assert_eq!(failure(&events), Some(kind), "{error}");
    }
}

#[test]
fn an_unknown_ending_is_reported_before_its_success() {
    for fields in [json!({"terminal_reason": "aborted_anew"}), json!({"subtype": "paused"})] {
        let events = Fed::new().result(fields);
        assert!(
            matches!(events[..], [Event::Unknown { .. }, Event::Finished { .. }]),
            "{events:?}"
        );
    }
}

#[test]
fn a_known_line_of_a_new_shape_is_a_warning() {
    let events = Fed::new().line("assistant", json!({"message": "now a string"}));
    assert!(matches!(events[..], [Event::Warning { warning: Warning::ProtocolDrift, .. }]));
}

#[test]
fn an_ambient_task_does_not_hold_the_result() {
    for ambient in [false, true] {
        let mut fed = Fed::new();
        let tasks = json!([{"task_id": "t", "ambient": ambient}]);
        fed.system("background_tasks_changed", json!({"tasks": tasks}));
        assert_eq!(is_final(&fed.result(json!({}))), ambient);
    }
}

#[test]
fn a_background_task_that_no_call_stands_for_gets_one() {
    let mut fed = Fed::new();
    fed.system("background_tasks_changed", json!({"tasks": [{"task_id": "t"}]}));
    assert_eq!(fed.result(json!({})).last(), Some(&Event::ToolYielded { id: "t".into() }));
    let ended = fed.system("background_tasks_changed", json!({"tasks": []}));
    assert!(matches!(ended[..], [Event::ToolFinished { .. }, Event::Finished { .. }]), "{ended:?}");
}

#[test]
fn a_wake_up_is_awaited_until_it_has_fired() {
    let mut fed = Fed::new();
    fed.call("ScheduleWakeup", json!({"scheduledFor": 1000}));
    assert!(!is_final(&fed.result(json!({}))) && !fed.out.is_input_closed());
    fed.system("init", json!({}));
    assert!(is_final(&fed.result(json!({}))));
}

#[test]
fn without_task_lists_a_background_task_is_followed_by_its_notices() {
    let mut fed = Fed::new();
    fed.call("Bash", json!({"backgroundTaskId": "t"}));
    assert!(!is_final(&fed.result(json!({}))));
    assert!(is_final(&fed.system("task_notification", json!({"task_id": "t"}))));
}

#[test]
fn without_lifecycle_lines_a_nudge_does_not_hold_the_result() {
    let mut fed = Fed::new();
    fed.codec.control(Control::Nudge("more".into()), &mut fed.out);
    assert!(is_final(&fed.result(json!({}))) && !fed.out.is_input_closed());
}

#[test]
fn an_allow_hands_the_input_back() {
    let (mut fed, input) = (Fed::new(), json!({"command": "ls"}));
    let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "input": input});
    fed.line("control_request", json!({"request_id": "r", "request": request}));
    fed.out.take_input();
    fed.codec.control(Control::Answer { id: "r".into(), decision: Decision::Allow }, &mut fed.out);
    let sent: Value = serde_json::from_slice(&fed.out.take_input()).unwrap();
    assert_eq!(sent["response"]["response"]["updatedInput"], input);
}

#[test]
fn cost_comes_from_the_totals_and_leaves_out_earlier_runs() {
    let cost = |fed: &mut Fed, tokens: u64, cost: f64| {
        let message = json!({"id": tokens.to_string(), "usage": {"input_tokens": 100}});
        fed.line("assistant", json!({"message": message}));
        let models = json!({"m": {"inputTokens": tokens, "costUSD": cost}});
        match fed.result(json!({"total_cost_usd": cost, "modelUsage": models})).first() {
            Some(Event::Usage(usage)) => usage.cost_usd,
            other => panic!("{other:?}"),
        }
    };
    let resumed = |version| Fed::of(Task::new("go").resuming("earlier"), version).0;
    assert_eq!(cost(&mut Fed::new(), 400, 2.0), Some(2.0));
    assert_eq!(cost(&mut resumed("2.1.258"), 400, 2.0), Some(2.0));

    let mut with_history = resumed("2.1.290");
    assert_eq!(cost(&mut with_history, 400, 2.0), Some(0.5));
    assert_eq!(cost(&mut with_history, 600, 3.0), Some(1.0));
}

#[test]
fn a_version_below_the_floor_is_a_warning() {
    let is_warning =
        |event: &Event| matches!(event, Event::Warning { warning: Warning::UntestedVersion, .. });
    let warns = |version| Fed::of(Task::new("go"), version).1.iter().any(is_warning);
    assert!(warns("2.0.1") && !warns("2.1.358"));
}
