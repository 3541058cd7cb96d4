//! Messages that no fake provider can make the pinned codex send, written as its schema has them.

use std::time::{Duration, SystemTime};

use seats_adapters::{Codec, Codex, Output};
use seats_core::transcript::{ConversationInfo, Item};
use seats_core::{Attempt, Control, Event, Failure, FailureKind, Request, Task, ToolKind, Warning};
use serde_json::{Value, json};

/// The app-server codec, in the middle of a turn.
pub(super) struct Turn {
    codec: Box<dyn Codec>,
    out: Output,
}

impl Turn {
    pub(super) fn new() -> Self {
        Self::of_version(&Codex::TESTED_VERSION.to_string()).0
    }

    fn of_version(version: &str) -> (Self, Vec<Event>) {
        let codec = Codex::new().env_clear().codec(&Attempt::new(Task::new("Work.")));
        let mut turn = Self { codec, out: Output::default() };
        turn.codec.open(&mut turn.out);
        let user_agent = format!("seats/{version} (Debian 12.0.0; x86_64) xterm (seats; 0.1.0)");
        let events = turn.line(json!({"id": 1, "result": {"userAgent": user_agent}}));
        turn.line(json!({"id": 2, "result": {"thread": {"id": "thread"}}}));
        turn.notify("turn/started", json!({"turn": {"id": "turn"}}));
        (turn, events)
    }

    pub(super) fn line(&mut self, message: Value) -> Vec<Event> {
        self.codec.line(&message.to_string(), &mut self.out);
        std::iter::from_fn(|| self.out.next_event()).collect()
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) -> Vec<Event> {
        self.line(json!({"method": method, "params": params}))
    }

    pub(super) fn end(&mut self, status: &str, error: Value) -> Vec<Event> {
        self.notify(
            "turn/completed",
            json!({"turn": {"id": "turn", "status": status, "error": error}}),
        )
    }

