use std::process::Command;
use std::time::{Duration, Instant};

use seats_testkit::{AgentHome, Response};

use crate::harness::{Cli, PROMPT, TIME_LIMIT, once};

/// A CLI in a tmux server of its own, which ends when this is dropped.
struct Pane(AgentHome);

impl Pane {
    fn open(home: AgentHome) -> Self {
        let pane = Self(home);
        let bin = pane.0.bin();
        pane.tmux(&["new-session", "-d", "-x120", "-y50", bin.to_str().unwrap(), PROMPT]);
        pane
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut command = Command::new("tmux");
        command.arg("-S").arg(self.0.home_dir().join("tmux")).args(args);
        command.env_clear().envs(self.0.env()).current_dir(self.0.work_dir());
        String::from_utf8_lossy(&command.output().expect("tmux should run").stdout).into_owned()
    }

    async fn wait_for(&self, text: &str) {
        let started = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if screen.contains(text) {
                return;
            }
            assert!(started.elapsed() < TIME_LIMIT / 3, "no {text:?} in:\n{screen}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

impl Drop for Pane {
    fn drop(&mut self) {
        // Waits for the CLI to go, or its last writes would bring the deleted home back.
        let pid = self.tmux(&["display-message", "-p", "#{pane_pid}"]);
        let script = r#"kill "$1"; for _ in $(seq 50); do kill -0 "$1" || break; sleep 0.1; done"#;
        let _ = Command::new("sh").args(["-c", script, "sh", pid.trim()]).output();
        self.tmux(&["kill-server"]);
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn a_first_run_has_no_dialogs_and_its_title_request_stays_aside() {
    for cli in Cli::BOTH {
        let provider =
            once(Response::reply("All is well.").paced(Duration::from_millis(500))).await;
        let pane = Pane::open(cli.home(provider.url()));
        pane.wait_for("All is well.").await;
        let requests = provider.requests();
        assert!(matches!(&requests[..], [only] if only.prompt() == PROMPT), "{requests:#?}");
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn even_a_harmless_command_can_need_approval() {
    for (cli, question) in
        [(Cli::Codex, "Would you like to run"), (Cli::Claude, "Do you want to proceed?")]
    {
        let provider = once(Response::new().shell_needing_approval("echo hello")).await;
        let pane = Pane::open(cli.home(provider.url()).asking_for_approval().unwrap());
        pane.wait_for(question).await;
    }
}
