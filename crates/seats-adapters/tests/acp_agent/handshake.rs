//! What is asked of an agent before its prompt.

use seats_adapters::Acp;
use seats_core::{Access, Attempt, Effort, Event, Image, McpServerSpec, Task, Usage, Warning};
use serde_json::{Value, json};

use crate::agent::{Agent, PROMPT, task};

fn started(task: Task) -> Agent {
    Agent::start(&Acp::new("agent"), &Attempt::new(task))
}

fn image() -> Image {
    Image::new(*b"\x89PNG\r\n\x1a\n").unwrap()
}

#[test]
fn every_option_reaches_an_agent_that_offers_it() {
    let task = (task().with_instructions("Be brief.").with_effort(Effort::High))
        .with_image(image())
        .with_mcp_server("a", McpServerSpec::command("serve", ["-v"]).with_env("K", "v"))
        .with_mcp_server("b", McpServerSpec::http("http://localhost/").with_header("H", "v"));
    let mut attempt = Attempt::new(task);
    attempt.has_answerer = true;
    let mut agent = Agent::start(&Acp::new("agent").model("big").mode("careful"), &attempt);
    agent.greet(
        "",
        json!({
            "promptCapabilities": {"image": true},
            "mcpCapabilities": {"http": true},
            "sessionCapabilities": {"systemPrompt": {}},
        }),
    );
    let model = json!({"id": "m", "category": "model"});
    let opened = agent.serve("session/new", json!({"sessionId": "s", "configOptions": [model]}));
    assert_eq!(opened["systemPrompt"]["content"][0]["text"], "Be brief.");
    assert_eq!(opened["mcpServers"][0]["env"], json!([{"name": "K", "value": "v"}]));
    assert_eq!(opened["mcpServers"][1]["type"], "http");

    assert_eq!(agent.serve("session/set_mode", json!({}))["modeId"], "careful");
    let levels = json!([{"group": "g", "options": [{"value": "high"}]}]);
    let effort =
        json!({"configOptions": [{"id": "e", "category": "thought_level", "options": levels}]});
    assert_eq!(agent.serve("session/set_config_option", effort.clone())["value"], "big");
    assert_eq!(agent.serve("session/set_config_option", effort)["configId"], "e");
    let prompt = agent.read("session/prompt")["prompt"].take();
    assert_eq!((&prompt[0]["text"], &prompt[1]["mimeType"]), (&json!(PROMPT), &json!("image/png")));
    assert_eq!(prompt[2], Value::Null);
}

#[test]
fn what_an_agent_does_not_offer_is_unsupported_before_any_prompt() {
    for task in [
        task().with_image(image()),
        task().with_effort(Effort::Low),
        task().resuming("s"),
        task().with_mcp_server("b", McpServerSpec::http("http://localhost/")),
    ] {
        let mut agent = started(task);
        agent.greet("", json!({}));
        while let Some(request) = agent.next() {
            assert_eq!(request["method"], "session/new");
            agent.send(json!({"id": request["id"], "result": {"sessionId": "s"}}));
        }
        assert_eq!(agent.verdict(), "unsupported");
    }
}

#[test]
fn a_refused_step_is_named() {
    let mut agent = started(task());
    agent.serve("initialize", json!({"protocolVersion": 2}));
    assert_eq!(agent.verdict(), "unsupported");

    for (code, name) in [(-32000, "not_authenticated"), (-32603, "setup")] {
        let mut agent = started(task());
        agent.greet("", json!({}));
        agent.read("session/new");
        agent.refuse(json!({"code": code, "message": "No."}));
        assert_eq!(agent.verdict(), name);
    }

    let mut agent = Agent::start(&Acp::gemini(), &Attempt::new(task().with_access(Access::Full)));
    agent.greet("", json!({}));
    agent.serve("session/new", json!({"sessionId": "s"}));
    assert_eq!(agent.read("session/set_mode")["modeId"], "yolo");
    agent.refuse(json!({"code": -32603, "message": "Internal error"}));
    let failure = agent.outcome().unwrap().unwrap_err();
    assert!(failure.to_string().starts_with("unsupported") && failure.detail().contains("trust"));
}

#[test]
fn replayed_history_is_no_work_and_costs_nothing() {
    let cost =
        |amount| json!({"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}});
    let mut agent = started(task().resuming("s"));
    agent.greet("", json!({"loadSession": true}));
    agent.read("session/load");
    agent.say("An old reply.");
    agent.run("old");
    agent.update("usage_update", cost(2.0));
    assert_eq!(agent.events(), []);

    agent.answer(Value::Null);
    agent.read("session/prompt");
    assert_eq!(agent.events(), [Event::Conversation { id: "s".into() }, Event::TurnStarted]);
    agent.update("usage_update", cost(2.5));
    agent.end("end_turn");
    let spent = Event::Usage(Usage::default().with_cost_usd(0.5));
    assert_eq!(agent.events(), [spent, Event::Finished { reply: String::new() }]);
}

#[test]
fn a_conversation_that_cannot_be_resumed_is_not_named() {
    let mut agent = started(task());
    agent.greet("", json!({}));
    agent.serve("session/new", json!({"sessionId": "s"}));
    assert_eq!(agent.events(), [Event::TurnStarted]);
}

#[test]
fn a_literal_prompt_is_no_command_and_instructions_follow_it() {
    let task = task().with_prompt(" /init").with_literal_prompt().with_instructions("Be brief.");
    let mut agent = started(task);
    agent.greet("", json!({}));
    agent.serve("session/new", json!({"sessionId": "s"}));
    let prompt = agent.read_prompt();
    assert!(prompt.starts_with("Message:  /init") && prompt.contains("Be brief."), "{prompt}");
}

#[test]
fn an_old_preset_is_warned_of() {
    let mut agent = Agent::start(&Acp::opencode(), &Attempt::new(task()));
    let info = json!({"name": "OpenCode", "version": "1.0.0"});
    agent.serve("initialize", json!({"protocolVersion": 1, "agentInfo": info}));
    assert!(matches!(
        agent.events()[..],
        [Event::Warning { warning: Warning::UntestedVersion, .. }]
    ));
}
