//! A skill is text that codex adds to the prompt, so its work is the turn's own.

use std::fs;

use seats_testkit::Response;

use super::SHORT_WINDOW;
use crate::rig::{Cli, DONE, Rig};
use crate::waits::HANG;

test_on!([codex, codex_exec]: a_skill_is_loaded_and_its_hung_command_is_named);

async fn a_skill_is_loaded_and_its_hung_command_is_named(cli: Cli) {
    let run = async |command: &str| {
        let rig = Rig::calling(cli, Response::new().shell(command)).await;
        let rig = rig.with_policy(|policy| policy.tool_stall(SHORT_WINDOW));
        let folder = rig.home.home_dir().join(".agents/skills/deep");
        fs::create_dir_all(&folder).unwrap();
        let skill = "---\nname: deep\ndescription: Deep work\n---\nTake the steps.\n";
        fs::write(folder.join("SKILL.md"), skill).unwrap();
        let ran = rig.run_task(rig.task("Use $deep")).await;
        assert!(rig.last_request().mentions("Take the steps."), "{ran:#?}");
        ran
    };
    let (healthy, hung) = tokio::join!(run("true"), run(HANG));
    healthy.assert_reply(DONE);
    hung.assert_stuck_on("exec");
}
