//! The live line, in a tmux server of the test's own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use seats_testkit::escape::EscapeArtist;
use tempfile::TempDir;

use crate::harness::*;

pub(crate) struct Terminal(TempDir);

impl Terminal {
    /// Runs a shell command, in which `$SEATS` and `$CLAUDE` are set, and then shows its status.
    fn running(command: &str) -> Self {
        Self::with_env(command, [("", ""); 0])
    }

    pub(crate) fn with_env(
        command: &str,
        env: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        let script = format!("trap : INT; {command}; echo status $?; exec sleep 120");
        let mut tmux = terminal.command();
        tmux.args(["new-session", "-d", "-x", "200", "-y", "100", "sh", "-c", &script]).envs(env);
        assert!(tmux.current_dir(&terminal.0).status().expect("tmux is needed").success());
        terminal
    }

    /// A file in the command's working folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn touch(&self, name: &str) {
        std::fs::write(self.path(name), "").unwrap();
    }

    pub(crate) fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    /// Types a line, or a key such as `C-d`, once the prompt waits for it.
    pub(crate) async fn answer(&self, prompt: &str, line: &str) {
        let before = self.prompt(prompt).await;
        self.keys(&[line, "Enter"][..if line.starts_with("C-") { 1 } else { 2 }]);
        self.screen_that(|screen| screen != before).await;
    }

    pub(crate) async fn prompt(&self, prompt: &str) -> String {
        self.screen_that(|screen| screen.ends_with(prompt)).await
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        tmux.env("SEATS", SEATS).env("CLAUDE", CLAUDE);
        tmux.env("XDG_STATE_HOME", self.0.path());
        tmux
    }

    pub(crate) fn tmux(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("tmux should be installed");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) async fn screen_with(&self, words: &str) -> String {
        self.screen_that(|screen| screen.contains(words)).await
    }

    pub(crate) async fn screen_that(&self, is_ready: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        until(|| {
            screen = self.tmux(&["capture-pane", "-p"]).trim_end().to_owned();
            is_ready(&screen)
        })
        .await;
        screen
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(screen) = self.command().args(["capture-pane", "-p"]).output()
        {
            eprintln!("{}", String::from_utf8_lossy(&screen.stdout).trim_end());
        }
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
