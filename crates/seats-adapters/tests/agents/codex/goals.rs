//! A goal makes codex start one turn after another, and the run lasts as long.

use seats_core::FailureKind;
use seats_testkit::{ProviderError, Response};

use super::{SHORT_WINDOW, assert_failure};
use crate::rig::{Cli, DONE, Ran, Rig};
use crate::waits::code_mode;

test_on!([codex]:
    is_awaited_until_it_is_met,
    that_ends_unmet_is_a_failure_of_its_own_run_only,
    is_held_to_the_caps_and_windows,
    is_taken_up_again_by_a_retry,
);
test_on!([codex_exec]: cannot_be_set_where_it_would_be_dropped);

const HALFWAY: &str = "Halfway.";

pub(super) fn create(more: &str) -> Response {
    Response::new()
        .code(format!("text(await tools.goals__create_goal({{objective: 'All'{more}}}))"))
}

fn update(status: &str) -> Response {
    Response::new().code(format!("await tools.goals__update_goal({{status: '{status}'}})"))
}

/// The first turn sets a goal and ends halfway. `rest` follows.
async fn pursuing(cli: Cli, rest: impl IntoIterator<Item = Response>) -> Rig {
    let first_turn = [create(""), Response::reply(HALFWAY)];
    Rig::new(cli, first_turn.into_iter().chain(rest)).await.with_home(code_mode)
}

async fn is_awaited_until_it_is_met(cli: Cli) {
    pursuing(cli, [update("complete"), Response::reply(DONE)]).await.run().await.assert_reply(DONE);
}

async fn that_ends_unmet_is_a_failure_of_its_own_run_only(cli: Cli) {
    let rest = [update("blocked"), Response::reply("I need a password."), Response::reply(DONE)];
    let blocked = pursuing(cli, rest).await;
    let spent = Rig::new(cli, [create(", token_budget: 100"), Response::reply(HALFWAY)]).await;
    let spent = spent.with_home(code_mode);
    let (first, spent) = tokio::join!(blocked.run(), spent.run());

    assert_failure(&first, FailureKind::Blocked, "I need a password.");
    assert_failure(&spent, FailureKind::Budget, "token budget");
    let other_work = blocked.task("Something else.").resuming(first.conversation());
    blocked.run_task(other_work).await.assert_reply(DONE);
}

async fn is_held_to_the_caps_and_windows(cli: Cli) {
    let endless = pursuing(cli, []).await.with_policy(|policy| policy.max_turns(5));
    let hung = pursuing(cli, [Response::hang()]).await;
    let hung = hung.with_policy(|policy| policy.model_stall(SHORT_WINDOW));
    let (endless, hung) = tokio::join!(endless.run(), hung.run());

    endless.assert_failure(FailureKind::Budget);
    hung.assert_stuck_on("the model");
}

async fn is_taken_up_again_by_a_retry(cli: Cli) {
    let outage = Response::error(ProviderError::Unavailable);
    let rest = [outage, Response::reply("Not yet."), update("complete"), Response::reply(DONE)];
    let ran: Ran = pursuing(cli, rest).await.with_policy(|policy| policy.retries(1)).run().await;
    ran.assert_reply(DONE);
    assert_eq!(ran.record.attempts, 2);
}

async fn cannot_be_set_where_it_would_be_dropped(cli: Cli) {
    let rig = pursuing(cli, []).await;
    rig.run().await.assert_reply(HALFWAY);
    assert!(rig.last_request().mentions("goals__create_goal is not a function"));
}
