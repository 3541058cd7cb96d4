//! What stands between a nudge and a program, played by shell scripts.

use std::fs;

use seats_core::Task;
use tempfile::TempDir;

use crate::rig::{Live, shell};

const NUDGE: &str = "Please carry on from where you stopped, and say so when you have finished.";

/// Nudges a script that logs its keys to `keys`, and returns them with why the nudge failed.
async fn failed_nudge(script: &str, draft: &str) -> (String, String) {
    let folder = TempDir::new().unwrap();
    let script = format!("stty raw -echo; : >keys; printf 'ready\\r\\n'; {script}");
    let live = Live::start(shell(&script), Task::new("").in_folder(folder.path()));
    let pane = live.pane().await;
    pane.shows("ready").await;
    pane.run("send-keys", &["-l", draft]);
    pane.shows(draft).await;

    live.handle.nudge(NUDGE).await.unwrap();
    let reason = live.undelivered().await;
    live.cancel().await;
    (fs::read_to_string(folder.path().join("keys")).unwrap(), reason)
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn enter_is_pressed_once_at_most_and_only_on_the_whole_message() {
    let (lost_enter, lost_head, dialog, draft) = tokio::join!(
        failed_nudge(r"tee keys | stdbuf -o0 tr -d '\r'", ""),
        failed_nudge("tee keys | { dd bs=1 count=7 of=/dev/null status=none; cat; }", ""),
        failed_nudge("printf '\\033[Aready to delete it all [Y/n] '; cat >keys", ""),
        failed_nudge("tee keys", "half a thought"),
    );
    let outcome = |keys: &str, reason: &str| (keys.to_owned(), reason.to_owned());
    let no_effect = "Enter was pressed once, to no known effect";
    assert_eq!(lost_enter, outcome(&format!("{NUDGE}\r"), no_effect));
    assert_eq!(lost_head, outcome(NUDGE, "the text did not arrive whole"));
    assert_eq!(dialog, outcome("", "a dialog is open: ready to delete it all [Y/n]"));
    assert_eq!(draft, outcome("half a thought", "the input box holds a person's draft"));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_nudge_leaves_copy_mode_and_arrives_as_text() {
    let live = Live::start(shell(r#"read -r line; echo "got $line""#), Task::new(""));
    let pane = live.pane().await;
    pane.run("copy-mode", &[]);
    assert_eq!(pane.fact("pane_in_mode"), "1");

    live.handle.nudge("C-c\n#{pid} \x1b[201~;").await.unwrap();
    let ended = live.end().await;
    ended.assert_reply("got C-c #{pid} [201~;\n");
    ended.assert_delivered();
}
