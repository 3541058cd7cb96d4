//! The MCP server, as a client on this machine finds it.

use std::time::Duration;

use seats_adapters::McpServer;
use seats_core::pairing::{Pair, Post};
use seats_core::{Journal, Task};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const PATIENCE: Duration = Duration::from_secs(90);

/// The post of a pair whose worker has finished.
async fn post() -> Post {
    let (sender, posts) = std::sync::mpsc::channel();
    let pair = Pair::new(Task::new("work"), Journal::in_memory().unwrap())
        .worker("fixer", Scripted::new(Script::new().reply("Done.")))
        .observer("critic", move |post| {
            sender.send(post).unwrap();
            async { Ok(()) }
        });
    pair.supervise().await.unwrap();
    posts.recv().unwrap()
}

fn address(server: &McpServer) -> &str {
    server.url().trim_start_matches("http://").trim_end_matches("/mcp")
}

fn headers(host: &str, secret: &str) -> String {
    format!("Host: {host}\r\nAuthorization: Bearer {secret}\r\n")
}

/// The whole response to one tool call.
async fn send(server: &McpServer, headers: &str, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = format!(
        "POST /mcp HTTP/1.1\r\n{headers}Accept: application/json, text/event-stream\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.to_string().len()
    );
    let mut stream = TcpStream::connect(address(server)).await.unwrap();
    let mut response = Vec::new();
    // A refusal leaves the request unread, so the connection may be reset after the answer.
    stream.write_all(request.as_bytes()).await.ok();
    tokio::time::timeout(PATIENCE, stream.read_to_end(&mut response)).await.unwrap().ok();
    String::from_utf8(response).unwrap()
}

/// Whether the call was an error, and what the model would read.
async fn call(server: &McpServer, tool: &str, arguments: Value) -> (bool, Value) {
    let response = send(server, &headers(address(server), server.secret()), tool, arguments).await;
    let data = response.lines().find_map(|line| line.strip_prefix("data: ")).expect(&response);
    let result = &serde_json::from_str::<Value>(data).unwrap()["result"];
    let text = result["content"][0]["text"].as_str().expect(data);
    (result["isError"] == true, serde_json::from_str(text).unwrap())
}

#[tokio::test]
async fn only_its_own_observer_is_served() {
    let post = post().await;
    let server = McpServer::start(post.clone()).await.unwrap();
    let neighbour = McpServer::start(post).await.unwrap();
    let (host, secret) = (address(&server), server.secret());
    for (headers, status) in [
        (headers(host, secret), "200"),
        (format!("Host: {host}\r\n"), "401"),
        (headers(host, ""), "401"),
        (headers(host, &secret[..32]), "401"),
        (headers(host, neighbour.secret()), "401"),
        (headers("elsewhere.invalid", secret), "403"),
        (headers(host, secret) + "Origin: http://elsewhere.invalid\r\n", "403"),
    ] {
        let response = send(&server, &headers, "watch", json!({})).await;
        assert_eq!(response.split(' ').nth(1), Some(status), "{headers}{response}");
        assert_eq!(response.contains("Done."), status == "200", "{response}");
    }
    assert!(!format!("{server:?}").contains(secret));
}

#[tokio::test]
async fn a_refusal_is_a_tool_error_with_its_name() {
    let server = McpServer::start(post().await).await.unwrap();
    let steer = |text: String| json!({"kind": "interrupt", "reason": "late", "guidance": text, "command_id": "1"});
    for (tool, arguments, name) in [
        ("steer", steer("𝄞".repeat(8000)), "turn_over"),
        ("steer", steer(String::new()), "bad_text"),
        ("steer", json!({}), "bad_arguments"),
        ("watch", json!({"subject": "nobody"}), "unknown_subject"),
        ("watch", json!({"observer": "another"}), "bad_arguments"),
        ("approve", json!({}), "unknown_tool"),
    ] {
        let (is_error, answer) = call(&server, tool, arguments).await;
        assert_eq!((is_error, answer["error"].as_str()), (true, Some(name)), "{answer}");
    }
    let arguments = json!({"subject": "fixer", "after": 0, "until": "end", "timeout": "30s"});
    let (is_error, snapshot) = call(&server, "watch", arguments).await;
    assert_eq!((is_error, &snapshot["messages"]), (false, &json!(["Done."])));
}

#[tokio::test]
async fn a_large_request_is_refused() {
    let server = McpServer::start(post().await).await.unwrap();
    let headers = headers(address(&server), server.secret());
    let response =
        send(&server, &headers, "watch", json!({"subject": "x".repeat(128 << 10)})).await;
    assert!(response.starts_with("HTTP/1.1 413"), "{response}");
}
