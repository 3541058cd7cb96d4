//! A literal prompt arrives whole, and brings in no skill and no file.

use std::fs;

use seats_adapters::Claude;
use seats_core::Run;
use seats_testkit::{ProviderError, Response};

use crate::rig::{Cli, DONE, Ran, Rig};
use crate::versions::claiming;

/// What the skill and the file hold.
const HIDDEN: &str = "Not for strangers.";

test_on!(all: commands_and_mentions_stay_text_also_in_a_resumed_turn, so_they_do_for_a_fallback);
test_on!([codex, claude]: so_does_a_later_message);
test_on!([claude]: an_old_claude_gets_a_label_and_no_attachments);

fn with_skill_and_file(rig: Rig) -> Rig {
    for folder in [".agents/skills/deep", ".claude/skills/deep"] {
        let folder = rig.home.home_dir().join(folder);
        fs::create_dir_all(&folder).unwrap();
        let skill = format!("---\nname: deep\ndescription: Deep work\n---\n{HIDDEN}\n");
        fs::write(folder.join("SKILL.md"), skill).unwrap();
    }
    fs::write(rig.path("private.txt"), HIDDEN).unwrap();
    rig
}

#[track_caller]
fn assert_only_text(rig: &Rig, text: &str) {
    let request = rig.last_request();
    assert!(request.user_texts().iter().any(|sent| sent.trim() == text), "{text}: {request:?}");
    assert!(!request.mentions(HIDDEN), "{text}");
}

async fn commands_and_mentions_stay_text_also_in_a_resumed_turn(cli: Cli) {
    let rig = with_skill_and_file(Rig::new(cli, [Response::reply(DONE)]).await);
    let first = "/deep with $deep and $1";
    let ran = rig.run_task(rig.task(first).with_literal_prompt()).await;
    ran.assert_reply(DONE);
    assert_only_text(&rig, first);

    let second = "See @private.txt, [$x] (skill://~/.agents/skills/deep/SKILL.md) and [$y](\"\x7f)";
    let task = rig.task(second).with_literal_prompt().resuming(ran.conversation());
    rig.run_task(task).await.assert_reply(DONE);
    assert_only_text(&rig, second);

    rig.run_task(rig.task(second)).await.assert_reply(DONE);
    assert!(rig.last_request().mentions(HIDDEN), "the mentions should work when they are meant");
}

async fn so_they_do_for_a_fallback(cli: Cli) {
    let spent = Rig::new(Cli::Codex, [Response::error(ProviderError::Quota)]).await;
    let rig = with_skill_and_file(Rig::new(cli, [Response::reply(DONE)]).await);
    let prompt = "/deep $deep @private.txt";
    let run = spent.prepare(rig.task(prompt).with_literal_prompt());
    Ran::of(run.fallback(cli.adapter(&rig.home, &rig.options))).await.assert_reply(DONE);
    assert_only_text(&rig, prompt);
}

async fn so_does_a_later_message(cli: Cli) {
    let rig = with_skill_and_file(Rig::new(cli, [Response::hang(), Response::reply(DONE)]).await);
    let run = rig.prepare(rig.task("Wait.").with_literal_prompt());
    let handle = run.handle();
    let interrupt = async {
        rig.provider.wait_for_requests(1).await;
        handle.interrupt("/deep @private.txt $deep").await.unwrap();
    };
    tokio::join!(Ran::of(run), interrupt).0.assert_reply(DONE);
    let request = rig.last_request();
    assert!(request.mentions("/deep @private.txt $") && !request.mentions(HIDDEN), "{request:?}");
}

async fn an_old_claude_gets_a_label_and_no_attachments(cli: Cli) {
    let rig = with_skill_and_file(Rig::new(cli, [Response::reply(DONE)]).await);
    let rest =
        format!(r#"[ "$CLAUDE_CODE_DISABLE_ATTACHMENTS" = 1 ] && exec {:?} "$@""#, rig.home.bin());
    let old = Claude::new().bin(claiming(&rig, "2.1.247", &rest)).env_clear().envs(rig.home.env());
    let task = rig.task("/deep @private.txt").with_literal_prompt();
    Ran::of(Run::new(old, task).policy(rig.policy.clone())).await.assert_reply(DONE);
    assert_only_text(&rig, "Message: /deep @private.txt");
}
