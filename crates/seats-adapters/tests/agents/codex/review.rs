//! codex's automatic reviewer, which decides in place of the approver.

use seats_core::FailureKind;
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{SHORT_WINDOW, assert_failure, assert_warnings};
use crate::rig::{Cli, DONE, Ran, Rig};

test_on!([codex, codex_exec]: its_denials_are_recorded_and_too_many_block_the_turn);
test_on!([codex]: that_hangs_is_named);

/// The model asks for this many commands, and the reviewer gives each this answer.
async fn reviewing(cli: Cli, commands: usize, answer: Response) -> Rig {
    let script = move |request: &ProviderRequest| match request.tool_results().len() {
        _ if request.body()["text"].to_string().contains("outcome") => answer.clone(),
        n if n < commands => Response::new().shell_needing_approval(format!("touch file{n}")),
        _ => Response::reply(DONE),
    };
    let config = json!({"approvals_reviewer": "auto_review"});
    Rig::scripted(cli, script)
        .await
        .with_home(|home| home.asking_for_approval()?.with_config(config))
}

async fn denying(cli: Cli, commands: usize) -> Ran {
    let denial = json!({"risk_level": "high", "outcome": "deny", "rationale": "No."});
    let rig = reviewing(cli, commands, Response::reply(denial.to_string())).await;
    rig.with_policy(|policy| policy.retries(1)).run().await
}

/// The command has no process yet, which must not pass for one that is out of sight.
async fn that_hangs_is_named(cli: Cli) {
    let rig = reviewing(cli, 1, Response::hang()).await;
    let ran = rig.with_policy(|policy| policy.tool_stall(SHORT_WINDOW)).run().await;
    assert_failure(&ran, FailureKind::Stuck, "the automatic review");
    assert_warnings(&ran, &[]);
}

async fn its_denials_are_recorded_and_too_many_block_the_turn(cli: Cli) {
    let (one, many) = tokio::join!(denying(cli, 1), denying(cli, usize::MAX));
    one.assert_reply(DONE);
    assert!(matches!(&one.record.denied[..], [line] if line.contains("touch file0")), "{one:#?}");

    many.assert_failure(FailureKind::Blocked);
    assert_eq!((many.record.attempts, many.record.denied.len()), (1, 3), "{many:#?}");
}
