//! What the supervisor is told of each call: its folder, batch, agent, length and failure.

use std::fs;

use seats_core::{Event, FailureKind, Warning};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{SHORT_WINDOW, SILENCE, assert_warnings};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::code_mode;

test_on!([codex, codex_exec]:
    one_command_in_many_folders_is_no_loop,
    equal_calls_in_one_response_are_no_loop,
    commands_that_all_fail_are_warned_of,
);
test_on!([codex]:
    equal_calls_in_one_script_are_no_loop,
    subagents_have_their_own_calls_and_share_the_turn_cap,
    a_timer_is_given_its_stated_time,
);

const REPEATS: u32 = 3;
const CALLS: usize = 5;
const GREETING: &str = "Hello.";

/// The model answers [`GREETING`] at once, and otherwise follows `script`.
pub(super) async fn rig(
    cli: Cli,
    script: impl Fn(usize) -> Option<Response> + Send + Sync + 'static,
) -> Rig {
    let rig = Rig::scripted(cli, move |request| {
        let call = script(request.tool_results().len()).filter(|_| request.prompt() != GREETING);
        call.unwrap_or_else(|| Response::reply(DONE))
    });
    rig.await.with_policy(|policy| policy.loop_repeats(REPEATS))
}

/// A resumed thread has no raw events, so it shows less of each call.
async fn resumed(rig: &Rig) -> Ran {
    let first = rig.run_task(rig.task(GREETING)).await;
    rig.run_task(rig.task(PROMPT).resuming(first.conversation())).await
}

async fn one_command_in_many_folders_is_no_loop(cli: Cli) {
    let call = |n| json!({"cmd": "touch done; echo ok", "workdir": format!("part{n}")});
    let rig = rig(cli, move |n| (n < CALLS).then(|| Response::new().tool("exec_command", call(n))));
    let rig = rig.await;
    (0..CALLS).for_each(|n| fs::create_dir(rig.path(&format!("part{n}"))).unwrap());

    let ran = resumed(&rig).await;
    ran.assert_reply(DONE);
    assert_warnings(&ran, &[]);
    assert!(rig.path(&format!("part{}/done", CALLS - 1)).exists());
}

async fn equal_calls_in_one_response_are_no_loop(cli: Cli) {
    let calls = (0..CALLS).fold(Response::new(), |calls, _| calls.shell("echo same"));
    let rig = rig(cli, move |n| (n == 0).then(|| calls.clone())).await;
    let (fresh, resumed) = tokio::join!(rig.run(), resumed(&rig));

    for ran in [fresh, resumed] {
        ran.assert_reply(DONE);
        let batches = ran.events.iter().filter_map(|event| match event {
            Event::ToolStarted(call) => Some(&call.batch),
            _ => None,
        });
        let batches: Vec<_> = batches.collect();
        assert_eq!(batches, [batches[0]; CALLS]);
        assert_eq!(batches[0].is_some(), cli == Cli::Codex);
    }
}

async fn equal_calls_in_one_script_are_no_loop(cli: Cli) {
    let script =
        format!("for (let n = 0; n < {CALLS}; n++) await tools.exec_command({{cmd: 'echo same'}})");
    let rig = rig(cli, move |n| (n == 0).then(|| Response::new().code(&script))).await;
    let ran = rig.with_home(code_mode).run().await;
    ran.assert_reply(DONE);
    assert_warnings(&ran, &[]);
}

async fn commands_that_all_fail_are_warned_of(cli: Cli) {
    let running = async |commands: [&'static str; 2]| {
        rig(cli, move |n| commands.get(n).map(|line| Response::new().shell(*line)))
            .await
            .run()
            .await
    };
    let (all, one) = tokio::join!(running(["exit 3", "exit 4"]), running(["exit 3", "true"]));
    assert_warnings(&all, &[Warning::EveryCommandFailed]);
    assert_warnings(&one, &[]);
}

async fn subagents_have_their_own_calls_and_share_the_turn_cap(cli: Cli) {
    let script = |request: &ProviderRequest| match request.tool_results().len() {
        n if !request.mentions(PROMPT) => Response::new().shell(format!("echo {n}")).in_code_mode(),
        0 => Response::new().tool(
            "collaboration.spawn_agent",
            json!({"task_name": "count", "message": "Count.", "fork_turns": "none"}),
        ),
        _ => Response::new().tool("collaboration.wait_agent", json!({"timeout_ms": 600_000})),
    };
    let rig = Rig::scripted(cli, script).await.with_home(code_mode);
    let ran = rig.with_policy(|policy| policy.max_turns(4)).run().await;

    ran.assert_failure(FailureKind::Budget);
    assert!(ran.record.usage.input_tokens < Some(1000), "{ran:#?}");
    for event in &ran.events {
        if let Event::ToolStarted(call) = event {
            assert_eq!(call.subagent.is_some(), call.name.starts_with("exec"), "{call:?}");
        }
    }
}

async fn a_timer_is_given_its_stated_time(cli: Cli) {
    let sleep = Response::new().tool("clock.sleep", json!({"duration_ms": SILENCE.as_millis()}));
    let rig = rig(cli, move |n| (n == 0).then(|| sleep.clone())).await.with_home(code_mode);
    let rig = rig.with_policy(|policy| policy.tool_stall(SHORT_WINDOW));
    let (fresh, resumed) = tokio::join!(rig.run(), resumed(&rig));

    for ran in [fresh, resumed] {
        ran.assert_reply(DONE);
        assert!(ran.record.duration > SILENCE, "{ran:#?}");
    }
}
