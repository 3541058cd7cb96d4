//! Trouble between codex and its provider.

use seats_core::FailureKind;
use seats_testkit::{AgentHome, ProviderError, Response};
use serde_json::json;

use super::{SHORT_WINDOW, SILENCE, assert_failure};
use crate::rig::{Cli, DONE, Rig};

test_on!([codex, codex_exec]:
    a_refused_websocket_is_no_rejected_request,
    a_web_search_has_the_tool_window,
    a_retry_ends_a_web_search,
);
test_on!([codex]: a_safety_check_explains_a_silence, a_long_retry_after_is_a_rate_limit);

fn retrying(home: AgentHome) -> std::io::Result<AgentHome> {
    home.with_config(json!({"model_providers": {"fake": {"stream_max_retries": 3}}}))
}

async fn a_refused_websocket_is_no_rejected_request(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply(DONE)]).await.with_home(AgentHome::with_defaults);
    rig.provider.refuse_websockets(403);
    rig.run().await.assert_reply(DONE);
    assert!(!rig.last_request().is_over_websocket());
}

fn searching() -> Response {
    let item = json!({"type": "web_search_call", "id": "ws_1", "status": "in_progress"});
    Response::new().event(json!({"type": "response.output_item.added", "item": item}))
}

async fn a_web_search_has_the_tool_window(cli: Cli) {
    let slow = Rig::new(cli, [searching().pause(SILENCE).text(DONE)]).await;
    let slow = slow.with_policy(|policy| policy.model_stall(SHORT_WINDOW));
    let hung = Rig::new(cli, [searching().then_hang()]).await;
    let hung = hung.with_policy(|policy| policy.tool_stall(SHORT_WINDOW));
    let (slow, hung) = tokio::join!(slow.run(), hung.run());

    slow.assert_reply(DONE);
    hung.assert_stuck_on("`web_search`");
}

async fn a_retry_ends_a_web_search(cli: Cli) {
    let rig = Rig::new(cli, [searching().then_cut(), Response::hang()]).await.with_home(retrying);
    let ran = rig.with_policy(|policy| policy.model_stall(SHORT_WINDOW)).run().await;
    ran.assert_failure(FailureKind::ProviderUnavailable);
}

async fn a_safety_check_explains_a_silence(cli: Cli) {
    let buffering = json!({"use_cases": ["cyber"], "reasons": ["review"]});
    let checked = Response::new()
        .event(json!({"type": "response.in_progress", "safety_buffering": buffering}));
    let slow = Rig::new(cli, [checked.clone().pause(SILENCE).text(DONE)]).await;
    let hung = Rig::new(cli, [checked.text("It began").then_hang()]).await;
    let [slow, hung] = [slow, hung].map(|rig| rig.with_policy(|p| p.model_stall(SHORT_WINDOW)));
    let (slow, hung) = tokio::join!(slow.run(), hung.run());

    slow.assert_reply(DONE);
    hung.assert_stuck_on("the model");
}

async fn a_long_retry_after_is_a_rate_limit(cli: Cli) {
    let limited = Response::error(ProviderError::RateLimited).header("retry-after", 3600);
    let rig = Rig::new(cli, [limited]).await.with_home(retrying);
    let rig = rig.with_policy(|policy| policy.model_stall(SHORT_WINDOW));
    assert_failure(&rig.run().await, FailureKind::RateLimited, "429");
    assert_eq!(rig.provider.requests().len(), 1);
}
