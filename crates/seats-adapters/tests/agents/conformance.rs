//! Every adapter against the testkit's suite.

use seats_adapters::Command;
use seats_testkit::conformance::{self, REPLY, Scenario, Stage};
use seats_testkit::escape::EscapeArtist;

use crate::rig::{Cli, Options};

test_on!(all: an_agent_conforms);

async fn an_agent_conforms(cli: Cli) {
    let report = conformance::check(async |scenario| {
        let connect = |url: &str| {
            let mut home = cli.home(url)?;
            if scenario == Scenario::Ask {
                home = home.asking_for_approval()?;
            }
            let agent = cli.adapter(&home, &Options::default());
            Ok(Stage::new(agent).in_folder(home.work_dir()).keeping(home))
        };
        conformance::with_provider(scenario, connect).await
    });
    report.await.assert_passed();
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
        _ => Err(std::io::ErrorKind::Unsupported.into()),
    });
    report.await.assert_passed();
}
