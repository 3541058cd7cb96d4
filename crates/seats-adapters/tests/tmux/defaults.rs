//! Both agents in a pane, in a home as their users have it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use seats_adapters::{Claude, Codex, Tmux};
use seats_core::{Event, FailureKind, Run, StallPolicy, Task, Warning};
use seats_testkit::{AgentHome, FakeProvider, ProviderError, ProviderRequest, Response};

use crate::rig::{Ended, Live, policy};

const PROMPT: &str = "Do the work.\nThen say so.";

#[derive(Clone, Copy)]
enum Agent {
    Codex,
    Claude,
}

async fn run(agent: Agent, policy: StallPolicy, script: fn(&ProviderRequest) -> Response) -> Ended {
    let provider = FakeProvider::start(script).await.unwrap();
    let home = match agent {
        Agent::Codex => AgentHome::codex(provider.url()),
        Agent::Claude => AgentHome::claude(provider.url()),
    };
    let home = home.and_then(AgentHome::with_defaults).unwrap();
    let tmux = match agent {
        Agent::Codex => Tmux::codex(Codex::new().bin(home.bin()).env_clear().envs(home.env())),
        Agent::Claude => Tmux::claude(Claude::new().bin(home.bin()).env_clear().envs(home.env())),
    };
    let task = Task::new(PROMPT).in_folder(home.work_dir());
    let ended = Live::of(Run::new(tmux, task).policy(policy)).end().await;
    let prompts = Vec::from_iter(provider.requests().iter().map(|r| r.prompt().trim().to_owned()));
    assert_eq!(prompts.first().map(String::as_str), Some(PROMPT), "{ended:#?}");
    ended
}

async fn runs_a_tool_and_replies(agent: Agent) {
    let script = |request: &ProviderRequest| match request.tool_results().last() {
        None => Response::new().shell("echo out$((1 + 1))").in_code_mode(),
        Some(output) if output.contains("out2") => Response::reply("It ran."),
        Some(output) => Response::reply(output),
    };
    let ended = run(agent, policy(), script).await;

    ended.assert_reply("It ran.");
    assert!(ended.events.iter().any(|event| matches!(event, Event::ToolStarted(_))), "{ended:#?}");
}

async fn fails_when_the_provider_does_after_a_tool(agent: Agent) {
    let script = |request: &ProviderRequest| match request.tool_results().is_empty() {
        true => Response::reply("Looking.").shell("true").in_code_mode(),
        false => Response::error(ProviderError::BadRequest),
    };
    run(agent, policy(), script).await.assert_failure(FailureKind::Rejected, "not valid");
}

async fn is_stuck_when_the_model_hangs(agent: Agent) {
    let ended = run(agent, policy().stall(Duration::from_secs(8)), |_| Response::hang()).await;
    ended.assert_failure(FailureKind::Stuck, "model");
}

/// Makes a test of each scenario for each agent, named like `defaults::a_scenario::codex`.
macro_rules! test_on_both {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn codex() {
                super::$scenario(super::Agent::Codex).await;
            }

            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn claude() {
                super::$scenario(super::Agent::Claude).await;
            }
        }
    )+};
}

test_on_both!(
    runs_a_tool_and_replies,
    fails_when_the_provider_does_after_a_tool,
    is_stuck_when_the_model_hangs,
);

/// A program that says that it is an old claude, and otherwise runs the shell line `rest`.
fn old_claude(home: &AgentHome, rest: &str) -> Tmux {
    let old = home.home_dir().join("old-claude");
    let answer = r#"[ "$1" = --version ] && exec echo 2.0.1"#;
    fs::write(&old, format!("#!/bin/sh\n{answer}\n{rest}\n")).unwrap();
    fs::set_permissions(&old, fs::Permissions::from_mode(0o755)).unwrap();
    Tmux::claude(Claude::new().bin(old).env_clear().envs(home.env()))
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_pane_warns_of_an_old_version() {
    let slow = Response::new().pause(Duration::from_secs(3)).text("Done.");
    let provider = FakeProvider::sequence([slow]).await.unwrap();
    let home = AgentHome::claude(provider.url()).unwrap();
    let tmux = old_claude(&home, &format!("exec '{}' \"$@\"", home.bin().display()));
    let ended = Live::start(tmux, Task::new(PROMPT).in_folder(home.work_dir())).end().await;
    ended.assert_reply("Done.");
    assert_eq!(ended.record.warnings, [Warning::UntestedVersion]);
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_pane_warns_of_an_old_version_that_never_starts() {
    let provider = FakeProvider::sequence([Response::hang()]).await.unwrap();
    let home = AgentHome::claude(provider.url()).unwrap();
    let task = Task::new(PROMPT).in_folder(home.work_dir());
    let live = Live::start(old_claude(&home, "exec sleep 600"), task);

    live.event(|event| matches!(event, Event::Warning { .. }).then_some(())).await;
    assert_eq!(live.cancel().await.record.warnings, [Warning::UntestedVersion]);
}
