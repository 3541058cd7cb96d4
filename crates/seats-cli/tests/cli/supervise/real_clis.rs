//! A session with a real CLI and a fake provider.

use std::io;

use seats_testkit::{AgentHome, FakeProvider, Response};

use super::rig::Rig;
use crate::diagnosis::{STOPS_TOOLS, hangs_until_told};
use crate::harness::*;

async fn holds_a_session(agent: &str, home: fn(String) -> io::Result<AgentHome>) {
    let handback = "```supervisor-actions\n{\"action\": \"note\", \"text\": \"agreed\"}\n```";
    let script = ["Ready.", "The gate failed.", handback].map(Response::reply);
    let provider = FakeProvider::sequence(script).await.unwrap();
    let home = home(provider.url().to_owned()).unwrap();
    let rig = Rig::new();
    let mut seats = rig.bare(&format!("{agent} --session --apply --bin"));
    seats.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
    for (name, _) in home.env() {
        seats.arg("--env").arg(name);
    }

    let ended = feed(seats, "Why did it stop?\n/end\n").await;
    assert!(ended.code == 0 && ended.stdout.contains("agent| The gate failed.\n"), "{ended:?}");
    assert_eq!(rig.notes(), ["agreed"]);
    let was_told = provider.requests().iter().any(|it| it.body().to_string().contains("Whisper."));
    assert_eq!(was_told, agent.contains("Whisper."));
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex() {
    holds_a_session("codex --instructions Whisper.", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_over_exec() {
    holds_a_session("codex --exec", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_in_tmux() {
    holds_a_session("codex --tmux", AgentHome::codex).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude_in_tmux() {
    holds_a_session("claude --tmux", AgentHome::claude).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn claude() {
    holds_a_session("claude --instructions Whisper.", AgentHome::claude).await;
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn codex_has_a_tool_stopped() {
    let provider = FakeProvider::start(hangs_until_told).await.unwrap();
    let (rig, home) = (Rig::new(), AgentHome::codex(provider.url()).unwrap());
    let mut seats = rig.bare(&format!("codex --request look {STOPS_TOOLS} --bin"));
    seats.arg(home.bin()).arg("--cwd").arg(home.work_dir()).env_clear().envs(home.env());
    for (name, _) in home.env() {
        seats.arg("--env").arg(name);
    }
    let ended = finish(seats).await;
    assert!(ended.stderr.contains("seats: stopped `") && ended.code == 0, "{ended:?}");
}
