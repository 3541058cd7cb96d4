//! Caps end an agent that would go on for ever.

use seats_core::{FailureKind, StallPolicy};
use seats_testkit::Response;

use crate::rig::{Cli, Rig};

test_on!([codex, claude]: turns, tokens);
test_on!([claude]: cost);

async fn turns(cli: Cli) {
    is_capped(cli, |policy| policy.max_turns(2)).await;
}

async fn tokens(cli: Cli) {
    is_capped(cli, |policy| policy.max_tokens(3000)).await;
}

async fn cost(cli: Cli) {
    is_capped(cli, |policy| policy.max_cost_usd(0.03)).await;
}

/// Each cap allows more than one response.
async fn is_capped(cli: Cli, cap: impl FnOnce(StallPolicy) -> StallPolicy) {
    // No two calls are alike, so this is not a loop.
    let rig = Rig::scripted(cli, |request| {
        Response::new().shell(format!("echo {}", request.number())).usage(1800, 200)
    });
    let rig = rig.await.with_policy(cap);
    let ran = rig.run().await;

    ran.assert_failure(FailureKind::Budget);
    assert!(rig.provider.requests().len() > 1, "{ran:#?}");
}
