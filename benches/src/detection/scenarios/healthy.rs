//! Runs that finish if they are left alone.

use std::time::SystemTime;

use seats_testkit::{ProviderError, Response};
use serde_json::json;

use super::{
    Cli, Cue, DONE, LONG_WINDOW, Label, Prop, SUBTASK, Scenario, Script, set_goal, shell,
    subagents, with_a_socket, words,
};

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
        .window(LONG_WINDOW),
        healthy("A call whose arguments take 3 windows", |cue| match cue.step() {
            0 => shell(format!("echo {}", words(60))).paced_arguments(cue.windows(0.05)),
            _ => Response::reply(DONE),
        }),
        healthy("Two cut streams, then a reply", |cue| match cue.request.number() {
            0 | 1 => Response::new().pause(cue.windows(0.2)).then_cut(),
            _ => Response::reply(DONE),
        }),
        healthy("A tool that prints", |cue| cue.once(shell(cue.tool("print", 3.0)))),
        healthy("A silent tool that computes", |cue| cue.once(shell(cue.tool("compute", 3.0))))
            .quick(),
        healthy("A silent tool that writes a file", |cue| cue.once(shell(cue.tool("write", 3.0)))),
        healthy("A silent tool that starts others", |cue| cue.once(shell(cue.tool("spawn", 2.0)))),
        healthy("A Python download into memory", download).with(Prop::Download),
        healthy("A tool that is starved of CPU", starved).only(&[Cli::Codex]).with(Prop::Hogs),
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
            false => cue.once(subagents(1)),
        })
        .only(&[Cli::Claude]),
        healthy("A subagent's message of 3 windows", |cue| match (cue.is_subagent(), cue.step()) {
            (true, _) => Response::reply(words(60)).paced(cue.windows(0.05)),
            (false, 0) => subagents(1),
            (false, _) => Response::reply(DONE),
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
        healthy("Eight equal calls in one response", |cue| match cue.step() {
            0 => (0..8).fold(Response::new(), |calls, _| calls.shell("echo >>tally")),
            _ => Response::reply(DONE),
        }),
        healthy("Eight subagents that begin alike", |cue| match (cue.is_subagent(), cue.step()) {
            (true, 0) => Response::new().tool("Read", json!({"file_path": "tool.js"})),
            (false, 0) => subagents(8),
            _ => Response::reply(DONE),
        })
        .only(&[Cli::Claude]),
        healthy("One command in twelve folders", |cue| match cue.step() {
            0 => shell("mkdir $(seq 12)"),
            folder @ 1..=12 => {
                let input = json!({"cmd": "touch done", "workdir": folder.to_string()});
                Response::new().tool("exec_command", input)
            }
            _ => Response::reply(DONE),
        })
        .only(&[Cli::Codex]),
        healthy("A Stop hook that computes", |_| Response::reply(DONE))
            .with(Prop::StopHook("compute", 3.0)),
        healthy("A silent tool, with the CLI behind `setsid`", |cue| {
            cue.once(shell(cue.tool("compute", 3.0)))
        })
        .with(Prop::Setsid),
        healthy("A workflow at work", workflow).only(&[Cli::Claude]).with(Prop::Workflows),
        healthy("A goal that takes two turns", |cue| match cue.request.number() {
            0 => set_goal(),
            1 => Response::reply("Halfway."),
            2 => Response::new().code("await tools.goals__update_goal({status: 'complete'})"),
            _ => Response::reply(DONE),
        })
        .only(&[Cli::Codex])
        .with(Prop::Defaults),
        healthy("A timer of 2 windows", |cue| match cue.step() {
            0 => {
                let input = json!({"duration_ms": cue.windows(2.0).as_millis()});
                Response::new().tool("clock.sleep", input)
            }
            _ => Response::reply(DONE),
        })
        .only(&[Cli::Codex])
        .with(Prop::Defaults),
        healthy("A refused WebSocket", |_| Response::reply(DONE))
            .only(&[Cli::Codex])
            .with(Prop::NoWebSockets)
            .window(LONG_WINDOW),
        healthy("Two 429s on paid overage", overage).only(&[Cli::Claude]).with(Prop::Defaults),
    ]
}

fn download(cue: &Cue<'_>) -> Response {
    let seconds = cue.windows(3.0).as_secs();
    cue.once(with_a_socket(&format!(
        "server.send(b'GET /mcp HTTP/1.0\\r\\n\\r\\n'); end = time.time() + {seconds}\n\
         while time.time() < end: assert server.recv(4096)\n\
         print('job', 'finished')"
    )))
}

/// It puts its session and itself last in line for the busy core, and then computes.
fn starved(cue: &Cue<'_>) -> Response {
    let seconds = cue.windows(3.0).as_secs();
    cue.once(shell(format!(
        "setsid --wait sh -c 'echo 19 >/proc/self/autogroup; exec \"$@\"' - \
         taskset -c 0 chrt --idle 0 perl -e '1 while time < $^T + {seconds}' && echo job finished"
    )))
}

/// Its agent takes short steps for three windows, which no process shows.
fn workflow(cue: &Cue<'_>) -> Response {
    const FINISHED: &str = "The part is finished.";
    match (cue.request.offers_tool("Workflow"), cue.step()) {
        (false, step @ 0..12) => {
            let input = json!({"file_path": format!("missing{step}.txt")});
            Response::new().pause(cue.windows(0.25)).tool("Read", input)
        }
        (false, _) => Response::reply(FINISHED),
        (true, 0) => {
            let meta = "export const meta = {name: 'w', description: 'd', phases: [{title: 'A'}]}";
            let script = format!("{meta}\nreturn await agent('{SUBTASK}')");
            Response::new().tool("Workflow", json!({"script": script}))
        }
        (true, _) if cue.request.mentions(FINISHED) => Response::reply(DONE),
        (true, _) => Response::reply("Waiting for it."),
    }
}

fn overage(cue: &Cue<'_>) -> Response {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 7200;
    match cue.request.number() {
        0 => shell("ls")
            .header("anthropic-ratelimit-unified-status", "rejected")
            .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
            .header("anthropic-ratelimit-unified-reset", reset)
            .header("anthropic-ratelimit-unified-overage-status", "allowed"),
        1 | 2 => Response::error(ProviderError::RateLimited).header("x-should-retry", true),
        _ => Response::reply(DONE),
    }
}
