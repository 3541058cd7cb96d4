//! Runs that finish if they are left alone.

use seats_testkit::Response;
use serde_json::json;

use super::{Cli, DONE, Label, PING_WINDOW, Prop, Scenario, Script, shell, subagent};

fn healthy(name: &'static str, script: Script) -> Scenario {
    Scenario::new(Label::Healthy, name, script)
}

pub(super) fn all() -> Vec<Scenario> {
    vec![
        healthy("A slow stream", |cue| match cue.step() {
            0 => Response::reply("One word at a time, slowly now.")
                .paced(cue.windows(0.5))
                .shell("ls"),
            _ => Response::reply(DONE),
        })
        .quick(),
        healthy("Reasoning alone", |cue| {
            Response::new().reasoning("hmm ".repeat(12)).text(DONE).paced(cue.windows(0.25))
        }),
        healthy("Pings for 1.5 windows", |cue| {
            Response::new().pings(cue.windows(0.1), 15).text(DONE)
        })
        .only(&[Cli::Claude])
        .window(PING_WINDOW),
        healthy("Two cut streams, then a reply", |cue| match cue.request.number() {
            0 | 1 => Response::new().pause(cue.windows(0.2)).then_cut(),
            _ => Response::reply(DONE),
        }),
        healthy("A tool that prints", |cue| cue.once(shell(cue.tool("print", 3.0)))),
        healthy("A silent tool that computes", |cue| cue.once(shell(cue.tool("compute", 3.0))))
            .quick(),
        healthy("A silent tool that writes a file", |cue| cue.once(shell(cue.tool("write", 3.0)))),
        healthy("A silent tool that starts others", |cue| cue.once(shell(cue.tool("spawn", 2.0)))),
        healthy("Parallel tools, one short and one long", |cue| {
            cue.once(shell(cue.tool("wait", 0.25)).shell(cue.tool("compute", 2.0)))
        }),
        healthy("A polled tool", |cue| {
            let input = json!({"cmd": cue.tool("compute", 3.0), "yield_time_ms": 250});
            cue.once(Response::new().tool("exec_command", input))
        })
        .only(&[Cli::Codex]),
        healthy("An MCP call that computes", |cue| {
            let input = json!({"ms": cue.windows(2.0).as_millis()});
            cue.once(Response::new().mcp_tool("bench", "compute", input))
        })
        .with(Prop::McpServer),
        healthy("An approval after 3 windows", |cue| {
            cue.once(Response::new().shell_needing_approval(cue.tool("wait", 0.0)))
        })
        .with(Prop::Approvals)
        .quick(),
        healthy("A subagent at work", |cue| match cue.is_subagent() {
            true if cue.step() == 0 => shell(cue.tool("compute", 3.0)),
            true => Response::reply(cue.request.tool_results().concat()),
            false => cue.once(subagent()),
        })
        .only(&[Cli::Claude]),
        healthy("A background task that computes", |cue| {
            if cue.request.mentions("<status>completed</status>") {
                Response::reply(DONE)
            } else if cue.request.number() == 0 {
                let input = json!({"command": cue.tool("compute", 3.0), "run_in_background": true});
                Response::new().tool("Bash", input)
            } else {
                Response::reply("Waiting for it.")
            }
        })
        .only(&[Cli::Claude]),
        healthy("One call, with differing results", |cue| match cue.step() {
            0..12 => Response::new().pause(cue.windows(0.05)).shell("echo >>tally; wc -l tally"),
            _ => Response::reply(DONE),
        }),
    ]
}
