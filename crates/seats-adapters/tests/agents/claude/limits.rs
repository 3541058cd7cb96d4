//! The account's limits, and the run's own caps.

use std::time::{Duration, SystemTime};

use seats_core::FailureKind;
use seats_testkit::{Credential, ProviderError, ProviderRequest, Response};
use serde_json::json;

use super::subagent;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_on!([claude]:
    paid_overage_outlasts_passing_429s,
    a_weekly_limit_is_quota_until_it_resets,
    a_spend_limit_is_quota_until_its_day,
    every_response_of_a_subagent_is_a_turn,
    a_response_cut_by_death_is_counted,
);

fn spent(response: Response, limit: &str, reset: SystemTime) -> Response {
    let reset = reset.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    response
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", limit)
        .header("anthropic-ratelimit-unified-reset", reset)
}

async fn subscribed(cli: Cli, responses: impl IntoIterator<Item = Response>) -> Rig {
    let rig = Rig::new(cli, responses).await;
    rig.with_home(|home| home.with_credential(Credential::Subscription))
}

#[track_caller]
fn assert_quota_until(ran: &Ran, time: SystemTime) {
    ran.assert_failure(FailureKind::Quota);
    let stated = ran.record.failure.as_ref().and_then(|failure| failure.retry_at()).unwrap();
    assert!(time.duration_since(stated).is_ok_and(|early| early.as_secs() < 1), "{ran:#?}");
}

async fn paid_overage_outlasts_passing_429s(cli: Cli) {
    let reset = SystemTime::now() + Duration::from_secs(7200);
    let call = spent(Response::new().shell("true"), "five_hour", reset)
        .header("anthropic-ratelimit-unified-overage-status", "allowed");
    let busy = Response::error(ProviderError::RateLimited).header("x-should-retry", true);
    let rig = subscribed(cli, [call, busy.clone(), busy, Response::reply(DONE)]).await;
    let rig = rig.with_home(|home| Ok(home.with_env("CLAUDE_CODE_MAX_RETRIES", "5")));
    rig.run().await.assert_reply(DONE);
}

async fn a_weekly_limit_is_quota_until_it_resets(cli: Cli) {
    let reset = SystemTime::now() + Duration::from_secs(3 * 86_400);
    let response = spent(Response::error(ProviderError::RateLimited), "seven_day", reset);
    assert_quota_until(&subscribed(cli, [response]).await.run().await, reset);
}

async fn a_spend_limit_is_quota_until_its_day(cli: Cli) {
    let message = "You have reached your specified API usage limits. \
                   You will regain access on 2100-01-01 at 00:00 UTC.";
    let body =
        json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    let ran = Rig::new(cli, [Response::http_error(400, body)]).await.run().await;
    assert_quota_until(&ran, SystemTime::UNIX_EPOCH + Duration::from_secs(4_102_444_800));
}

async fn every_response_of_a_subagent_is_a_turn(cli: Cli) {
    let script = |request: &ProviderRequest| match request.tool_results().len() {
        0 if request.mentions(PROMPT) => Response::new().tool("Agent", subagent("Count.")),
        step @ 0..3 if !request.mentions(PROMPT) => Response::new().shell(format!("echo {step}")),
        _ => Response::reply(DONE),
    };
    let rig = Rig::scripted(cli, script).await;
    assert_eq!(rig.run().await.record.usage.turns, Some(6));
    rig.with_policy(|policy| policy.max_turns(3)).run().await.assert_failure(FailureKind::Budget);
}

/// claude runs a call as soon as its block has ended, so this one kills it in mid-response.
async fn a_response_cut_by_death_is_counted(cli: Cli) {
    let response = Response::new().shell("kill -9 $PPID").text("And").usage(700, 10).then_hang();
    let ran = Rig::new(cli, [response]).await.run().await;
    ran.assert_failure(FailureKind::Exited);
    assert_eq!(ran.record.usage.input_tokens, Some(700), "{ran:#?}");
}
