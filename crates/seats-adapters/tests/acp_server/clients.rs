//! Clients that send too much, send nonsense, stop reading or leave.

use seats_core::turns::{TurnLog, TurnRunner};
use seats_core::{Approval, DeltaKind, Event, Request};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep, timeout};

use crate::rig::*;

fn big_delta() -> Event {
    Event::Delta { kind: DeltaKind::Text, text: "x".repeat(64 << 10) }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_bad_line_gets_an_error_and_the_connection_goes_on() {
    let mut client = Client::of(server(&agent(begun().reply("Done.")))).await;
    let session = client.open().await;
    let long =
        format!(r#"{{"id":9,"method":"session/prompt","params":"{}"}}"#, "x".repeat(32 << 20));
    let deep = "[".repeat(100_000);
    let lines: [(&[u8], _, _); 7] = [
        (b"{", Value::Null, -32700),
        (b"\xff\x00", Value::Null, -32700),
        (deep.as_bytes(), Value::Null, -32700),
        (b"[]", Value::Null, -32600),
        (br#"{"id":"a","method":"nope"}"#, json!("a"), -32601),
        (br#"{"id":8,"method":"session/prompt","params":7}"#, json!(8), -32602),
        (long.as_bytes(), json!(9), -32600),
    ];
    for (line, id, code) in lines {
        client.write(line).await;
        let response = client.next().await;
        assert_eq!((&response["id"], &response["error"]["code"]), (&id, &json!(code)));
    }
    client.notify("nope", json!({})).await;
    client.notify("session/cancel", json!({"sessionId": "nope"})).await;
    client.write(r#"{"id":77,"result":{}}"#).await;
    assert_eq!(client.say(&session, "go").await["result"]["stopReason"], "end_turn");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn an_answer_that_is_too_long_refuses_its_request() {
    let asks =
        Event::ApprovalRequested(Approval::new("1", Request::Other { description: "a".into() }));
    let mut client =
        Client::of(server(&agent(begun().event(asks).await_control().reply("Done.")))).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "go")).await;
    let id = client.next().await["id"].take();
    client.write(format!(r#"{{"id":{id},"result":"{}"}}"#, "x".repeat(32 << 20))).await;
    assert_refused(&client.next().await, -32600, "longer than 32 MiB");
    assert_eq!(client.next().await["result"]["_meta"]["seats"]["denied"], json!(["a"]));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn sessions_and_waiting_prompts_are_limited() {
    let mut client = Client::of(server(&agent(begun().hang()))).await;
    let session = client.open().await;
    for _ in 1..128 {
        client.open().await;
    }
    assert_refused(&client.call("session/new", json!({"cwd": "/"})).await, -32600, "128 sessions");
    for _ in 0..5 {
        client.begin("session/prompt", prompt(&session, "go")).await;
        sleep(SECOND).await;
    }
    assert_refused(&client.say(&session, "go").await, -32600, "4 requests wait");

    let close = client.begin("session/close", json!({"sessionId": session})).await;
    while client.next().await["id"] != close {}
    client.open().await;
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_client_that_pauses_loses_nothing() {
    let script = begun().events(vec![big_delta(); 128]).reply("Done.");
    let mut client = Client::of(server(&agent(script))).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "go")).await;
    sleep(20 * SECOND).await;
    assert_eq!(client.next().await["result"]["_meta"]["seats"]["warnings"], json!([]));
    assert_eq!(client.texts_of("agent_message_chunk").concat().matches('x').count(), 8 << 20);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn little_is_held_for_a_client_that_stops_reading_and_its_cancel_is_still_heard() {
    let agent = agent(begun().every(SECOND / 10, big_delta()));
    let mut client = Client::of(server(&agent)).await;
    let session = client.open().await;
    client.begin("session/prompt", prompt(&session, "go")).await;
    sleep(100 * SECOND).await;
    client.write("nonsense").await;
    client.notify("session/cancel", json!({"sessionId": session})).await;
    sleep(SECOND).await;
    assert_eq!(agent.live_workers(), 0);

    assert_refused(&client.next().await, -32700, "not JSON");
    let record = client.next().await["result"]["_meta"]["seats"].take();
    assert_eq!(record["warnings"], json!(["transcript_incomplete"]));
    assert!(client.texts_of("agent_message_chunk").concat().len() < 2 << 20);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn a_client_that_only_writes_is_held_back() {
    let mut client = Client::of(server(&agent(begun()))).await;
    let flood = "{\n".repeat(200_000);
    assert!(timeout(60 * SECOND, client.input.write_all(flood.as_bytes())).await.is_err());
    client.leave().await;
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the protocol's schema"]
async fn closing_either_stream_ends_the_turn_and_the_server_and_is_logged() {
    for closes_input in [true, false] {
        let logs = tempfile::tempdir().unwrap();
        let agent = agent(begun().every(SECOND / 10, big_delta()));
        let runner = TurnRunner::new(true).log(TurnLog::new(logs.path()));
        let mut client = Client::of(server(&agent).reporting(runner, "editor")).await;
        let session = client.open().await;
        client.begin("session/prompt", prompt(&session, "go")).await;
        sleep(10 * SECOND).await;
        assert_eq!(agent.live_workers(), 1);

        let began = Instant::now();
        if closes_input {
            drop(client.input)
        } else {
            drop(client.output)
        }
        client.served.await.unwrap().unwrap();
        assert!(began.elapsed() < 3 * SECOND && agent.live_workers() == 0);
        let log = std::fs::read_to_string(logs.path().join("editor.jsonl")).unwrap();
        assert!(log.contains(r#""outcome":"cancelled""#), "{log}");
    }
}
