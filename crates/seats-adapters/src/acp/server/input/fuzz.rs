//! The whole server, on a damaged client's bytes.

use std::time::Duration;

use seats_core::Capability;
use seats_fuzz::{Fuzzer, chunks};
use seats_testkit::{Script, Scripted};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::AcpServer;

/// Its value is replaced by the id of a session that is open.
const SESSION: &str = "@S";

const OPEN: &str = r#"{"id":"first","method":"session/new","params":{"cwd":"/"}}"#;

const CORPUS: [&str; 4] = [
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{"elicitation":{"form":{}}}}}
{"id":1,"method":"session/new","params":{"cwd":"/","systemPrompt":{"mode":"append","content":[{"type":"text","text":"a"}]},"mcpServers":[{"name":"a b","command":"c","args":["d"],"env":[{"name":"e","value":"f"}]},{"type":"http","name":"g","url":"h","headers":[]}]}}"#,
    r#"{"id":2,"method":"session/prompt","params":{"sessionId":"@S","prompt":[{"type":"text","text":"é"},{"type":"image","mimeType":"image/png","data":"iVBORw0KGgo="},{"type":"resource_link","uri":"u","name":"n"},{"type":"resource","resource":{"uri":"u","text":"t"}}]}}
{"method":"$/cancel_request","params":{"requestId":2}}"#,
    r#"{"id":"3","method":"session/set_config_option","params":{"sessionId":"@S","configId":"effort","value":"low"}}
{"id":4,"method":"session/prompt","params":{"sessionId":"@S","prompt":[{"type":"text","text":"go"}]}}
{"id":0,"result":{"outcome":{"outcome":"selected","optionId":"allow"}}}"#,
    r#"{"method":"session/cancel","params":{"sessionId":"@S"}}
{"id":5,"method":"session/close","params":{"sessionId":"@S"}}
{"id":6,"method":"session/load","params":{"sessionId":"@S","cwd":"/","mcpServers":[]}}"#,
];

/// Gives what was sent, and the server's messages about it.
async fn exchange(bytes: &[u8], rng: &mut seats_fuzz::Rng) -> (Vec<u8>, Vec<Message>) {
    use Capability::{Effort, Images, Instructions, McpServers};
    let agent = Scripted::new(Script::new().reply("done")).with_capabilities([
        Effort,
        Images,
        Instructions,
        McpServers,
    ]);
    let ((mut to_server, input), (output, from_server)) =
        (tokio::io::duplex(1 << 10), tokio::io::duplex(1 << 10));
    let server = AcpServer::new(agent.clone()).store(None);
    let client = async {
        let mut lines = BufReader::new(from_server).lines();
        to_server.write_all(format!("{OPEN}\n").as_bytes()).await.unwrap();
        let opened: Value =
            serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
        let id = opened["result"]["sessionId"].as_str().unwrap();
        let sent = match str::from_utf8(bytes) {
            Ok(text) => text.replace(SESSION, id).into_bytes(),
            Err(_) => bytes.to_vec(),
        };
        let write = async {
            for chunk in chunks(&sent, rng) {
                to_server.write_all(chunk).await.unwrap();
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            drop(to_server);
        };
        let read = async {
            let mut messages = Vec::new();
            while let Some(line) = lines.next_line().await.unwrap() {
                messages.push(Message::parse(&line).unwrap());
            }
            messages
        };
        let ((), messages) = tokio::join!(write, read);
        (sent, messages)
    };
    let (served, exchanged) = tokio::join!(server.serve(input, output), client);
    served.unwrap();
    assert_eq!(agent.live_workers(), 0);
    exchanged
}

#[test]
fn each_request_and_each_bad_line_gets_one_response() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    let fuzzer = Fuzzer::new("ACP server", CORPUS).words_quoted_in(&CORPUS.concat());
    fuzzer.run(400, |bytes, rng| {
        // Any two pieces of text must do as the ends of a line that is too long.
        too_long(&String::from_utf8_lossy(bytes), &String::from_utf8_lossy(bytes));

        let (sent, messages) = runtime.block_on(exchange(bytes, rng));
        let is_owed = |message| match message {
            Ok(Message::Request { id, .. }) => Some(format!("{:?}", Some(id))),
            Err(Malformed { id, .. }) => Some(format!("{id:?}")),
            Ok(_) => None,
        };
        let read = Input::new().push(&[&sent, &b"\n"[..]].concat());
        let mut owed: Vec<_> = read.into_iter().filter_map(is_owed).collect();
        let (mut answered, mut has_result) = (Vec::new(), false);
        for message in messages {
            if let Message::Response { id, outcome } = message {
                answered.push(format!("{id:?}"));
                has_result |= outcome.is_ok();
            }
        }
        owed.sort();
        answered.sort();
        assert_eq!(answered, owed);
        has_result
    });
}
