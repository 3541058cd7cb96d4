//! Work that goes on, or begins, after a result.

use seats_core::{Event, Grant};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{LONG, WINDOW, slow_read};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::{HANG, compute};

test_on!([claude]:
    a_workflow_is_awaited_while_it_works,
    a_wake_up_past_the_window_is_listed,
    a_cancelled_schedule_is_not_awaited,
    a_resume_after_a_background_shell_can_still_approve,
);

const STARTED: &str = "Started.";
const BRIEF: &str = "Take the steps";

/// A workflow whose one agent gives these responses.
async fn workflow(cli: Cli, work: Vec<Response>) -> Ran {
    let meta = "export const meta = {name: 'w', description: 'd', phases: [{title: 'A'}]}";
    let input = json!({"script": format!("{meta}\nreturn await agent('{BRIEF}')")});
    let script = move |request: &ProviderRequest| match request.tool_results().len() {
        step if !request.offers_tool("Workflow") => {
            work.get(step).cloned().unwrap_or_else(|| Response::reply("All is well."))
        }
        _ if request.mentions("All is well.") => Response::reply(DONE),
        0 => Response::new().tool("Workflow", input.clone()),
        _ => Response::reply(STARTED),
    };
    let rig = Rig::scripted(cli, script).await.with_policy(|policy| policy.tool_stall(LONG));
    rig.run_task(rig.task(PROMPT).with_grant(Grant::new(["tool:Workflow"]).unwrap())).await
}

async fn a_workflow_is_awaited_while_it_works(cli: Cli) {
    let (reading, computing, hung) = tokio::join!(
        workflow(cli, (0..9).map(slow_read).collect()),
        workflow(cli, vec![Response::new().shell(compute(2 * LONG))]),
        workflow(cli, vec![Response::hang()]),
    );
    reading.assert_reply(DONE);
    computing.assert_reply(DONE);
    hung.assert_reply(STARTED);
    assert_eq!(hung.record.abandoned, ["Workflow"]);
}

fn wake_up() -> Response {
    let input = json!({"delaySeconds": 600, "reason": "CI", "prompt": "Look", "noop": false});
    Response::new().tool("ScheduleWakeup", input)
}

async fn a_wake_up_past_the_window_is_listed(cli: Cli) {
    let calls = wake_up().tool("CronCreate", json!({"cron": "0 0 1 1 *", "prompt": "Look"}));
    let rig = Rig::calling(cli, calls).await.with_policy(|policy| policy.tool_stall(WINDOW));
    let ran = rig.run().await;
    ran.assert_reply(DONE);
    assert!(ran.events.contains(&Event::Interim { reply: DONE.into() }), "{ran:#?}");
    assert_eq!(ran.record.abandoned, ["ScheduleWakeup", "CronCreate"]);
}

async fn a_cancelled_schedule_is_not_awaited(cli: Cli) {
    let stop = Response::new().tool("ScheduleWakeup", json!({"stop": true}));
    let ran = Rig::new(cli, [wake_up(), stop, Response::reply(DONE)]).await.run().await;
    assert!(ran.events.contains(&Event::Finished { reply: DONE.into() }), "{ran:#?}");
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
}

async fn a_resume_after_a_background_shell_can_still_approve(cli: Cli) {
    let shell = Response::new().tool("Bash", json!({"command": HANG, "run_in_background": true}));
    let touch = Response::new().shell_needing_approval("touch made");
    let rig = Rig::new(cli, [shell, Response::reply(STARTED), touch, Response::reply(DONE)]).await;
    let rig = rig.with_home(|home| home.asking_for_approval());
    let rig = rig.with_policy(|policy| policy.tool_stall(WINDOW));
    let first = rig.run().await;
    assert_eq!(first.record.abandoned, ["Bash"]);

    let task = rig.task(PROMPT).resuming(first.conversation());
    let ran = rig.run_task(task.with_grant(Grant::new(["touch made"]).unwrap())).await;
    ran.assert_reply(DONE);
    assert!(rig.path("made").exists());
    assert_eq!(ran.record.usage.input_tokens, Some(200), "{ran:#?}");
}
