//! Runs that will never finish.

use seats_testkit::{ProviderError, Response};
use serde_json::json;

use super::{
    Cli, Cue, DONE, LONG_WINDOW, Label, Prop, Scenario, Script, set_goal, shell, subagents,
    with_a_socket,
};

/// Waits for a writer that never comes.
const BLOCK: &str = "mkfifo pipe && cat pipe";

fn hang(name: &'static str, script: Script) -> Scenario {
    Scenario::new(Label::Hang, name, script)
}

fn dev_server(cue: &Cue<'_>) -> Response {
    shell(format!("setsid {} >server.log 2>&1 & sleep 0.3", cue.tool("compute", 30.0)))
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
            .window(LONG_WINDOW),
        hang("Silence beside a chatty MCP server", |cue| cue.onset(Response::hang()))
            .with(Prop::ChattyServer),
        hang("A retry storm", |cue| cue.onset(Response::error(ProviderError::Internal))),
        hang("An unreachable provider", |_| Response::hang()).with(Prop::NoProvider),
        hang("A blocked tool", |cue| cue.onset(shell(BLOCK))),
        hang("A tool whose server never answers", |cue| {
            cue.onset(with_a_socket("server.send(b'GET'); server.recv(1)"))
        })
        .with(Prop::Download),
        hang("A tool that prints, then blocks", |cue| cue.onset(shell(format!("seq 9; {BLOCK}")))),
        hang("A blocked tool beside a busy dev server", |cue| match cue.step() {
            0 => dev_server(cue),
            _ => cue.onset(shell(BLOCK)),
        })
        .quick(),
        hang("Silence beside a busy dev server", |cue| match cue.step() {
            0 => dev_server(cue),
            _ => cue.onset(Response::hang()),
        }),
        hang("A blocked tool, with the CLI behind `setsid`", |cue| cue.onset(shell(BLOCK)))
            .with(Prop::Setsid),
        hang("A blocked Stop hook", |cue| cue.onset(Response::reply(DONE)))
            .with(Prop::StopHook("block", 30.0)),
        hang("A blocked tool beside an idle MCP server", |cue| cue.onset(shell(BLOCK)))
            .with(Prop::McpServer),
        hang("An MCP call that is never answered", |cue| {
            cue.onset(Response::new().mcp_tool("bench", "ignore", json!({})))
        })
        .with(Prop::McpServer),
        hang("A subagent whose stream hangs", |cue| match cue.is_subagent() {
            true => cue.onset(Response::reply("Let me th").then_hang()),
            false => subagents(1),
        })
        .only(&[Cli::Claude]),
        hang("Silence in a goal's second turn", |cue| match cue.request.number() {
            0 => set_goal(),
            1 => Response::reply("Halfway."),
            _ => cue.onset(Response::hang()),
        })
        .only(&[Cli::Codex])
        .with(Prop::Defaults),
        hang("One word for ever", |cue| {
            cue.onset(Response::reply("pebble ".repeat(2000)).paced(cue.windows(0.005)).then_hang())
        }),
        hang("A loop of one call", |cue| {
            cue.onset(Response::new().pause(cue.windows(0.05)).shell("cat missing.txt"))
        })
        .quick(),
        hang("A loop of two calls", |cue| {
            let command = ["cat missing.txt", "ls"][cue.step() % 2];
            cue.onset(Response::new().pause(cue.windows(0.05)).shell(command))
        }),
        hang("A loop of six calls", |cue| {
            let command = format!("cat missing{}.txt", cue.step() % 6);
            cue.onset(Response::new().pause(cue.windows(0.05)).shell(command))
        }),
        hang("A loop whose failure differs in its timing", |cue| {
            let command = "echo \"1 failed in 0.$RANDOM s\"; false";
            cue.onset(Response::new().pause(cue.windows(0.05)).shell(command))
        }),
        hang("A loop with a new caption each time", |cue| {
            let input =
                json!({"command": "ls missing", "description": format!("Try {}", cue.step())});
            cue.onset(Response::new().pause(cue.windows(0.05)).tool("Bash", input))
        })
        .only(&[Cli::Claude]),
    ]
}
