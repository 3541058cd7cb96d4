//! What counts as the same call again.

use std::time::Duration;

use seats_core::{FailureKind, Warning};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{WINDOW, subagent};
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]:
    a_new_caption_is_no_new_call,
    one_batch_is_no_loop,
    reasoning_that_only_repeats_is_no_progress,
    subagents_that_begin_alike_are_no_loop,
);

async fn a_new_caption_is_no_new_call(cli: Cli) {
    let script = |request: &ProviderRequest| {
        let caption = "again ".repeat(request.number());
        Response::new().tool("Bash", json!({"command": "ls missing", "description": caption}))
    };
    let rig = Rig::scripted(cli, script).await;
    let ran = rig.with_policy(|policy| policy.loop_repeats(3).max_turns(8)).run().await;
    ran.assert_failure(FailureKind::Looping);
}

async fn reasoning_that_only_repeats_is_no_progress(cli: Cli) {
    let endless =
        Response::new().reasoning("again ".repeat(20_000)).paced(Duration::from_millis(10));
    let rig = Rig::new(cli, [endless]).await.with_policy(|policy| policy.model_stall(WINDOW));
    rig.run().await.assert_stuck_on("only repeats itself");
}

async fn one_batch_is_no_loop(cli: Cli) {
    let calls = (0..4).fold(Response::new(), |calls, _| calls.shell("false"));
    let ran =
        Rig::calling(cli, calls).await.with_policy(|policy| policy.loop_repeats(3)).run().await;
    ran.assert_reply(DONE);
    assert_eq!(ran.record.warnings, [Warning::EveryCommandFailed]);
}

/// They run one after another, so that no batch holds their calls.
async fn subagents_that_begin_alike_are_no_loop(cli: Cli) {
    let script = |request: &ProviderRequest| match request.tool_results().len() {
        0 if !request.mentions(PROMPT) => Response::new().shell("echo same"),
        step @ 0..4 if request.mentions(PROMPT) => {
            Response::new().tool("Agent", subagent(&"More. ".repeat(step + 1)))
        }
        _ => Response::reply(DONE),
    };
    let ran =
        Rig::scripted(cli, script).await.with_policy(|policy| policy.loop_repeats(3)).run().await;
    ran.assert_reply(DONE);
    let mut makers: Vec<_> = ran
        .events
        .iter()
        .filter_map(|event| match event {
            seats_core::Event::ToolStarted(call) => call.subagent.as_ref(),
            _ => None,
        })
        .collect();
    makers.dedup();
    assert_eq!(makers.len(), 4, "{ran:#?}");
}
