//! What a grant sees of a request, and what the agent is told.

use seats_adapters::Acp;
use seats_core::{Answer, Attempt, Control, Decision, Event, Inquiry, Request};
use serde_json::{Value, json};

use crate::agent::{Agent, content, shell, task};

/// The request as a rule would name it, with its folder; `None` if no rule can allow it.
fn judged(mut agent: Agent, call: Value) -> Option<String> {
    agent.ask(call);
    match agent.approval().expect("a request").request {
        Request::Other { .. } => None,
        Request::Command { line, cwd: Some(cwd) } => Some(format!("{line} in {}", cwd.display())),
        request => Some(request.to_string()),
    }
}

#[test]
fn a_command_is_judged_only_where_it_is_known_literally() {
    for (input, expected) in [
        (json!({"command": "make", "description": "Builds"}), Some("make")),
        (json!({"command": ["echo", "a b"], "cwd": "/etc"}), Some("echo 'a b' in /etc")),
        (json!({"command": "make", "workdir": "../x"}), Some("make in /work/../x")),
        (json!({"command": "make", "workdir": ".", "directory": "/etc"}), None),
        (json!({"command": "git", "args": ["push"]}), None),
        (json!({"command": "make", "env": {"CC": "rm"}}), None),
        (json!({"command": "make", "cwd": ["/etc"]}), None),
        (json!({}), None),
        (Value::Null, None),
    ] {
        assert_eq!(judged(Agent::named(""), shell(input.clone())).as_deref(), expected, "{input}");
    }
}

#[test]
fn a_title_is_a_command_only_to_geminis_preset() {
    let call = |tool: &str, prose| json!({"toolCallId": format!("{tool}__1"), "title": "ls", "kind": "execute", "content": content(prose)});
    let here = "[current working directory /work] (Lists [all])";
    for (tool, prose, expected) in [
        ("run_shell_command", here, Some("ls in /work")),
        ("run_shell_command", "[in /etc] (Lists) [background]", Some("ls in /etc")),
        ("run_shell_command", "[in a] (x)/../..] (Lists)", None),
        ("run_shell_command", "Lists", None),
        ("other_tool", here, None),
    ] {
        let seen = judged(Agent::of(&Acp::gemini()), call(tool, prose));
        assert_eq!(seen.as_deref(), expected, "{prose}");
    }
    assert_eq!(judged(Agent::named("gemini-cli"), call("run_shell_command", here)), None);
}

#[test]
fn writes_and_other_tools_are_judged_by_their_paths_and_names() {
    let diff = json!([{"type": "diff", "path": "/work/b", "oldText": null, "newText": "x"}]);
    let at = json!([{"path": "/work/a"}]);
    for (mut call, expected) in [
        (json!({"kind": "edit", "locations": at, "content": diff}), Some("write:/work/a, /work/b")),
        (json!({"kind": "edit", "title": "/work/a"}), None),
        (json!({"kind": "move", "locations": at}), None),
        (json!({"kind": "fetch", "name": "WebFetch"}), Some("tool:WebFetch")),
        (json!({"kind": "fetch", "title": "WebFetch"}), None),
        (json!({"kind": "switch_mode", "name": "ExitPlanMode"}), None),
    ] {
        call["toolCallId"] = "c".into();
        assert_eq!(judged(Agent::named(""), call.clone()).as_deref(), expected, "{call}");
    }
}

#[test]
fn opencodes_request_waits_for_the_folder() {
    let mut agent = Agent::of(&Acp::opencode());
    agent.update("tool_call", shell(json!({"cwd": "/work"})));
    agent.ask(shell(json!({"command": "make"})));
    assert_eq!(agent.approval(), None);

    let input = json!({"command": "make", "workdir": "/etc"});
    agent.tell_of_call(json!({"status": "in_progress", "rawInput": input}));
    let expected = Request::Command { line: "make".into(), cwd: Some("/etc".into()) };
    assert_eq!(agent.approval().unwrap().request, expected);

    // It asks in this way for leave to work outside its folder.
    let leave = json!({"toolCallId": "c", "kind": "other", "rawInput": {"command": "make"}});
    assert_eq!(judged(agent, leave), None);
}

