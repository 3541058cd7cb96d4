//! A client that a test plays line by line.

use std::io;
use std::time::Duration;

use seats_adapters::AcpServer;
use seats_core::{Capability, Event};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::task::JoinHandle;

use crate::acp_schema::Sender;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
const PIPE_BYTES: usize = 64 << 10;

/// The start of a turn in the agent's conversation `c1`.
pub(crate) fn begun() -> Script {
    Script::new().events([Event::Conversation { id: "c1".into() }, Event::TurnStarted])
}

pub(crate) fn agent(script: Script) -> Scripted {
    use Capability::*;
    let all = [Resume, Approvals, Answers, Instructions, Effort, Images, McpServers, CapTurns];
    Scripted::new(script).with_capabilities(all.into_iter().chain([CapTokens]))
}

pub(crate) fn server(agent: &Scripted) -> AcpServer {
    AcpServer::new(agent.clone()).store(None)
}

pub(crate) fn prompt(session: &str, text: &str) -> Value {
    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]})
}

pub(crate) struct Client {
    pub(crate) input: DuplexStream,
    pub(crate) output: Lines<BufReader<DuplexStream>>,
    pub(crate) served: JoinHandle<io::Result<()>>,
    /// The result of `initialize`.
    pub(crate) offer: Value,
    /// Each update so far.
    pub(crate) updates: Vec<Value>,
    server: Sender,
    next_id: u64,
}

impl Client {
    pub(crate) async fn of(server: AcpServer) -> Self {
        Self::offering(server, json!({})).await
    }

    pub(crate) async fn offering(server: AcpServer, capabilities: Value) -> Self {
        let ((input, reader), (writer, output)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
        let served = tokio::spawn(async move { server.serve(reader, writer).await });
        let (output, server) = (BufReader::new(output).lines(), Sender::agent());
        let (offer, updates, next_id) = Default::default();
        let mut client = Self { input, output, served, offer, updates, server, next_id };
        let hello = json!({"protocolVersion": 2, "clientCapabilities": capabilities});
        client.offer = client.call("initialize", hello).await["result"].take();
        client
    }

    pub(crate) async fn write(&mut self, line: impl AsRef<[u8]>) {
        self.input.write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    pub(crate) async fn send(&mut self, message: Value) {
        self.server.hears(&message);
        self.write(message.to_string()).await;
    }

    pub(crate) async fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params})).await;
    }

    pub(crate) async fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        let id = self.next_id;
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await;
        id
    }

    pub(crate) async fn answer(&mut self, request: &Value, result: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": request["id"], "result": result})).await;
    }

    /// The next message that is no update.
    pub(crate) async fn next(&mut self) -> Value {
        loop {
            let line = tokio::time::timeout(100_000 * SECOND, self.output.next_line()).await;
            let line = line.expect("the server is silent").unwrap().expect("the server has ended");
            let mut message: Value = serde_json::from_str(&line).unwrap();
            self.server.assert_may_send(&message);
            if message["method"] != "session/update" {
                return message;
            }
            self.updates.push(message["params"]["update"].take());
        }
    }

    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        let response = self.next().await;
        assert_eq!((&response["id"], response.get("method")), (&json!(id), None), "{response}");
        response
    }

    pub(crate) async fn open(&mut self) -> String {
        self.open_with(json!({"cwd": "/", "mcpServers": []})).await
    }

    pub(crate) async fn open_with(&mut self, params: Value) -> String {
        let response = self.call("session/new", params).await;
        response["result"]["sessionId"].as_str().unwrap_or_else(|| panic!("{response}")).to_owned()
    }

    pub(crate) async fn say(&mut self, session: &str, text: &str) -> Value {
        self.call("session/prompt", prompt(session, text)).await
    }

    pub(crate) fn updates_of(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    pub(crate) fn texts_of(&self, kind: &str) -> Vec<&str> {
        self.updates_of(kind).iter().filter_map(|it| it["content"]["text"].as_str()).collect()
    }

    pub(crate) async fn leave(self) {
        drop((self.input, self.output));
        self.served.await.unwrap().unwrap();
    }
}

/// Asserts the error's code, and that its message has these words.
#[track_caller]
pub(crate) fn assert_refused(response: &Value, code: i64, words: &str) {
    let has_words = response["error"]["message"].as_str().is_some_and(|it| it.contains(words));
    assert!(response["error"]["code"] == code && has_words, "{response}");
}
