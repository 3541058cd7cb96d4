//! A literal prompt is typed whole, and brings in no skill and no file.

use std::fs;

use seats_adapters::Tmux;
use seats_core::{FailureKind, Task};
use seats_testkit::{AgentHome, FakeProvider, Response};

use crate::rig::{Live, shell};
use crate::{claude, codex};

/// What the skill and the file hold.
const HIDDEN: &str = "Not for strangers.";

/// The smallest image that both agents attach.
const GIF: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

async fn assert_only_text(tmux: Tmux, home: &AgentHome, provider: &FakeProvider) {
    let (skill, image) =
        (home.work_dir().join(".agents/skills/deep"), home.work_dir().join("a.gif"));
    fs::create_dir_all(&skill).unwrap();
    let front_matter = "---\nname: deep\ndescription: Deep work\n---";
    fs::write(skill.join("SKILL.md"), format!("{front_matter}\n{HIDDEN}\n")).unwrap();
    fs::write(home.work_dir().join("private.txt"), HIDDEN).unwrap();
    fs::write(&image, GIF).unwrap();

    let image = image.display().to_string();
    let mentions = format!("# $deep\n{image}\nand @private.txt");
    for prompt in ["!touch ran", "/exit", &mentions, &image] {
        let task = Task::new(prompt.replace("$de", "$de\x01"))
            .in_folder(home.work_dir())
            .with_literal_prompt();
        Live::start(tmux.clone(), task).end().await.assert_reply("Done.");
        let requests = provider.requests();
        assert!(requests.iter().any(|sent| sent.prompt().trim().ends_with(prompt)), "{prompt}");
        assert!(!requests.iter().any(|sent| sent.mentions(HIDDEN)), "{prompt}");
    }
    assert!(!home.work_dir().join("ran").exists());
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn claude_takes_it_as_text() {
    let rig = claude::Rig::new(|_| Response::reply("Done.")).await;
    assert_only_text(rig.tmux(), &rig.home, &rig.provider).await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn codex_takes_it_as_text() {
    let rig = codex::Rig::new(|_| Response::reply("Done.")).await;
    assert_only_text(Tmux::codex(rig.codex()), &rig.home, &rig.provider).await;
}

#[tokio::test]
async fn a_program_that_is_already_running_cannot() {
    let (pane, task) =
        (shell("true").attach("unused", "%0"), Task::new("hi").with_literal_prompt());
    Live::start(pane, task).end().await.assert_failure(FailureKind::Unsupported, "literal");
}
