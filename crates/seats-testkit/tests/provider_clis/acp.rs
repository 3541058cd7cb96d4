//! The real `gemini` and `opencode`, over raw lines of the Agent Client Protocol. They are slow to
//! start, so each test takes several turns.

use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use seats_testkit::{AgentHome, Credential, FakeProvider, ProviderError, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::timeout;

use crate::harness::{PROMPT, TIME_LIMIT, last_results};

const PNG: &[u8] = include_bytes!("../../src/conformance/pixel.png");
const MCP_SERVER: &str = include_str!("../../src/conformance/mcp_server.sh");

#[derive(Clone, Copy, PartialEq)]
enum Cli {
    Gemini,
    Opencode,
}

impl Cli {
    fn home(self, provider: &FakeProvider) -> io::Result<AgentHome> {
        match self {
            Self::Gemini => AgentHome::gemini(provider.url()),
            Self::Opencode => AgentHome::opencode(provider.url()),
        }
    }

    /// The calls that read `note.txt`, and then turn its `old` into `new`.
    fn edit(self) -> [Response; 2] {
        let calls = match self {
            Self::Gemini => [
                ("read_file", json!({"file_path": "note.txt"})),
                (
                    "replace",
                    json!({
                        "file_path": "note.txt",
                        "instruction": "Renew it",
                        "old_string": "old",
                        "new_string": "new",
                    }),
                ),
            ],
            Self::Opencode => [
                ("read", json!({"filePath": "note.txt"})),
                ("edit", json!({"filePath": "note.txt", "oldString": "old", "newString": "new"})),
            ],
        };
        calls.map(|(name, input)| Response::new().tool(name, input))
    }
}

/// A client that allows whatever it is asked.
struct Client {
    agent: Child,
    lines: Lines<BufReader<ChildStdout>>,
    session: Value,
    updates: Vec<Value>,
    /// The kind of each call that needed permission.
    asked: Vec<Value>,
}

impl Client {
    async fn start(cli: Cli, home: &AgentHome) -> Self {
        let mut command = Command::new(home.bin());
        command.arg(if cli == Cli::Gemini { "--acp" } else { "acp" });
        command.env_clear().envs(home.env()).current_dir(home.work_dir());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut agent = command.spawn().expect("the CLI should start");
        let lines = BufReader::new(agent.stdout.take().unwrap()).lines();
        let mut client =
            Self { agent, lines, session: Value::Null, updates: Vec::new(), asked: Vec::new() };
        client.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})).await;
        let new = json!({"cwd": home.work_dir(), "mcpServers": []});
        let mut answer = client.call("session/new", new).await;
        assert!(answer["error"].is_null(), "{answer}");
        client.session = answer["result"].take();
        client
    }

    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let input = self.agent.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    async fn call(&mut self, method: &str, mut params: Value) -> Value {
        if let Some(id) = self.session.get("sessionId") {
            params["sessionId"] = id.clone();
        }
        self.send(json!({"id": method, "method": method, "params": params})).await;
        loop {
            let line = timeout(TIME_LIMIT, self.lines.next_line()).await.expect(method);
            let line = line.unwrap().expect("the CLI should stay");
            let message: Value = serde_json::from_str(&line).unwrap();
            let (id, params) = (&message["id"], &message["params"]);
            match message["method"].as_str() {
                None => return message,
                Some("session/update") => self.updates.push(params["update"].clone()),
                Some("session/request_permission") => {
                    self.asked.push(params["toolCall"]["kind"].clone());
                    let mut options = params["options"].as_array().unwrap().iter();
                    let once = options.find(|option| option["kind"] == "allow_once").unwrap();
                    let outcome = json!({"outcome": "selected", "optionId": once["optionId"]});
                    self.send(json!({"id": id, "result": {"outcome": outcome}})).await;
                }
                Some(_) => {
                    let error = json!({"code": -32601, "message": "Method not found"});
                    self.send(json!({"id": id, "error": error})).await;
                }
            }
        }
    }

    async fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({"prompt": [{"type": "text", "text": text}]})).await
    }

    fn said(&self, kind: &str) -> String {
        let chunks = self.updates.iter().filter(|update| update["sessionUpdate"] == kind);
        chunks.filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }
}

/// Kills the whole group: `gemini` is two processes, and with an MCP server it outlives its input.
impl Drop for Client {
    fn drop(&mut self) {
        if let Some(leader) = self.agent.id() {
            let kill = format!("kill -s KILL -- -{leader}");
            let _ = std::process::Command::new("sh").args(["-c", &kill]).status();
        }
    }
}

