//! The whole path: the binary, a real CLI and a fake provider.

use std::{fs, io};

use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response};
use serde_json::json;

use crate::account::Rig;
use crate::events::{last_record, whole_transcript};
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

/// One turn has every file and prints its transcript. A fork of it prints its value, and the last
/// turn gives a value that does not fit.
async fn takes_its_options(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    const TOKEN: &str = "correct-horse-battery";
    let (value, wrong) = (json!({"verdict": "for one reader"}), json!({"verdict": 7}));
    let answer = value.clone();
    let provider = FakeProvider::start(move |request| match request.mentions("Be wrong.") {
        false if request.tool_results().is_empty() => {
            Response::new().shell("until cat token; do sleep 0.1; done; exit 3")
        }
        false => Response::new().output(answer.clone()),
        true => Response::reply(wrong.to_string()),
    });
    let provider = provider.await.unwrap();
    let (rig, home) = (Rig::new(), home(provider.url().to_owned()).unwrap());
    let properties = json!({"verdict": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["verdict"]});
    let script =
        format!("echo $DOCS_TOKEN >{:?}; sh {MCP_SERVER:?} look", home.work_dir().join("token"));
    let env = json!({"DOCS_TOKEN": "${WORD}-${UNSET:-horse}-battery"});
    let docs = json!({"command": "sh", "args": ["-c", script], "env": env});
    let servers = json!({"mcpServers": {"docs": docs, "off": {"disabled": true}}});
    for (name, json) in [("schema", schema), ("mcp", servers)] {
        fs::write(rig.path(name), format!("\u{feff}{json:#}").replace('\n', "\r\n")).unwrap();
    }
    let turn = |prompt: &str, options: &str| {
        let mut seats = seats(&format!("run {agent} --schema schema --record record {options}"));
        seats.args([prompt, "--instructions", "- Speak like a judge.", "--bin"]).arg(home.bin());
        seats.arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env()).env("WORD", "correct");
        finish(rig.at(seats))
    };

    let first = turn("Judge.", "--events --transcript all --mcp mcp --effort low").await;
    let (lines, record) = (whole_transcript(&first.stdout), last_record(&first.stdout));
    assert_eq!((first.code, &record["output"]), (0, &value), "{first:?}");
    assert!(record["model"].is_string() && rig.read("all") == first.stdout);
    let failed = lines.iter().find(|line| line["exit_code"] == 3).expect(&first.stdout);
    assert!(failed["output"].as_str().unwrap().contains("[redacted]"), "{failed}");
    assert_eq!(fs::read_to_string(home.work_dir().join("token")).unwrap().trim(), TOKEN);
    assert!(provider.requests()[0].body().to_string().contains("- Speak like a judge."));

    let id = record["conversation_id"].as_str().unwrap();
    let forked = turn("Again.", &format!("--resume {id} --fork")).await;
    assert_eq!((forked.code, &forked.stdout), (0, &format!("{value}\n")), "{forked:?}");
    assert_eq!(rig.read("record").matches(id).count(), 1);
    let misfit = turn("Be wrong.", "").await;
    assert_eq!((misfit.code, &*misfit.stdout), (30, ""), "{misfit:?}");

    let stored = rig.read("record") + &rig.read(format!("seats/turns/{agent}.jsonl"));
    assert!(!stored.contains("for one reader") && !(stored + &first.stdout).contains(TOKEN));
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_takes_its_options() {
    takes_its_options("codex", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_takes_its_options() {
    takes_its_options("claude", AgentHome::claude).await;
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