    #[track_caller]
    fn failure(&mut self, status: &str, error_type: &str) -> Failure {
        match self.end(status, json!({"message": "No.", "codexErrorInfo": error_type})).pop() {
            Some(Event::Failed(failure)) => failure,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn an_unknown_ending_is_a_failure_and_is_reported() {
    for events in [
        Turn::new().end("superseded", Value::Null),
        Turn::new().end("failed", json!({"message": "No.", "codexErrorInfo": {"novel": {}}})),
    ] {
        assert!(matches!(events[..], [Event::Unknown { .. }, Event::Failed(_)]), "{events:?}");
    }
}

#[test]
fn a_proposed_plan_is_part_of_the_reply() {
    let mut turn = Turn::new();
    for (kind, text) in [("plan", "# Plan"), ("agentMessage", "Here it is.")] {
        turn.notify("item/completed", json!({"item": {"type": kind, "id": kind, "text": text}}));
    }
    let reply = "Here it is.\n\n# Plan".to_owned();
    assert_eq!(turn.end("completed", Value::Null), [Event::Finished { reply }]);
}

#[test]
fn a_rerouted_turn_names_its_new_model() {
    let Turn { mut codec, mut out } = Turn::new();
    let params = json!({"threadId": "thread", "fromModel": "large", "toModel": "safer"});
    codec.line(&json!({"method": "model/rerouted", "params": params}).to_string(), &mut out);
    let named = Item::Conversation(ConversationInfo::new("thread", Some("safer".into())));
    let last = std::iter::from_fn(|| out.next_event_or_item()).last();
    assert_eq!(last, Some(Event::Item(Box::new(named))));
}

#[test]
fn an_interrupted_turn_is_named_by_its_error() {
    assert_eq!(Turn::new().failure("interrupted", "tooManyDenials").kind(), FailureKind::Blocked);
}

#[test]
fn an_update_of_one_rate_limit_keeps_the_others() {
    let mut turn = Turn::new();
    for limits in [
        json!({"limitId": "codex", "secondary": {"usedPercent": 100, "resetsAt": 2_000_000_000}}),
        json!({"limitId": "codex", "primary": {"usedPercent": 5}, "secondary": null}),
        json!({"limitId": "other", "secondary": {"usedPercent": 5}}),
    ] {
        turn.notify("account/rateLimits/updated", json!({"rateLimits": limits}));
    }
    let reset = SystemTime::UNIX_EPOCH + Duration::from_secs(2_000_000_000);
    assert_eq!(turn.failure("failed", "usageLimitExceeded").retry_at(), Some(reset));
}

#[test]
fn renewing_a_sign_in_is_a_wait_of_its_own() {
    let (mut turn, params) = (Turn::new(), json!({"provider": "own", "message": "Signing in"}));
    let started = turn.notify("modelProvider/authRecoveryStarted", params.clone());
    assert!(matches!(&started[..], [Event::ToolStarted(call)] if call.kind == ToolKind::Hook));
    let ended = turn.notify("modelProvider/authRecoveryCompleted", params);
    assert!(matches!(ended[..], [Event::ToolFinished { .. }]));
}

#[test]
fn an_old_version_is_warned_of_and_its_approvals_name_their_command() {
    assert_eq!(Turn::of_version("0.142.5").1, []);
    let (mut turn, events) = Turn::of_version("0.79.0");
    assert!(matches!(events[..], [Event::Warning { warning: Warning::UntestedVersion, .. }]));

    let item = json!({"type": "commandExecution", "id": "call", "command": "ls", "cwd": "/srv"});
    turn.notify("item/started", json!({"item": item}));
    let method = "item/commandExecution/requestApproval";
    let asked = turn.line(json!({"id": 0, "method": method, "params": {"itemId": "call"}}));
    let command = Request::Command { line: "ls".into(), cwd: Some("/srv".into()) };
    assert!(matches!(&asked[..], [Event::ApprovalRequested(it)] if it.request == command));
}

#[test]
fn a_version_that_may_lose_instructions_is_warned_of() {
    for (version, is_warned) in [("0.170.0", true), ("0.177.3", false)] {
        let attempt = Attempt::new(Task::new("Work.").with_instructions("Be brief."));
        let mut turn = Turn { codec: Codex::new().codec(&attempt), out: Output::default() };
        turn.codec.open(&mut turn.out);
        let events =
            turn.line(json!({"id": 1, "result": {"userAgent": format!("seats/{version}")}}));
        assert_eq!(matches!(events[..], [Event::Warning { .. }]), is_warned, "{events:?}");
    }
}

#[test]
fn a_key_is_not_given_to_a_codex_that_would_store_it() {
    let in_memory = json!({"config": {"cli_auth_credentials_store": "ephemeral"}});
    for (answers, is_given) in [
        ([in_memory.clone(), json!({"requirements": null})], true),
        ([in_memory, json!({"requirements": {"cliAuthCredentialsStore": "file"}})], false),
        ([json!({"config": {"cli_auth_credentials_store": "keyring"}}), json!({})], false),
    ] {
        let codex = Codex::new().env("CODEX_API_KEY", "sk-dummy");
        let (mut codec, mut out) =
            (codex.codec(&Attempt::new(Task::new("Work."))), Output::default());
        codec.open(&mut out);
        for (result, id) in [json!({})].into_iter().chain(answers).zip(1..) {
            codec.line(&json!({"id": id, "result": result}).to_string(), &mut out);
        }
        assert_eq!(String::from_utf8(out.take_input()).unwrap().contains("sk-dummy"), is_given);
    }
}

/// codex 0.154 does this to a script's command that began just before the interrupt.
#[test]
fn a_command_of_an_interrupted_turn_is_ended_though_it_is_reported_in_the_next() {
    let mut turn = Turn::new();
    turn.codec.control(Control::Interrupt("Stop that.".into()), &mut turn.out);
    turn.end("interrupted", Value::Null);
    turn.notify("turn/started", json!({"turn": {"id": "next"}}));
    for (turn_id, process) in [("next", "wanted"), ("turn", "late")] {
        let item = json!({"type": "commandExecution", "id": process, "processId": process});
        turn.notify("item/started", json!({"turnId": turn_id, "item": item}));
    }
    let sent = String::from_utf8(turn.out.take_input()).unwrap();
    let ended: Vec<_> = sent.lines().filter(|line| line.contains("terminate")).collect();
    assert!(matches!(ended[..], [line] if line.contains("late")), "{sent}");
}
