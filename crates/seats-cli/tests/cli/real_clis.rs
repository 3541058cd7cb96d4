//! The whole path: the binary, a real CLI and a fake provider.

use std::io;

use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, FakeProvider, Response};

use crate::harness::*;

/// One turn's tool leaves a daemon; the next turn resumes the conversation, and hangs.
async fn replies_then_hangs(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let tool = Response::new().shell(format!("sh {:?} exit", escape.args(true)[0]));
    let script = [tool, Response::reply("Done."), Response::hang()];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let home = home(provider.url().to_owned()).unwrap();
    let turn = |options: &str| {
        let mut seats = seats(&format!("run {agent} - --json {options} --bin"));
        seats.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
        feed(seats, "Do the work.")
    };

    let first = turn("").await;
    let record = first.record();
    assert_eq!((first.code, &record["reply"]), (0, &"Done.".into()), "{first:?}");
    assert!(record["usage"]["input_tokens"].as_u64() > Some(0), "{record}");
    escape.ready().await;
    assert_eq!(escape.survivors(), [0; 0]);

    let id = record["conversation_id"].as_str().unwrap();
    let second = turn(&format!("--resume {id} --stall 2s")).await;
    assert!(second.code == 10 && second.last_words().starts_with("seats: stuck: "), "{second:?}");
    assert_eq!(second.record()["survivors"], 0);
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex() {
    replies_then_hangs("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude() {
    replies_then_hangs("claude", AgentHome::claude).await;
}
