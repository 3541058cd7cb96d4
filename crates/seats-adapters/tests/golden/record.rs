//! Records each scenario from the real CLIs. `scripts/record` runs this; no test does.

mod scenarios;

use std::time::Duration;
use std::{fs, io};

use scenarios::{Cli, GRANTED, NOT_GRANTED, REPLY, Scenario, task};
use seats_adapters::{Claude, Codex};
use seats_core::{Adapter, StallPolicy, supervise_run};
use seats_testkit::golden::Recorder;
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response};
use serde_json::Value;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    for cli in Cli::ALL {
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
    let provider = FakeProvider::sequence(responses(scenario)).await?;
    let mut home = match cli {
        Cli::Claude => AgentHome::claude(provider.url())?,
        Cli::CodexAppServer | Cli::CodexExec => AgentHome::codex(provider.url())?,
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
    })
}

async fn run<A: Adapter>(
    recorder: Recorder<A>,
    cli: Cli,
    scenario: Scenario,
    home: &AgentHome,
) -> String {
    let window = Duration::from_secs(if scenario == Scenario::HangMidStream { 4 } else { 60 });
    let policy = StallPolicy::default().stall(window);
    let record = supervise_run(&recorder, task().in_folder(home.work_dir()), &policy).await;
    scenario.assert_outcome(cli, &record);

    let transcript = recorder.transcript().to_string();
    transcript.split_inclusive('\n').filter(|entry| !is_about_this_machine(entry)).collect()
}

/// app-server announces the host's name, and echoes its own long instructions with the host's
/// date, zone and shell. The codec makes nothing of either.
fn is_about_this_machine(entry: &str) -> bool {
    let entry: Value = serde_json::from_str(entry).expect("a transcript is JSON");
    let line = &entry["stdout"];
    match line["method"].as_str() {
        Some("remoteControl/status/changed") => true,
        Some("rawResponseItem/completed") => {
            matches!(line["params"]["item"]["role"].as_str(), Some("developer" | "user"))
        }
        _ => false,
    }
}
