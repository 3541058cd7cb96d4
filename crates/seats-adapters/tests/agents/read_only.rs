//! Read-only agents, in a home whose own configuration allows everything.

use std::fs;

use seats_adapters::{Claude, Codex};
use seats_core::{Adapter, Task};
use seats_testkit::{AgentHome, Response};
use serde_json::json;

use crate::mcp;
use crate::rig::{Cli, DONE, Rig};

test_on!(all: a_write_is_refused, a_file_can_be_read);
test_on!([claude]: only_an_added_mcp_server_is_used, the_folders_hooks_do_not_run);
test_on!([codex, codex_exec]: the_users_mcp_server_is_not_started, connectors_are_out_of_reach);

async fn a_write_is_refused(cli: Cli) {
    let writes = Response::new().shell("touch touched").write_file("written", "text\n");
    let mut rig = Rig::calling(cli, writes).await;
    for is_read_only in [true, false] {
        rig.options.is_read_only = is_read_only;
        rig.run().await.assert_reply(DONE);
        assert_eq!(["touched", "written"].map(|file| rig.path(file).exists()), [!is_read_only; 2]);
    }
}

async fn a_file_can_be_read(cli: Cli) {
    let read = match cli {
        Cli::Claude => Response::new().tool("Read", json!({"file_path": "notes"})),
        _ => Response::new().shell("cat notes"),
    };
    let mut rig = Rig::calling(cli, read).await;
    rig.options.is_read_only = true;
    fs::write(rig.path("notes"), "the gate is red").unwrap();
    rig.run().await.assert_reply(DONE);
    assert!(rig.last_request().mentions("the gate is red"));
}

async fn only_an_added_mcp_server_is_used(cli: Cli) {
    let mut rig = Rig::calling(cli, mcp::call()).await.with_home(mcp::install);
    rig.options.is_read_only = true;
    rig.run().await.assert_reply(DONE);
    assert!(!rig.last_request().mentions(mcp::GREETING));

    fs::copy(rig.home.home_dir().join(".claude/.claude.json"), rig.path("servers.json")).unwrap();
    rig.options.args = vec!["--mcp-config=servers.json"];
    rig.run().await.assert_reply(DONE);
    assert!(rig.last_request().mentions(mcp::GREETING));
}

async fn the_users_mcp_server_is_not_started(cli: Cli) {
    let mut rig = Rig::new(cli, [Response::reply(DONE)]).await.with_home(mcp::install);
    for is_read_only in [true, false] {
        rig.options.is_read_only = is_read_only;
        rig.run().await.assert_reply(DONE);
        assert_eq!(rig.home.home_dir().join("mcp.pid").exists(), !is_read_only);
    }
}

async fn connectors_are_out_of_reach(cli: Cli) {
    let call = Response::new().tool("list_mcp_resources", json!({"server": "codex_apps"}));
    let mut rig = Rig::calling(cli, call).await.with_home(AgentHome::with_defaults);
    for is_read_only in [true, false] {
        rig.options.is_read_only = is_read_only;
        rig.run().await.assert_reply(DONE);
        // That answer comes only from the account's server.
        let results = rig.last_request().tool_results().concat();
        assert_eq!(results.contains("Method not found"), !is_read_only, "{results}");
    }
}

async fn the_folders_hooks_do_not_run(cli: Cli) {
    let mut rig = Rig::new(cli, [Response::reply(DONE)]).await;
    let hook = json!({"type": "command", "command": "touch hooked"});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    fs::create_dir_all(rig.path(".claude")).unwrap();
    fs::write(rig.path(".claude/settings.json"), settings.to_string()).unwrap();
    for is_read_only in [true, false] {
        rig.options.is_read_only = is_read_only;
        rig.run().await.assert_reply(DONE);
        assert_eq!(rig.path("hooked").exists(), !is_read_only);
    }
}

#[test]
fn only_listed_variables_are_inherited() {
    let codex = Codex::new().read_only().inherit_env("PATH").inherit_env("NOT=A NAME");
    let claude = Claude::new().inherit_env("PATH").inherit_env("SEATS_UNSET").read_only();
    for agent in [&codex as &dyn Adapter, &claude] {
        let path = std::env::var_os("PATH").unwrap();
        assert_eq!(agent.environment(&Task::default()), [("PATH".into(), path)]);
    }
}
