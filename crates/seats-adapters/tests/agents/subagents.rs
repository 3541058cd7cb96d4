//! A parent is silent while its subagent works, and just as silent when that hangs.

use std::time::Duration;

use seats_core::Event;
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::{WINDOW, code_mode, compute};

test_on!([codex, claude]: awaited, left_at_work);
test_on!([codex]: waits_that_time_out_do_not_hide_a_hang);

const BRIEF: &str = "Look into it.";
const STARTED: &str = "Started.";
const FINDING: &str = "All is well.";
const SILENCE: Duration = WINDOW.saturating_mul(2);

/// The parent's responses, up to where it falls silent.
fn delegation(cli: Cli, waits: bool) -> Vec<Response> {
    let (spawn, wait) = if cli == Cli::Claude {
        let input = json!({"description": "Look", "prompt": BRIEF, "run_in_background": !waits});
        (Response::new().tool("Agent", input), None)
    } else {
        let input = json!({"task_name": "look", "message": BRIEF, "fork_turns": "none"});
        let wait = Response::new().tool("collaboration.wait_agent", json!({"timeout_ms": 600_000}));
        (Response::new().tool("collaboration.spawn_agent", input), Some(wait))
    };
    [Some(spawn), if waits { wait } else { Some(Response::reply(STARTED)) }]
        .into_iter()
        .flatten()
        .collect()
}

/// The subagent gives the responses in `work`, and then its finding.
async fn delegating(cli: Cli, waits: bool, work: Vec<Response>) -> Rig {
    let delegation = delegation(cli, waits);
    let script = move |request: &ProviderRequest| {
        let step = request.tool_results().len();
        if !request.mentions(PROMPT) {
            work.get(step).cloned().unwrap_or_else(|| Response::reply(FINDING))
        } else if request.mentions(FINDING) {
            Response::reply(DONE)
        } else {
            delegation.get(step).cloned().unwrap_or_else(|| Response::reply("No finding."))
        }
    };
    let rig = Rig::scripted(cli, script).await.with_policy(|policy| policy.tool_stall(WINDOW));
    if cli == Cli::Claude { rig } else { rig.with_home(code_mode) }
}

/// Work that only the subagent's messages show. claude shows whole messages, and codex deltas.
fn talk(cli: Cli) -> Vec<Response> {
    let second = Duration::from_secs(1);
    let steps = 0..SILENCE.as_secs();
    if cli == Cli::Claude {
        let read = |n| json!({"file_path": format!("missing-{n}")});
        steps.map(|n| Response::new().pause(second).text("Hm.").tool("Read", read(n))).collect()
    } else {
        let thoughts: String = steps.map(|n| format!("{n} ")).collect();
        vec![Response::reply(thoughts + FINDING).paced(second)]
    }
}

fn computation(cli: Cli) -> Vec<Response> {
    let command = compute(SILENCE);
    let input = json!({"cmd": command, "yield_time_ms": 30_000});
    vec![match cli {
        Cli::Claude => Response::new().shell(command),
        _ => Response::new().code(format!("await tools.exec_command({input})")),
    }]
}

/// Runs a subagent that talks and one that computes, which must both finish, and one that hangs.
async fn hung_beside_healthy(cli: Cli, waits: bool, reply: &str) -> Ran {
    let healthy = async |work: Vec<Response>| {
        let rig = delegating(cli, waits, work).await;
        let ran = rig.run().await;
        ran.assert_reply(reply);
        assert!(ran.record.abandoned.is_empty(), "{ran:#?}");

        // Every response of either agent counts, and none twice.
        let responses = rig.provider.requests().len() as u64;
        assert_eq!(ran.record.usage.input_tokens, Some(100 * responses), "{ran:#?}");
        assert_eq!(ran.record.usage.output_tokens, Some(10 * responses), "{ran:#?}");
    };
    let hung = delegating(cli, waits, vec![Response::hang()]).await;
    tokio::join!(hung.run(), healthy(talk(cli)), healthy(computation(cli))).0
}

async fn awaited(cli: Cli) {
    hung_beside_healthy(cli, true, DONE).await.assert_stuck_on("the subagent");
}

async fn left_at_work(cli: Cli) {
    // Only claude starts another turn to tell the parent what was found.
    let reply = if cli == Cli::Claude { DONE } else { STARTED };
    let hung = hung_beside_healthy(cli, false, reply).await;
    hung.assert_reply(STARTED);
    assert_eq!(hung.record.abandoned.len(), 1, "{hung:#?}");
}

async fn waits_that_time_out_do_not_hide_a_hang(cli: Cli) {
    let spawn = delegation(cli, true).remove(0);
    let script = move |request: &ProviderRequest| match request.tool_results().len() {
        _ if !request.mentions(PROMPT) => Response::hang(),
        0 => spawn.clone(),
        _ => Response::new().tool("collaboration.wait_agent", json!({"timeout_ms": 1000})),
    };
    let brief_waits = json!({"features": {"multi_agent_v2": {"min_wait_timeout_ms": 1000}}});
    let rig = Rig::scripted(cli, script)
        .await
        .with_home(|home| code_mode(home)?.with_config(brief_waits));
    let ran = rig.with_policy(|policy| policy.tool_stall(WINDOW)).run().await;

    ran.assert_stuck_on("the subagent");
    assert!(ran.events.iter().any(|event| matches!(event, Event::ToolPolled { .. })), "{ran:#?}");
}
