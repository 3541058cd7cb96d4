//! A goal, which a model judges each time that the turn would end.

use seats_core::FailureKind;
use seats_testkit::{ProviderError, ProviderRequest, Response};
use serde_json::json;

use super::WINDOW;
use crate::rig::{Cli, DONE, Ran, Rig};

test_on!([claude]:
    a_goal_is_worked_on_until_it_is_met,
    an_impossible_goal_is_blocked,
    a_goal_that_cannot_be_judged_is_blocked,
    a_silent_judge_is_stuck,
    a_retry_is_held_to_the_goal,
);

const GOAL: &str = "/goal all tests pass";

fn impossible() -> Response {
    let verdict = json!({"ok": false, "impossible": true, "reason": "there are no tests"});
    Response::reply(verdict.to_string())
}

async fn judged(cli: Cli, verdict: Response) -> Rig {
    let script = move |request: &ProviderRequest| match request.is_stop_check() {
        true => verdict.clone(),
        false => Response::reply(DONE),
    };
    Rig::scripted(cli, script).await
}

async fn run(rig: Rig) -> Ran {
    rig.run_task(rig.task(GOAL)).await
}

async fn a_goal_is_worked_on_until_it_is_met(cli: Cli) {
    let verdict = |ok| Response::reply(json!({"ok": ok, "reason": "I looked"}).to_string());
    let responses =
        [Response::reply("Halfway."), verdict(false), Response::reply(DONE), verdict(true)];
    run(Rig::new(cli, responses).await).await.assert_reply(DONE);
}

async fn an_impossible_goal_is_blocked(cli: Cli) {
    let ran = run(judged(cli, impossible()).await).await;
    ran.assert_failure(FailureKind::Blocked);
    assert!(ran.detail().contains("there are no tests"), "{ran:#?}");
}

async fn a_goal_that_cannot_be_judged_is_blocked(cli: Cli) {
    for verdict in [Response::reply("Hard to say."), Response::error(ProviderError::Internal)] {
        let ran = run(judged(cli, verdict).await).await;
        ran.assert_failure(FailureKind::Blocked);
        assert!(ran.detail().contains("could not be judged"), "{ran:#?}");
    }
}

async fn a_silent_judge_is_stuck(cli: Cli) {
    let rig = judged(cli, Response::hang()).await.with_policy(|policy| policy.model_stall(WINDOW));
    run(rig).await.assert_failure(FailureKind::Stuck);
}

async fn a_retry_is_held_to_the_goal(cli: Cli) {
    let outage = Response::error(ProviderError::Internal);
    let responses = [Response::new().shell("true"), outage, Response::reply(DONE), impossible()];
    let ran = run(Rig::new(cli, responses).await.with_policy(|policy| policy.retries(1))).await;
    ran.assert_failure(FailureKind::Blocked);
    assert!(ran.record.attempts == 2 && ran.detail().contains("there are no tests"), "{ran:#?}");
}
