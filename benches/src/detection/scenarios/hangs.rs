//! Runs that will never finish.

use seats_testkit::{ProviderError, Response};
use serde_json::json;

use super::{Cli, Label, PING_WINDOW, Prop, Scenario, Script, shell, subagent};

/// Waits for a writer that never comes.
const BLOCK: &str = "mkfifo pipe && cat pipe";

fn hang(name: &'static str, script: Script) -> Scenario {
    Scenario::new(Label::Hang, name, script)
}

pub(super) fn all() -> Vec<Scenario> {
    vec![
        hang("No response headers", |cue| cue.onset(Response::hang())),
        hang("Silence in mid-stream", |cue| cue.onset(Response::reply("Let me th").then_hang()))
            .quick(),
        hang("Silence after a tool's result", |cue| match cue.step() {
            0 => shell("ls"),
            _ => cue.onset(Response::hang()),
        }),
        hang("Pings alone", |cue| cue.onset(Response::new().then_ping_forever(cue.windows(0.1))))
            .window(PING_WINDOW),
        hang("A retry storm", |cue| cue.onset(Response::error(ProviderError::Internal))),
        hang("An unreachable provider", |_| Response::hang()).with(Prop::NoProvider),
        hang("A blocked tool", |cue| cue.onset(shell(BLOCK))),
        hang("A tool that prints, then blocks", |cue| cue.onset(shell(format!("seq 9; {BLOCK}")))),
        hang("A blocked tool beside a busy dev server", |cue| match cue.step() {
            0 => {
                shell(format!("setsid {} >server.log 2>&1 & sleep 0.3", cue.tool("compute", 30.0)))
            }
            _ => cue.onset(shell(BLOCK)),
        })
        .quick(),
        hang("A blocked tool beside an idle MCP server", |cue| cue.onset(shell(BLOCK)))
            .with(Prop::McpServer),
        hang("An MCP call that is never answered", |cue| {
            cue.onset(Response::new().mcp_tool("bench", "ignore", json!({})))
        })
        .with(Prop::McpServer),
        hang("A subagent whose stream hangs", |cue| match cue.is_subagent() {
            true => cue.onset(Response::reply("Let me th").then_hang()),
            false => subagent(),
        })
        .only(&[Cli::Claude]),
        hang("A loop of one call", |cue| {
            cue.onset(Response::new().pause(cue.windows(0.05)).shell("cat missing.txt"))
        })
        .quick(),
        hang("A loop of two calls", |cue| {
            let command = ["cat missing.txt", "ls"][cue.step() % 2];
            cue.onset(Response::new().pause(cue.windows(0.05)).shell(command))
        }),
    ]
}
