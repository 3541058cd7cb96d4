//! The live line, in a tmux server of the test's own.

use std::process::Command;

use seats_testkit::escape::EscapeArtist;
use tempfile::TempDir;

use crate::harness::*;

struct Terminal(TempDir);

impl Terminal {
    /// Runs a shell command, in which `$SEATS` and `$CLAUDE` are set, and then shows its status.
    fn running(command: &str) -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        let script = format!("trap : INT; {command}; echo status $?; exec sleep 120");
        terminal.tmux(&["new-session", "-d", "-x", "120", "sh", "-c", &script]);
        terminal
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux.env_remove("TMUX").env("SEATS", SEATS).env("CLAUDE", CLAUDE);
        tmux.env("XDG_STATE_HOME", self.0.path());
        tmux
    }

    fn tmux(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("tmux should be installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    async fn screen_with(&self, words: &str) -> String {
        let mut screen = String::new();
        until(|| {
            screen = self.tmux(&["capture-pane", "-p"]);
            screen.contains(words)
        })
        .await;
        screen.trim_end().to_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.command().arg("kill-server").output().ok();
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn one_line_shows_the_wait_and_is_gone_at_the_end() {
    let terminal = Terminal::running(
        r#"SCRIPT='trap "" TERM; exec sleep 120' "$SEATS" run claude hi --bin "$CLAUDE" --grace 1h"#,
    );
    let screen = terminal.screen_with("waiting for the model: ").await;
    assert!(screen.ends_with("of the window left") && screen.lines().count() == 1, "{screen}");

    terminal.tmux(&["send-keys", "C-c"]);
    terminal.screen_with("stopping; Ctrl-C").await;
    terminal.tmux(&["send-keys", "C-c"]);
    let screen = terminal.screen_with("status 130").await;
    assert!(screen.starts_with("seats: cancelled: ") && screen.lines().count() == 2, "{screen}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_paused_terminal_does_not_postpone_a_stall() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let worker = escape.args(false).remove(0);
    let run = format!(r#"read go; "$SEATS" run command --stall 5s -- sh {worker:?} stay"#);
    let terminal = Terminal::running(&run);
    terminal.tmux(&["send-keys", "C-s", "Enter"]);
    escape.ready().await;
    until(|| escape.survivors().is_empty()).await;
    terminal.tmux(&["send-keys", "C-q"]);
    terminal.screen_with("status 10").await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_reply_cannot_drive_the_terminal() {
    let reply = r"before\033[2J\033]0;title\007\rafter\n";
    let terminal = Terminal::running(&format!(r#""$SEATS" run command -- printf '{reply}'"#));
    assert_eq!(terminal.screen_with("status 0").await, "before [2J ]0;title  after\nstatus 0");
}
