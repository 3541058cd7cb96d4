//! Every adapter against the testkit's suite.

use std::io;

use seats_adapters::Command;
use seats_core::{Event, RunEvent};
use seats_testkit::conformance::{self, MESSAGE, REPLY, Scenario, Stage};
use seats_testkit::escape::EscapeArtist;
use seats_testkit::{AgentHome, Response};

use crate::rig::{Cli, Options, PROMPT, Ran, Rig};

test_on!(all: an_agent_conforms, an_agent_with_its_defaults_conforms);
test_on!([gemini, opencode]: a_preset_conforms);

async fn an_agent_conforms(cli: Cli) {
    conforms(cli, Ok).await;
}

async fn an_agent_with_its_defaults_conforms(cli: Cli) {
    conforms(cli, AgentHome::with_defaults).await;
}

async fn a_preset_conforms(cli: Cli) {
    conforms(cli, AgentHome::with_defaults).await;
}

async fn conforms(cli: Cli, set_up: fn(AgentHome) -> io::Result<AgentHome>) {
    let report = conformance::check(async |scenario| {
        let connect = |url: &str| {
            let mut home = set_up(cli.home(url)?)?;
            if scenario == Scenario::Ask {
                home = home.asking_for_approval()?;
            }
            let agent = cli.adapter(&home, &Options::default());
            let stage = Stage::new(agent).in_folder(home.work_dir()).keeping(home);
            let has_questions = !matches!(cli, Cli::Gemini | Cli::Opencode);
            Ok(if has_questions { stage } else { stage.without_questions() })
        };
        conformance::with_provider(scenario, connect).await
    });
    report.await.assert_passed();
}

/// On a WebSocket, codex has the provider end the response, and continues from what was finished.
#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_nudge_cuts_into_a_response_on_a_websocket() {
    let responses = [Response::reply("Let me th").then_hang(), Response::reply(REPLY)];
    let rig = Rig::new(Cli::Codex, responses).await.with_home(AgentHome::with_defaults);
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let mut events = handle.events();
    let nudge = async {
        while !matches!(events.recv().await.unwrap(), RunEvent::Worker(Event::Delta { .. })) {}
        handle.nudge(MESSAGE).await.unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), nudge);

    ran.assert_reply(REPLY);
    let requests = rig.provider.requests();
    assert_eq!(requests.len(), 2, "{requests:#?}");
    assert_eq!(requests[1].user_texts(), [PROMPT, MESSAGE]);
    assert!(!ran.events.iter().any(|event| matches!(event, Event::Retry { .. })), "{ran:#?}");
}

#[tokio::test]
async fn a_command_conforms() {
    let report = conformance::check(async |scenario| match scenario {
        Scenario::Reply => Ok(Stage::new(Command::new("echo").arg(REPLY))),
        Scenario::Hang => Ok(Stage::new(Command::new("sleep").arg("600"))),
        Scenario::Fail => Ok(Stage::new(Command::new("false"))),
        Scenario::Work => {
            let work = EscapeArtist::DAEMON.set_up()?;
            let stage = Stage::new(Command::new(work.program()).args(work.args(false)));
            Ok(stage.working_while(move || !work.survivors().is_empty()))
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    });
    report.await.assert_passed();
}
