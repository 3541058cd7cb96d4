//! A call that is repeated is a loop only if its result is too.

use seats_core::FailureKind;
use seats_testkit::Response;
use serde_json::json;

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::code_mode;

test_on!(all: a_command, a_resumed_command);
test_on!([codex, claude]: an_unknown_tool);
test_on!([codex]: a_script, a_script_that_prints_the_whole_result, a_script_whose_command_fails);

const REPEATS: u32 = 4;
const SAME: &str = "echo same";
const DIFFERENT: &str = "echo >> tally; wc -l < tally";
const GREETING: &str = "Hello.";

/// Makes `call` a number of `times`, and then ends its turn.
async fn repeating(cli: Cli, call: Response, times: usize) -> Rig {
    let rig = Rig::scripted(cli, move |request| {
        let is_done = request.prompt() == GREETING || request.tool_results().len() >= times;
        if is_done { Response::reply(DONE) } else { call.clone() }
    });
    rig.await.with_policy(|policy| policy.loop_repeats(REPEATS))
}

async fn tells_them_apart(cli: Cli, call: fn(&str) -> Response, run: impl AsyncFn(Rig) -> Ran) {
    let same = repeating(cli, call(SAME), usize::MAX).await;
    let different = repeating(cli, call(DIFFERENT), REPEATS as usize + 2).await;
    let (same, different) = tokio::join!(run(same), run(different));

    same.assert_failure(FailureKind::Looping);
    different.assert_reply(DONE);
}

fn shell(command: &str) -> Response {
    Response::new().shell(command)
}

async fn in_code_mode(rig: Rig) -> Ran {
    rig.with_home(code_mode).run().await
}

async fn a_command(cli: Cli) {
    tells_them_apart(cli, shell, async |rig| rig.run().await).await;
}

async fn a_resumed_command(cli: Cli) {
    let resumed = async |rig: Rig| {
        let first = rig.run_task(rig.task(GREETING)).await;
        rig.run_task(rig.task(PROMPT).resuming(first.conversation())).await
    };
    tells_them_apart(cli, shell, resumed).await;
}

async fn a_script(cli: Cli) {
    let script = |command: &str| {
        Response::new()
            .code(format!("text((await tools.exec_command({{cmd: {command:?}}})).output)"))
    };
    tells_them_apart(cli, script, in_code_mode).await;
}

/// That result holds a chunk id and a time, which differ in every call.
async fn a_script_that_prints_the_whole_result(cli: Cli) {
    let script = |command: &str| {
        Response::new().code(format!("text(await tools.exec_command({{cmd: {command:?}}}))"))
    };
    tells_them_apart(cli, script, in_code_mode).await;
}

async fn a_script_whose_command_fails(cli: Cli) {
    let script = |command: &str| {
        let command = format!("{command}; date +'failed in 0.%Ns'; exit 1");
        Response::new()
            .code(format!("text((await tools.exec_command({{cmd: {command:?}}})).output)"))
    };
    tells_them_apart(cli, script, in_code_mode).await;
}

async fn an_unknown_tool(cli: Cli) {
    let rig = repeating(cli, Response::new().tool("no_such_tool", json!({})), usize::MAX).await;
    rig.run().await.assert_failure(FailureKind::Looping);
}
