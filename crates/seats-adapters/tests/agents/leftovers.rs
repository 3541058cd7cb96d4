//! What the CLIs would leave running after a turn that went well.

use std::path::Path;

use seats_testkit::Response;
use seats_testkit::escape::EscapeArtist;

use crate::mcp;
use crate::rig::{Cli, DONE, Rig, command_of, until};

test_on!(all: a_tools_daemon_is_gone, an_mcp_server_that_ignores_signals_is_gone);

async fn a_tools_daemon_is_gone(cli: Cli) {
    let daemon = EscapeArtist::DAEMON.set_up().unwrap();
    let command = format!(
        "{} > /dev/null 2>&1; until [ -e seen ]; do sleep 0.1; done",
        command_of(&daemon, true)
    );
    let rig = Rig::calling(cli, Response::new().shell(command)).await;
    let see_it_run = async {
        daemon.ready().await;
        until("the daemon runs", || !daemon.survivors().is_empty()).await;
        std::fs::write(rig.path("seen"), "").unwrap();
    };
    let (ran, ()) = tokio::join!(rig.run(), see_it_run);

    ran.assert_reply(DONE);
    assert_eq!(daemon.survivors(), [0; 0]);
}

async fn an_mcp_server_that_ignores_signals_is_gone(cli: Cli) {
    let rig = Rig::calling(cli, mcp::call()).await.with_home(mcp::install);
    let ran = rig.run().await;

    ran.assert_reply(DONE);
    assert!(rig.last_request().mentions(mcp::GREETING), "{ran:#?}");
    assert!(!Path::new("/proc").join(mcp::pid(&rig.home)).exists());
}
