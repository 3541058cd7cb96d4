//! seats' own adapter against `seats acp`, with a real CLI behind that.

use seats_adapters::Acp;
use seats_testkit::AgentHome;
use seats_testkit::conformance::{self, Scenario, Stage};

use crate::harness::SEATS;

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn the_generic_adapter_conforms_through_the_server() {
    let report = conformance::check(async |scenario| {
        let connect = |url: &str| {
            let mut home = AgentHome::claude(url)?.without_retries()?;
            if scenario == Scenario::Ask {
                home = home.asking_for_approval()?;
            }
            let server = Acp::new(SEATS).args(["acp", "claude", "--loop-repeats=0", "--bin"]);
            let server = server.arg(home.bin()).env_clear().envs(home.env());
            Ok(Stage::new(server).in_folder(home.work_dir()).keeping(home))
        };
        conformance::with_provider(scenario, connect).await
    });
    report.await.assert_passed();
}