async fn works_and_fails_without_asking(cli: Cli) {
    let tick = Duration::from_millis(5);
    let calls = Response::new()
        .reasoning("Pondering.")
        .pings(tick, 2)
        .shell(r#"echo "$(printf %s-%s it ran)" > ran.txt; cat ran.txt"#)
        .write_file("note.txt", "old\n")
        .mcp_tool("guide", "bird", json!({}))
        .paced_arguments(tick);
    let [read, edit] = cli.edit();
    let failure = Response::error(ProviderError::Internal);
    let script = [calls, read, edit, Response::reply("All is done.").paced(tick), failure];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let server = ["-c", MCP_SERVER, "sh", "bird", "A heron."];
    let home = cli.home(&provider).and_then(AgentHome::without_retries).unwrap();
    let mut home = home.with_mcp_server("guide", "sh", server).unwrap();
    if cli == Cli::Gemini {
        home = home.with_hook("BeforeAgent", "touch hooked").unwrap();
    }
    let mut client = Client::start(cli, &home).await;
    if cli == Cli::Opencode {
        let effort = json!({"configId": "effort", "value": "high"});
        client.call("session/set_config_option", effort).await;
    }

    let image = json!({"type": "image", "mimeType": "image/png", "data": STANDARD.encode(PNG)});
    let prompt = json!({"prompt": [{"type": "text", "text": PROMPT}, image]});
    let answer = client.call("session/prompt", prompt).await;
    assert_eq!(answer["result"]["stopReason"], "end_turn", "{answer}");
    assert_eq!(client.said("agent_message_chunk"), "All is done.");
    assert!(client.said("agent_thought_chunk").contains("Pondering."));
    assert_eq!(fs::read_to_string(home.work_dir().join("note.txt")).unwrap(), "new\n");
    assert_eq!(client.asked, [""; 0]);
    let (results, first) = (last_results(&provider), provider.requests().remove(0));
    assert_eq!(results.len(), 5, "{results:#?}");
    assert!(results[0].contains("it-ran") && results[2].contains("A heron."), "{results:#?}");
    assert_eq!((first.user_texts(), first.image_types()), (vec![PROMPT], vec!["image/png"]));
    assert!(first.system_text().starts_with("You are"), "{}", first.system_text());
    if cli == Cli::Opencode {
        assert_eq!((first.model(), first.effort()), ("large", Some("high")));
        let priced = |update: &Value| update["cost"]["amount"].as_f64() > Some(0.0);
        assert!(client.updates.iter().any(priced), "{:#?}", client.updates);
    } else {
        assert!(home.work_dir().join("hooked").exists());
    }

    let answer = client.prompt("Again.").await;
    let message = answer["error"]["message"].as_str().unwrap_or_default();
    let (words, tries) = match cli {
        Cli::Gemini => ("An internal error has occurred", 1),
        Cli::Opencode => ("The server had an error", 6),
    };
    assert!(message.contains(words), "{answer}");
    let requests = provider.requests();
    assert_eq!(requests.len(), 4 + tries, "{requests:#?}");
    assert_eq!(requests[4].user_texts(), [PROMPT, "Again."]);
    assert_eq!(requests[4].tool_results(), [""; 0]);
}

async fn asks_with_its_defaults_and_a_stored_key(cli: Cli) {
    let provider = FakeProvider::sequence([
        Response::new().shell_needing_approval("printf %s-%s it ran"),
        Response::new().write_file("note.txt", "text"),
        Response::reply("Done."),
    ]);
    let provider = provider.await.unwrap();
    let home = cli.home(&provider).and_then(AgentHome::with_defaults).unwrap();
    let home = home.asking_for_approval().unwrap().with_credential(Credential::StoredKey).unwrap();
    let mut client = Client::start(cli, &home).await;

    let answer = client.prompt(PROMPT).await;
    assert_eq!(client.said("agent_message_chunk"), "Done.", "{answer}");
    assert_eq!(client.asked, ["execute", "edit"]);
    assert!(last_results(&provider)[0].contains("it-ran"));
    assert_eq!(fs::read_to_string(home.work_dir().join("note.txt")).unwrap(), "text");
    let requests = provider.requests();
    assert_eq!(requests.len(), 3, "the title or the routing reached the script: {requests:#?}");
    let key = requests[0].header("x-goog-api-key").or(requests[0].header("authorization"));
    assert!(key.is_some_and(|key| key.ends_with(AgentHome::API_KEY)), "{key:?}");
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn gemini_works_and_fails_without_asking() {
    works_and_fails_without_asking(Cli::Gemini).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn opencode_works_and_fails_without_asking() {
    works_and_fails_without_asking(Cli::Opencode).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn gemini_asks_with_its_defaults_and_a_stored_key() {
    asks_with_its_defaults_and_a_stored_key(Cli::Gemini).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn opencode_asks_with_its_defaults_and_a_stored_key() {
    asks_with_its_defaults_and_a_stored_key(Cli::Opencode).await;
}
