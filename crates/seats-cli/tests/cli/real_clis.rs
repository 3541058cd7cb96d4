//! The whole path: the binary, a real CLI and a fake provider.

use std::io;

use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response};

use crate::account::Rig;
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

/// One turn shows the key and replies. The next fails, and a broken channel shows the key.
async fn keeps_the_reply_and_the_key_out_of_its_files(
    agent: &str,
    home: fn(String) -> io::Result<AgentHome>,
) {
    const REPLY: &str = "A reply for one reader.";
    let tool = Response::new().shell("env");
    let script = [tool, Response::reply(REPLY), Response::error(ProviderError::BadRequest)];
    let provider = FakeProvider::sequence(script).await.unwrap();
    let home = home(provider.url().to_owned()).unwrap();
    let rig = Rig::new();
    let turn = || {
        let mut seats = seats(&format!("run {agent} hi --preflight --record record --job-summary"));
        seats.args(["--credential", "OPENAI_API_KEY", "--credential", "ANTHROPIC_API_KEY"]);
        seats.args(["--on-failure", "echo bad $OPENAI_API_KEY$ANTHROPIC_API_KEY >&2; false"]);
        seats.args(["--on-failure", r#"{ cat; echo "$SEATS_NOTICE"; } >notice"#]);
        seats.arg("--bin").arg(home.bin()).arg("--cwd").arg(home.work_dir());
        seats.env_clear().envs(home.env());
        finish(rig.at(seats))
    };

    let (first, second) = (turn().await, turn().await);
    assert_eq!((first.code, first.stdout.trim()), (0, REPLY), "{first:?}");
    assert!(rig.read("notice").contains("bad [redacted]"), "{second:?}");
    assert_eq!(rig.outcomes(agent), ["delivered", "failed"]);
    let files = rig.files();
    assert_eq!(files.len(), 4, "{files:?}");
    for text in files.iter().map(|file| rig.read(file)).chain([first.stderr, second.stderr]) {
        assert!(!text.contains(REPLY) && !text.contains(AgentHome::API_KEY), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn no_file_holds_the_reply_or_key_of_codex() {
    keeps_the_reply_and_the_key_out_of_its_files("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn no_file_holds_the_reply_or_key_of_claude() {
    keeps_the_reply_and_the_key_out_of_its_files("claude", AgentHome::claude).await;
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
