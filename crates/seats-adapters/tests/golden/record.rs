//! Records each scenario from the real CLIs, or from those that the arguments name by their folders.
//! `scripts/record` runs this; no test does.

mod scenarios;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, io};

use scenarios::{Cli, GRANTED, NOT_GRANTED, REPLY, Scenario, task};
use seats_adapters::{Acp, Claude, Codex, Program};
use seats_core::{Adapter, StallPolicy, supervise_run};
use seats_testkit::golden::Recorder;
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let chosen: Vec<_> = env::args().skip(1).collect();
    let is_chosen = |cli: &Cli| chosen.is_empty() || chosen.iter().any(|it| it == cli.folder());
    for cli in Cli::ALL.into_iter().filter(is_chosen) {
        for (scenario, path) in cli.scenarios() {
            println!("recording {cli:?} {scenario:?}");
            let transcript = record(cli, scenario).await?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, transcript)?;
        }
    }
    Ok(())
}

fn responses(scenario: Scenario) -> Vec<Response> {
    let (done, half) = (Response::reply(REPLY), Response::reply("Half a"));
    let asking = |command| Response::new().shell_needing_approval(command);
    match scenario {
        Scenario::Reply => vec![done],
        Scenario::Reasoning => vec![Response::new().reasoning("Let me think.").text(REPLY)],
        Scenario::ToolCall => vec![Response::new().shell("echo hello"), done],
        Scenario::Approval => vec![asking(GRANTED), asking(NOT_GRANTED), done],
        // Without the pause, claude may see the cut before the text.
        Scenario::CutStream => vec![half.pause(Duration::from_millis(300)).then_cut(), done],
        Scenario::HangMidStream => vec![half.then_hang()],
        Scenario::Unauthorized => vec![Response::error(ProviderError::Unauthorized)],
        Scenario::Refusal => vec![half.then_refuse()],
    }
}

async fn record(cli: Cli, scenario: Scenario) -> io::Result<String> {
    let (responses, sent) = (responses(scenario), AtomicUsize::new(0));
    let provider = FakeProvider::start(move |request| {
        // It asks for a title with a request that looks like any turn's.
        if cli == Cli::CodexBridge && !request.user_texts().contains(&task().prompt()) {
            return Response::reply(r#"{"title": "A title"}"#);
        }
        responses[sent.fetch_add(1, Ordering::Relaxed).min(responses.len() - 1)].clone()
    });
    let provider = provider.await?;
    let mut home = match cli {
        Cli::Claude | Cli::ClaudeBridge => AgentHome::claude(provider.url())?,
        Cli::CodexAppServer | Cli::CodexExec | Cli::CodexBridge => {
            AgentHome::codex(provider.url())?
        }
        Cli::Gemini => AgentHome::gemini(provider.url())?,
        Cli::Opencode => AgentHome::opencode(provider.url())?,
        Cli::Qwen => qwen_home(provider.url())?,
    };
    if scenario == Scenario::Approval {
        home = home.asking_for_approval()?;
    }
    let codex = |codex| Recorder::in_home(codex, Codex::codec, &home);
    Ok(match cli {
        Cli::Claude => {
            run(Recorder::in_home(Claude::new(), Claude::codec, &home), cli, scenario, &home).await
        }
        Cli::CodexAppServer => run(codex(Codex::new()), cli, scenario, &home).await,
        Cli::CodexExec => run(codex(Codex::exec()), cli, scenario, &home).await,
        _ => run(acp_recorder(cli, &home), cli, scenario, &home).await,
    })
}

/// opencode's home has the key and the folders that qwen needs too.
fn qwen_home(url: &str) -> io::Result<AgentHome> {
    let home = AgentHome::opencode(url)?;
    let settings = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "tools": {"approvalMode": "default"},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false},
        "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
        "ui": {"enableFollowupSuggestions": false},
    });
    fs::create_dir(home.home_dir().join(".qwen"))?;
    fs::write(home.home_dir().join(".qwen/settings.json"), settings.to_string())?;
    Ok(home.with_env("OPENAI_BASE_URL", format!("{url}/v1")).with_env("OPENAI_MODEL", "large"))
}

fn acp_recorder(cli: Cli, home: &AgentHome) -> Recorder<Acp> {
    let agent = cli.acp().expect("the rest speak ACP");
    let variable = |name| env::var(name).expect("run this through scripts/record");
    let words: &[&str] = match cli {
        Cli::Qwen => &["qwen", "--acp"],
        Cli::ClaudeBridge => &["claude-agent-acp"],
        Cli::CodexBridge => &["codex-acp"],
        _ => return Recorder::in_home(agent, Acp::codec, home),
    };
    let installed = variable("SEATS_TEST_ACP_AGENTS");
    let program = Program::new(format!("{installed}/node_modules/.bin/{}", words[0]));
    // Otherwise the codex bridge asks a model, and not its client.
    let program = program.env_clear().envs(home.env()).env("INITIAL_AGENT_MODE", "read-only");
    Recorder::new(agent, Acp::codec, program.args(&words[1..]))
        .scrub(home.work_dir().to_string_lossy(), "/srv/repo")
        .scrub(home.home_dir().to_string_lossy(), "/home/user")
        .scrub(installed, "/opt")
}

async fn run<A: Adapter>(
    recorder: Recorder<A>,
    cli: Cli,
    scenario: Scenario,
    home: &AgentHome,
) -> String {
    let window = Duration::from_secs(match scenario {
        // Some of these finish starting only once they have a prompt.
        Scenario::HangMidStream if cli.acp().is_some() => 15,
        Scenario::HangMidStream => 4,
        _ => 60,
    });
    let policy = StallPolicy::default().stall(window);
    let record = supervise_run(&recorder, task().in_folder(home.work_dir()), &policy).await;
    scenario.assert_outcome(cli, &record);

    let transcript = recorder.transcript().to_string();
    transcript.split_inclusive('\n').filter(|entry| !is_about_this_machine(entry)).collect()
}

/// app-server announces the host's name, and echoes its own long instructions with the host's
/// date, zone and shell. The codec makes nothing of either, nor of an ACP agent's long list of
/// commands and skills.
fn is_about_this_machine(entry: &str) -> bool {
    let entry: Value = serde_json::from_str(entry).expect("a transcript is JSON");
    let line = &entry["stdout"];
    match line["method"].as_str() {
        Some("remoteControl/status/changed") => true,
        Some("session/update") => {
            line["params"]["update"]["sessionUpdate"] == "available_commands_update"
        }
        Some("rawResponseItem/completed") => {
            matches!(line["params"]["item"]["role"].as_str(), Some("developer" | "user"))
        }
        _ => false,
    }
}
