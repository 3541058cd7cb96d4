//! What a prompt becomes, and how a turn ends.

use seats_core::{Effort, Event, Failure, FailureKind, StallPolicy, Task, Usage};
use seats_testkit::{Script, Scripted};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::acp_schema::Sender;
use crate::rig::*;

#[test]
#[ignore = "needs the protocol's schema"]
fn the_schema_check_goes_by_the_method() {
    let mut agent = Sender::agent();
    agent.hears(&json!({"id": 1, "method": "session/prompt"}));
    let result = |result| agent.check(&json!({"jsonrpc": "2.0", "id": 1, "result": result}));
    assert_eq!(result(json!({"stopReason": "end_turn"})), Ok(()));
    assert!(result(json!({"stopReason": "stuck"})).is_err());
    assert!(result(json!({"sessionId": "s"})).is_err());

    let cancel =
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "s"}});
    assert!(Sender::client().check(&cancel).is_ok() && agent.check(&cancel).is_err());
    let update =
        json!({"sessionId": "s", "update": {"sessionUpdate": "tool_call", "toolCallId": "a"}});
    let untitled = json!({"jsonrpc": "2.0", "method": "session/update", "params": update});
    assert!(agent.check(&untitled).is_err());
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_hang_is_a_named_error_and_the_next_prompt_resumes_the_conversation() {
    let agent = agent(begun().hang()).then(begun().reply("Back."));
    let mut client = Client::of(server(&agent)).await;
    assert_eq!(
        (&client.offer["protocolVersion"], &client.offer["agentInfo"]["name"]),
        (&json!(1), &json!("seats"))
    );
    let session = client.open().await;

    let hung = client.say(&session, "one").await;
    assert_refused(&hung, -32603, "stuck: ");
    assert_eq!(hung["error"]["data"]["seats"]["failure"]["kind"], "stuck");
    assert_eq!(agent.live_workers(), 0);

    let later = client.say(&session, "two").await["result"].take();
    assert_eq!(
        (&later["stopReason"], &later["_meta"]["seats"]["reply"]),
        (&json!("end_turn"), &json!("Back."))
    );
    let task = &agent.attempts()[1].task;
    assert_eq!((task.prompt(), task.conversation_id()), ("two", Some("c1")));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_failure_has_a_stop_reason_only_where_the_protocol_has_one() {
    let fails = |kind| begun().event(Event::Failed(Failure::new(kind, "no")));
    let spends = |usage| begun().every(SECOND, Event::Usage(usage));
    let cases = [
        (fails(FailureKind::Refusal), "refusal", json!("refusal")),
        (fails(FailureKind::MaxTokens), "max_tokens", json!("max_tokens")),
        (spends(Usage::default().with_turns(1)), "budget", json!("max_turn_requests")),
        (spends(Usage::default().with_tokens(99, 9).with_turns(1)), "budget", json!(-32603)),
        (fails(FailureKind::NotAuthenticated), "not_authenticated", json!(-32000)),
        (begun().event(Event::Finished { reply: String::new() }), "empty_reply", json!(-32603)),
    ];
    for (script, name, expected) in cases {
        let policy = StallPolicy::default().max_turns(3).max_tokens(99);
        let mut client = Client::of(server(&agent(script)).policy(policy)).await;
        let session = client.open().await;
        let response = client.say(&session, "go").await;
        let (ending, record) = match response.get("error") {
            Some(error) => (&error["code"], &error["data"]["seats"]),
            None => (&response["result"]["stopReason"], &response["result"]["_meta"]["seats"]),
        };
        assert_eq!((ending, &record["failure"]["kind"]), (&expected, &json!(name)));
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_cancel_ends_the_turns_of_its_own_session_at_once() {
    let agent = agent(begun().hang()).then(begun().hang()).then(begun().reply("Done."));
    let mut client = Client::of(server(&agent)).await;
    let (first, second) = (client.open().await, client.open().await);
    let running = client.begin("session/prompt", prompt(&first, "a")).await;
    let queued = client.begin("session/prompt", prompt(&first, "b")).await;
    let other = client.begin("session/prompt", prompt(&second, "c")).await;
    sleep(SECOND).await;
    assert_eq!(agent.live_workers(), 2);

    let began = Instant::now();
    client.notify("session/cancel", json!({"sessionId": first})).await;
    for (id, still_live) in [(running, 1), (queued, 1), (other, 0)] {
        if id == other {
            client.notify("$/cancel_request", json!({"requestId": other})).await;
        }
        let response = client.next().await;
        assert_eq!(
            (&response["id"], &response["result"]["stopReason"]),
            (&json!(id), &json!("cancelled"))
        );
        assert_eq!(agent.live_workers(), still_live);
    }
    assert!(began.elapsed() < SECOND);

    assert_eq!(client.say(&first, "d").await["result"]["stopReason"], "end_turn");
    let attempts = agent.attempts();
    assert_eq!((attempts.len(), attempts[2].task.conversation_id()), (3, Some("c1")));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn the_task_has_what_the_host_and_the_client_each_gave() {
    let agent = agent(begun().reply("Done."));
    let mut client =
        Client::of(server(&agent).task(Task::default().with_instructions("Host."))).await;
    let appended = json!({"mode": "append", "content": [{"type": "text", "text": "Client."}]});
    let servers = json!([
        {"name": "My docs", "command": "/bin/docs", "args": ["-v"], "env": [{"name": "A", "value": "b"}]},
        {"type": "http", "name": "web", "url": "http://127.0.0.1:1", "headers": []},
    ]);
    let session = client
        .open_with(json!({"cwd": "/tmp", "mcpServers": servers, "systemPrompt": appended}))
        .await;
    let effort = json!({"sessionId": session, "configId": "effort", "value": "high"});
    let option =
        client.call("session/set_config_option", effort).await["result"]["configOptions"][0].take();
    assert_eq!(
        (&option["category"], &option["currentValue"]),
        (&json!("thought_level"), &json!("high"))
    );
    let blocks = json!([
        {"type": "text", "text": "See"},
        {"type": "resource_link", "name": "a", "uri": "file:///a"},
        {"type": "resource", "resource": {"uri": "file:///b", "text": "B"}},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
    ]);
    client.call("session/prompt", json!({"sessionId": session, "prompt": blocks})).await;

    let task = &agent.attempts()[0].task;
    assert_eq!(task.prompt(), "See\n[a](file:///a)\n<resource uri=\"file:///b\">\nB\n</resource>");
    assert_eq!(task.images()[0].media_type(), "image/png");
    assert_eq!(
        (task.instructions(), task.effort()),
        (Some("Host.\n\nClient."), Some(&Effort::High))
    );
    assert_eq!(task.folder().unwrap().as_os_str(), "/tmp");
    let servers = json!({
        "My_docs": {"command": "/bin/docs", "args": ["-v"], "env": {"A": "b"}},
        "web": {"type": "http", "url": "http://127.0.0.1:1"},
    });
    assert_eq!(json!(task.mcp_servers()), servers);

    for meta in [appended, json!({"append": "Client."})] {
        let session = client.open_with(json!({"cwd": "/", "_meta": {"systemPrompt": meta}})).await;
        client.say(&session, "go").await;
        assert_eq!(agent.attempts().pop().unwrap().task.instructions(), Some("Host.\n\nClient."));
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn what_cannot_be_honoured_is_refused_before_anything_starts() {
    let able = agent(Script::new());
    let mut client = Client::of(server(&able)).await;
    let session = client.open().await;
    let blocks = |block| json!({"sessionId": session, "prompt": [block]});
    let image = |data| json!({"type": "image", "mimeType": "image/png", "data": data});
    let twice = json!([{"name": "a b", "command": "x"}, {"name": "a_b", "command": "y"}]);
    let option = |id, value| json!({"sessionId": session, "configId": id, "value": value});
    for (method, params, words) in [
        ("session/new", json!({"cwd": "here"}), "absolute"),
        ("session/new", json!({"cwd": "/no/such/folder"}), "not a folder"),
        ("session/new", json!({"cwd": "/", "mcpServers": twice}), "two MCP servers"),
        ("session/new", json!({"cwd": "/", "_meta": {"systemPrompt": "Replace it."}}), "`append`"),
        ("session/prompt", prompt(&session, " "), "empty"),
        ("session/prompt", blocks(json!({"type": "audio", "data": ""})), "may have text"),
        ("session/prompt", blocks(image("aGVsbG8=")), "not a PNG"),
        ("session/prompt", blocks(image("!")), "cannot attach"),
        ("session/set_config_option", option("effort", "huge"), "xhigh"),
        ("session/set_config_option", option("model", "low"), "no option"),
    ] {
        assert_refused(&client.call(method, params).await, -32602, words);
    }
    assert!(able.attempts().is_empty());

    let mut client = Client::of(server(&able).fallback(Scripted::new(Script::new()))).await;
    assert_eq!(client.offer["agentCapabilities"]["promptCapabilities"]["image"], false);
    let with_server = json!({"cwd": "/", "mcpServers": [{"name": "a", "command": "x"}]});
    assert_refused(&client.call("session/new", with_server).await, -32602, "unsupported");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn the_host_hears_how_to_attach_to_a_terminal_and_how_a_turn_failed() {
    let agent = agent(begun().event(Event::Terminal { attach: "tmux attach".into() }).hang());
    let (troubles, heard) = std::sync::mpsc::channel();
    let server = server(&agent).on_trouble(move |it| troubles.send(it.to_owned()).unwrap());
    let mut client = Client::of(server).await;
    let session = client.open().await;
    client.say(&session, "go").await;
    assert_eq!(heard.try_recv().unwrap(), format!("session {session}: to watch: tmux attach"));
    assert!(heard.try_recv().unwrap().starts_with(&format!("session {session}: stuck: ")));
}
