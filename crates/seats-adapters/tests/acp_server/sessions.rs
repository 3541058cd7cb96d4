//! Closing, loading and resuming, and the store behind them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use seats_adapters::AcpServer;
use seats_core::{Effort, Event, Failure, FailureKind, Task, ToolCall, ToolKind};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::time::sleep;

use crate::rig::*;

fn storing(agent: &Scripted, folder: &Path) -> AcpServer {
    server(agent).store(Some(folder.to_owned()))
}

fn again(session: &str) -> Value {
    json!({"sessionId": session, "cwd": "/", "mcpServers": []})
}

/// A session of one turn, whose server has ended.
async fn stored_session(server: AcpServer) -> String {
    let mut client = Client::of(server).await;
    let session = client.open().await;
    client.say(&session, "One.").await;
    client.leave().await;
    session
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn another_server_loads_the_history_and_goes_on_with_the_conversation() {
    let store = tempdir().unwrap();
    let call = Event::ToolStarted(ToolCall::new("1", ToolKind::Command, "shell").with_input("ls"));
    let end = Event::ToolFinished { id: "1".into(), output: "file".into() };
    let agent = agent(begun().events([call, end]).reply("Done."));
    let server = storing(&agent, store.path()).task(Task::default().with_secret("sesame-1234"));
    let mut client = Client::of(server.clone()).await;
    let session = client.open().await;
    let effort = json!({"sessionId": session, "configId": "effort", "value": "low"});
    client.call("session/set_config_option", effort).await;
    client.say(&session, "Use sesame-1234.").await;
    client.leave().await;

    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let folder = store.path().join(&session);
    assert_eq!(mode(&folder), 0o700);
    assert!(fs::read_dir(&folder).unwrap().all(|file| mode(&file.unwrap().path()) == 0o600));
    let history = folder.join("history.jsonl");
    fs::write(&history, fs::read_to_string(&history).unwrap() + "{\"half").unwrap();

    let mut client = Client::of(server).await;
    let resumed = client.call("session/resume", again(&session)).await;
    assert_eq!(resumed["result"]["configOptions"][0]["currentValue"], "low");
    assert_eq!(client.updates, [Value::Null; 0]);
    client.say(&session, "Two.").await;
    let task = &agent.attempts()[1].task;
    assert_eq!((task.conversation_id(), task.effort()), (Some("c1"), Some(&Effort::Low)));

    client.updates.clear();
    assert!(client.call("session/load", again(&session)).await["result"].is_object());
    let kinds: Vec<_> = client.updates.iter().map(|update| &update["sessionUpdate"]).collect();
    assert_eq!(kinds, ["user_message_chunk", "tool_call", "agent_message_chunk"].repeat(2));
    assert_eq!(client.texts_of("user_message_chunk"), ["Use [redacted].", "Two."]);
    assert_eq!(
        json!([client.updates[1]["title"], client.updates[1]["status"]]),
        json!(["ls", "completed"])
    );
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_server_that_dies_in_the_first_turn_leaves_a_session_that_can_go_on() {
    let store = tempdir().unwrap();
    let nothing_saved = Script::new().start_fails(Failure::new(FailureKind::Setup, "no such id"));
    let agent = agent(begun().hang()).then(nothing_saved).then(begun().reply("Done."));
    let mut client = Client::of(storing(&agent, store.path())).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "One.")).await;
    sleep(SECOND).await;
    client.served.abort();
    sleep(SECOND).await;
    assert_eq!(agent.live_workers(), 0);

    let mut client = Client::of(storing(&agent, store.path())).await;
    client.call("session/resume", again(&session)).await;
    assert_eq!(client.say(&session, "Two.").await["result"]["stopReason"], "end_turn");
    let attempts = agent.attempts();
    let resumed: Vec<_> = attempts.iter().map(|attempt| attempt.task.conversation_id()).collect();
    assert_eq!(resumed, [None, Some("c1"), None]);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_conversation_that_holds_work_is_never_swapped_for_a_new_one() {
    let store = tempdir().unwrap();
    let lost = Script::new().start_fails(Failure::new(FailureKind::Setup, "no such id"));
    let agent = agent(begun().reply("Done.")).then(lost).then(begun().reply("Done."));
    let session = stored_session(storing(&agent, store.path())).await;
    let mut client = Client::of(storing(&agent, store.path())).await;
    client.call("session/resume", again(&session)).await;
    assert_refused(&client.say(&session, "Two.").await, -32603, "setup: no such id");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_conversation_that_was_handed_off_stays_with_the_fallback() {
    let store = tempdir().unwrap();
    let first = agent(begun().event(Event::Failed(Failure::new(FailureKind::Quota, "spent"))));
    let own = Script::new().event(Event::Conversation { id: "f1".into() });
    let fallback = agent(own.reply("Done.")).with_name("other");
    let server = storing(&first, store.path());
    let session = stored_session(server.clone().fallback(fallback.clone())).await;

    let mut without = Client::of(server.clone()).await;
    let refused = without.call("session/resume", again(&session)).await;
    assert_refused(&refused, -32603, "a conversation with other");
    let mut client = Client::of(server.fallback(fallback.clone())).await;
    client.call("session/resume", again(&session)).await;
    client.say(&session, "Two.").await;
    assert_eq!(first.attempts().len(), 1);
    assert_eq!(fallback.attempts()[1].task.conversation_id(), Some("f1"));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_session_is_open_in_one_place_until_it_is_closed() {
    let store = tempdir().unwrap();
    let agent = agent(begun().hang());
    let mut owner = Client::of(storing(&agent, store.path())).await;
    let mut other = Client::of(storing(&agent, store.path())).await;
    let session = owner.open().await;
    owner.begin("session/prompt", prompt(&session, "go")).await;
    assert_refused(&other.call("session/load", again(&session)).await, -32603, "open in another");

    let close = owner.begin("session/close", json!({"sessionId": session})).await;
    assert_eq!(owner.next().await["result"]["stopReason"], "cancelled");
    assert_eq!((&owner.next().await["id"], agent.live_workers()), (&json!(close), 0));
    assert_refused(&owner.say(&session, "go").await, -32002, "no session");
    assert!(other.call("session/load", again(&session)).await["result"].is_object());
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn what_cannot_be_loaded_says_why_and_is_left_alone() {
    let store = tempdir().unwrap();
    let agent = agent(begun().reply("Done."));
    let session = stored_session(storing(&agent, store.path())).await;
    let mut client = Client::of(storing(&agent, store.path())).await;
    for unknown in ["00000000-0000-7000-8000-000000000000", &format!("./{session}"), ""] {
        assert_refused(&client.call("session/load", again(unknown)).await, -32002, "no session");
    }
    let state = store.path().join(&session).join("state.json");
    for (text, words) in [(r#"{"v":2}"#, "version 2"), ("{", "damaged")] {
        fs::write(&state, text).unwrap();
        assert_refused(&client.call("session/load", again(&session)).await, -32603, words);
        assert_eq!(fs::read_to_string(&state).unwrap(), text);
    }

    let mut client = Client::of(server(&agent)).await;
    assert_eq!(client.offer["agentCapabilities"]["loadSession"], false);
    assert_refused(&client.call("session/load", again(&session)).await, -32601, "session/load");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn the_history_keeps_its_latest_two_mebibytes() {
    let store = tempdir().unwrap();
    let mut client = Client::of(storing(&agent(begun().reply("Done.")), store.path())).await;
    let session = client.open().await;
    for turn in 0..40 {
        client.say(&session, &format!("{}{turn}", "é".repeat(50_000))).await;
    }
    let files = fs::read_dir(store.path().join(&session)).unwrap();
    assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() < 2 << 20);
    client.call("session/load", again(&session)).await;
    let prompts = client.texts_of("user_message_chunk");
    assert!((10..=20).contains(&prompts.len()) && prompts.last().unwrap().ends_with("é39"));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_store_that_cannot_be_written_is_reported_and_stops_no_work() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (troubles, heard) = std::sync::mpsc::channel();
    let server = storing(&agent(begun().reply("Done.")), file.path())
        .on_trouble(move |trouble| troubles.send(trouble.to_owned()).unwrap());
    let mut client = Client::of(server).await;
    let session = client.open().await;
    assert_eq!(client.say(&session, "go").await["result"]["stopReason"], "end_turn");
    assert!(heard.try_recv().unwrap().starts_with("cannot store in "));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_session_that_was_stored_in_the_first_format_loads_and_goes_on() {
    let (store, session) = (tempdir().unwrap(), "01a2c9e1-3d3e-7304-b786-076d3d0a2550");
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/acp_server/stored-1");
    let folder = store.path().join(session);
    fs::create_dir(&folder).unwrap();
    for name in ["state.json", "history.jsonl", "lock"] {
        fs::copy(Path::new(fixture).join(name), folder.join(name)).unwrap();
    }
    let agent = agent(begun().reply("Done."));
    let mut client = Client::of(storing(&agent, store.path())).await;
    client.call("session/load", again(session)).await;
    assert_eq!(client.texts_of("user_message_chunk"), ["Use [redacted]."]);
    assert_eq!((client.updates.len(), client.texts_of("agent_message_chunk")), (3, vec!["Done."]));
    client.say(session, "Two.").await;
    let task = &agent.attempts()[0].task;
    assert_eq!((task.conversation_id(), task.effort()), (Some("c1"), Some(&Effort::Low)));
}
