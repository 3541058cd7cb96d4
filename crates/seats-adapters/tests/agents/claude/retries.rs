//! Arguments that must not apply again on a retry.

use std::time::Duration;

use seats_testkit::{ProviderError, Response};

use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]: a_named_conversation_is_resumed, a_fork_is_made_once);

const ID: &str = "11111111-2222-4333-8444-555555555555";

/// After `before`, the provider has a call run, and then fails until the retry.
async fn failing_once(cli: Cli, before: Option<Response>) -> Rig {
    let script = move |request: &seats_testkit::ProviderRequest| match &before {
        Some(response) if !request.mentions(PROMPT) => response.clone(),
        _ if !request.mentions("half 42") => Response::new().shell("echo half $((6 * 7))"),
        _ if request.prompt() == PROMPT => Response::error(ProviderError::Internal),
        _ => Response::reply(DONE),
    };
    let rig = Rig::scripted(cli, script).await;
    rig.with_policy(|policy| policy.retries(1).backoff(Duration::from_millis(10)))
}

async fn a_named_conversation_is_resumed(cli: Cli) {
    let mut rig = failing_once(cli, None).await;
    rig.options.args = vec!["--session-id", ID];
    let ran = rig.run().await;
    ran.assert_reply(DONE);
    assert_eq!((ran.conversation(), ran.record.attempts), (ID, 2));
}

async fn a_fork_is_made_once(cli: Cli) {
    let mut rig = failing_once(cli, Some(Response::reply("Hello."))).await;
    rig.options.args = vec!["--session-id", ID];
    rig.run_task(rig.task("Say hello.")).await.assert_reply("Hello.");

    rig.options.args = vec!["--resume", ID, "--fork-session"];
    let ran = rig.run().await;
    ran.assert_reply(DONE);
    assert_eq!(ran.record.attempts, 2);
}
