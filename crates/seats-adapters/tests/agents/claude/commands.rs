//! Prompts that are commands, which may do all their work before the turn is announced.

use std::fs;

use seats_core::FailureKind;
use seats_testkit::{ProviderError, Response};

use super::{LONG, WINDOW};
use crate::rig::{Cli, DONE, Rig};
use crate::waits::{HANG, compute};

test_on!([claude]:
    a_forked_skill_has_the_tool_window,
    a_forked_skill_that_fails_is_not_ok,
    compaction_on_request_succeeds_or_fails,
);

async fn with_skill(cli: Cli, first: Response) -> Rig {
    let rig = Rig::calling(cli, first).await.with_policy(|policy| policy.tool_stall(WINDOW));
    let folder = rig.home.home_dir().join(".claude/skills/deep");
    fs::create_dir_all(&folder).unwrap();
    let skill = "---\nname: deep\ndescription: Deep work\ncontext: fork\n---\nTake the steps.\n";
    fs::write(folder.join("SKILL.md"), skill).unwrap();
    rig
}

async fn a_forked_skill_has_the_tool_window(cli: Cli) {
    let run = async |command: &str| {
        let rig = with_skill(cli, Response::new().shell(command)).await;
        rig.run_task(rig.task("/deep")).await
    };
    let work = compute(LONG);
    let (healthy, hung) = tokio::join!(run(&work), run(HANG));
    healthy.assert_reply(DONE);
    hung.assert_stuck_on("/deep");
}

async fn a_forked_skill_that_fails_is_not_ok(cli: Cli) {
    let rig = with_skill(cli, Response::error(ProviderError::Quota)).await;
    rig.run_task(rig.task("/deep")).await.assert_failure(FailureKind::Quota);
}

async fn compaction_on_request_succeeds_or_fails(cli: Cli) {
    let (reply, spent) = (Response::reply(DONE), Response::error(ProviderError::Quota));
    for (summary, failure) in [(reply.clone(), None), (spent, Some(FailureKind::Quota))] {
        let rig = Rig::new(cli, [reply.clone(), summary]).await;
        let first = rig.run().await;
        let ran = rig.run_task(rig.task("/compact").resuming(first.conversation())).await;
        assert_eq!(ran.record.failure_kind(), failure, "{ran:#?}");
    }
}
