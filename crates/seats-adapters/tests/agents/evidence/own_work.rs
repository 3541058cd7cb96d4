//! Work that the CLI starts for itself counts, and nothing else covers for a hung model.

use std::time::Duration;

use seats_core::{FailureKind, Wait};
use seats_testkit::Response;
use serde_json::json;

use super::{BUSY, Mode, WINDOW, script};
use crate::rig::{Cli, DONE};
use crate::waits::{HANG, compute};

/// Offers no tool. It ignores other requests, since a late answer to one would fail the handshake.
const MCP_SERVER: &str = r#"exec node -e '
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const hello = { ...params, capabilities: {}, serverInfo: { name: "a", version: "1" } };
  const result = { initialize: hello, "tools/list": { tools: [] } }[method];
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
})'"#;

test_in!([codex_exec, codex_in_tmux, claude_in_tmux]: a_working_hook_is_awaited);
async fn a_working_hook_is_awaited(mode: Mode) {
    let hook = format!("{} && touch ended", compute(WINDOW * 3 / 2));
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let rig = rig.with_home(|home| home.with_hook("Stop", hook)).with_policy(|p| p.stall(WINDOW));
    mode.run(&rig).await.assert_reply(DONE);
    assert!(rig.path("ended").exists());
}

test_in!([codex_exec]: a_hung_hook_is_stopped);
async fn a_hung_hook_is_stopped(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await.with_policy(|p| p.stall(WINDOW));
    let rig = rig.with_home(|home| home.with_hook("Stop", format!("touch began; {HANG}")));
    mode.run(&rig).await.assert_failure(FailureKind::Stuck);
    assert!(rig.path("began").exists());
}

test_in!([codex]: start_up_waits_for_a_server_that_is_being_built);
async fn start_up_waits_for_a_server_that_is_being_built(mode: Mode) {
    let window = Duration::from_secs(8);
    let rig = mode.rig(|_| Response::reply(DONE)).await.with_policy(|p| p.startup(window));
    let server = script(&rig, "server", &format!("{}\n{MCP_SERVER}", compute(window + WINDOW / 2)));
    let needed = json!({"mcp_servers": {"slow": {"required": true, "startup_timeout_sec": 80}}});
    let rig = rig.with_home(|home| {
        home.with_mcp_server("slow", "sh", [server.to_str().unwrap()])?.with_config(needed)
    });
    let ran = mode.run(&rig).await;
    ran.assert_reply(DONE);
    assert!(ran.record.duration > window, "{ran:#?}");
}

test_in!([codex, claude, codex_in_tmux, claude_in_tmux]: other_work_does_not_cover_for_a_hung_model);
async fn other_work_does_not_cover_for_a_hung_model(mode: Mode) {
    let held = match mode.cli {
        Cli::Claude => ("Bash", json!({"command": BUSY, "run_in_background": true})),
        _ => ("exec_command", json!({"cmd": BUSY, "yield_time_ms": 250})),
    };
    let servers = Response::new().tool(held.0, held.1).shell(format!("setsid -f {BUSY} >log 2>&1"));
    let rig = mode.rig(move |request| match request.tool_results().is_empty() {
        true => servers.clone(),
        false => Response::hang(),
    });
    let rig = rig.await.with_policy(|policy| policy.model_stall(WINDOW));
    let chatty = script(&rig, "server", &format!("{BUSY} >&2 &\n{MCP_SERVER}"));
    let status =
        json!({"type": "command", "command": format!("timeout 0.7 {BUSY}"), "refreshInterval": 1});
    let rig = rig.with_home(|home| {
        let home = home.with_mcp_server("chatty", "sh", [chatty.to_str().unwrap()])?;
        match mode.cli {
            Cli::Claude => home.with_config(json!({"statusLine": status})),
            _ => Ok(home),
        }
    });
    let ran = mode.run(&rig).await;
    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(ran.record.waiting_for, Some(Wait::Model), "{ran:#?}");
    assert!(rig.path("log").exists());
}

test_in!([codex, claude]: an_asynchronous_hook_does_not_cover_for_a_hung_model);
async fn an_asynchronous_hook_does_not_cover_for_a_hung_model(mode: Mode) {
    let hook = json!({"type": "command", "command": format!("touch began; {BUSY}"), "async": true});
    let rig = mode.rig(|_| Response::hang()).await.with_policy(|p| p.model_stall(WINDOW));
    let rig = rig.with_home(|home| home.with_hook_handler("UserPromptSubmit", hook));
    let ran = mode.run(&rig).await;
    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(ran.record.waiting_for, Some(Wait::Model), "{ran:#?}");
    assert!(rig.path("began").exists());
}
