//! Its options, streams and signals, with a plain command as the agent.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use seats_testkit::escape::EscapeArtist;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{Child, Command};

use crate::harness::*;

/// As Node does, it gives the server sockets that do not block.
struct Client {
    seats: Child,
    input: OwnedWriteHalf,
    output: Lines<BufReader<OwnedReadHalf>>,
    session: Value,
}

impl Client {
    async fn of(mut seats: Command) -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        [&ours, &theirs].iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        seats.stdin(OwnedFd::from(theirs.try_clone().unwrap())).stdout(OwnedFd::from(theirs));
        let (output, input) = tokio::net::UnixStream::from_std(ours).unwrap().into_split();
        let (seats, output) = (seats.spawn().unwrap(), BufReader::new(output).lines());
        let mut client = Self { seats, input, output, session: Value::Null };
        client.request("session/new", json!({"cwd": "/", "mcpServers": []})).await;
        client.session = client.response().await["result"]["sessionId"].take();
        client
    }

    async fn request(&mut self, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    }

    async fn prompt(&mut self, text: &str) {
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]});
        self.request("session/prompt", params).await;
    }

    async fn response(&mut self) -> Value {
        loop {
            let line = soon(self.output.next_line()).await.unwrap().unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message.get("method").is_none() {
                return message;
            }
        }
    }
}

#[tokio::test]
async fn each_turn_is_logged_recorded_and_transcribed_and_a_failure_is_on_stderr() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = seats("acp command --log-dir . --record record --transcript lines -- grep é");
    command.current_dir(&folder);
    let mut client = Client::of(command).await;
    let long = "é".repeat(200_000);
    client.prompt(&long).await;
    assert_eq!(client.response().await["result"]["_meta"]["seats"]["reply"], long + "\n");
    client.prompt("none").await;
    assert_eq!(client.response().await["error"]["data"]["seats"]["failure"]["kind"], "exited");

    drop(client.input);
    let ended = ended(client.seats).await;
    assert!(ended.code == 0 && ended.last_words().contains(": exited: "), "{ended:?}");
    let count =
        |file, words| fs::read_to_string(folder.path().join(file)).unwrap().matches(words).count();
    assert_eq!(count("command.jsonl", r#""outcome":"delivered""#), 1);
    assert_eq!([count("record", "\n"), count("lines", r#""type":"record""#)], [2, 2]);
}

#[tokio::test]
async fn a_signal_cancels_the_turn_and_leaves_no_process() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let mut command = seats("acp command --");
    command.arg(escape.program()).args(escape.args(false));
    let mut client = Client::of(command).await;
    client.prompt("go").await;
    escape.ready().await;
    signal(&client.seats, "TERM");
    assert_eq!(client.response().await["result"]["stopReason"], "cancelled");
    assert_eq!((ended(client.seats).await.code, escape.survivors()), (130, vec![]));
}

#[tokio::test]
async fn an_option_for_one_turn_is_refused() {
    for option in ["--fork", "--image a.png", "--resume c1", "--cwd /", "--json", "--raw"] {
        let ended = finish(seats(&format!("acp codex {option}"))).await;
        let name = option.split(' ').next().unwrap();
        assert!(
            ended.code == 2 && ended.stderr.contains(name) && ended.stdout.is_empty(),
            "{ended:?}"
        );
    }
}