#[test]
fn an_answer_never_changes_the_agents_own_rules() {
    for (decision, option) in [(Decision::Allow, "allow_once!"), (Decision::Deny, "reject_once!")] {
        let mut agent = Agent::named("");
        agent.ask(shell(json!({"command": "make"})));
        let id = agent.approval().unwrap().id;
        agent.control(Control::Answer { id, decision });
        assert_eq!(agent.read_choice(), option);
    }

    let mut agent = Agent::named("");
    let options = json!([{"optionId": "a", "kind": "allow_always"}]);
    let params = json!({"sessionId": "s", "toolCall": shell(json!({})), "options": options});
    agent.send(json!({"id": "x", "method": "session/request_permission", "params": params}));
    assert_eq!(agent.read_choice(), "cancelled");
    assert!(agent.events().iter().any(|event| matches!(event, Event::Denied(_))));
}

#[test]
fn a_turn_that_ends_at_a_denial_goes_on() {
    for reason in ["end_turn", "cancelled"] {
        let mut agent = Agent::named("");
        agent.say("I will build it.");
        agent.ask(shell(json!({"command": "make"})));
        let id = agent.approval().unwrap().id;
        agent.control(Control::Answer { id, decision: Decision::Deny });
        agent.read_choice();
        agent.end(reason);
        assert_eq!(agent.outcome(), None);
        assert!(agent.read_prompt().contains("denied"));
        agent.say("I could not.");
        agent.end("end_turn");
        assert_eq!(agent.verdict(), "I could not.");
    }
}

#[test]
fn the_rest_of_a_response_does_not_show_that_opencode_went_on() {
    let mut agent = Agent::of(&Acp::opencode());
    agent.ask(json!({"toolCallId": "c", "kind": "edit"}));
    let id = agent.approval().unwrap().id;
    agent.control(Control::Answer { id, decision: Decision::Deny });
    agent.read_choice();
    agent.say("Next I will run the tests.");
    agent.end("end_turn");
    assert!(agent.read_prompt().contains("denied"));
}

#[test]
fn a_form_is_put_to_the_host() {
    let mut attempt = Attempt::new(task());
    attempt.has_answerer = true;
    let values = json!({"name": "heron"}).as_object().unwrap().clone();
    for (answer, expected) in [
        (Answer::Form { values }, json!({"action": "accept", "content": {"name": "heron"}})),
        (Answer::NoOneToAsk, json!({"action": "decline"})),
    ] {
        let mut agent = Agent::prompted(&Acp::new("agent"), &attempt, "birds");
        let params =
            json!({"sessionId": "s", "mode": "form", "message": "Which?", "requestedSchema": {}});
        agent.send(json!({"id": 0, "method": "elicitation/create", "params": params}));
        let approval = agent.approval().unwrap();
        assert!(matches!(approval.inquiry, Some(Inquiry::Form(form)) if form.message == "Which?"));
        agent.control(Control::Respond { id: approval.id, answer });
        assert_eq!(agent.next().unwrap()["result"], expected);
    }
}

#[test]
fn every_request_gets_a_response() {
    let mut agent = Agent::named("");
    for (method, code) in [("fs/write_text_file", -32601), ("session/request_permission", -32602)] {
        agent.send(json!({"id": 3, "method": method, "params": {}}));
        assert_eq!(agent.next().unwrap()["error"]["code"], code);
    }

    agent.ask(shell(json!({"command": "make"})));
    let id = agent.approval().unwrap().id;
    agent.send(json!({"method": "$/cancel_request", "params": {"requestId": 3}}));
    assert_eq!(agent.read_choice(), "cancelled");
    assert_eq!(agent.events(), [Event::ApprovalWithdrawn { id }]);

    agent.send_ends(r#"{"jsonrpc":"2.0","id":3,"method":"session/request_permission","pa"#, "}}");
    assert_eq!(agent.read_choice(), "cancelled");
}
