//! How many tmux clients a run starts while it only waits, and that it still hears at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use seats_adapters::Tmux;
use seats_core::{Event, FailureKind, Task};
use seats_testkit::Response;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::rig::{Live, UsersServer, shell, until};
use crate::{claude, codex};

/// A spinner and a timer, until a line is typed.
const SPINNER: &str =
    r#"until read -t 0.1; do printf '\r%s Working (%ss)' $((n++ % 4)) $SECONDS; done"#;

/// A tmux that notes each of its clients.
struct Counted(TempDir);

impl Counted {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let bin = folder.path().join("tmux");
        fs::write(&bin, "#!/bin/sh\necho >>\"$0.clients\"\nexec tmux \"$@\"\n").unwrap();
        fs::set_permissions(bin, fs::Permissions::from_mode(0o755)).unwrap();
        Self(folder)
    }

    async fn start(&self, tmux: Tmux, task: Task) -> Live {
        let live = Live::start(tmux.bin(self.0.path().join("tmux")), task);
        live.event(|event| (*event == Event::TurnStarted).then_some(())).await;
        live
    }

    fn clients(&self) -> u64 {
        fs::metadata(self.0.path().join("tmux.clients")).unwrap().len()
    }

    /// Looking at every tick would take 40 clients in each of these spans.
    async fn falls_quiet(&self) {
        let mut counts = Vec::new();
        while counts.last().is_none_or(|clients| *clients > 4) {
            assert!(counts.len() < 15, "clients in each span: {counts:?}");
            let before = self.clients();
            sleep(Duration::from_secs(4)).await;
            counts.push(self.clients() - before);
        }
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_silent_or_spinning_command_is_seldom_looked_at_and_its_next_words_are_heard() {
    let launched = async |wait: &str| {
        let (tmux, folder) = (Counted::new(), TempDir::new().unwrap());
        let go = folder.path().join("go");
        let script = format!(
            "until [ -e {} ]; do {wait}; sleep 0.1; done; echo; echo woken; sleep 300",
            go.display()
        );
        let live = tmux.start(shell(&script), Task::new("")).await;
        tmux.falls_quiet().await;
        fs::write(go, "").unwrap();
        let is_woken =
            |it: &Event| matches!(it, Event::ToolOutput { text, .. } if text.contains("woken"));
        live.event(|event| is_woken(event).then_some(())).await;
        live.cancel().await;
    };
    tokio::join!(launched(":"), launched(r"printf '\r%s Working (%ss)' $((n++ % 4)) $SECONDS"));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn an_attached_pane_is_seldom_looked_at_and_left_as_it_was_and_its_end_is_seen() {
    let attached = async |script: &str| {
        let (tmux, server) = (Counted::new(), UsersServer::new());
        let pane = server.session("a", &["bash", "-c", &format!("{script}; exit 7")]);
        pane.run("set-option", &["-w", "remain-on-exit", "on"]);
        let live = tmux.start(shell("").attach(&pane.socket, &pane.id), Task::new("")).await;
        tmux.falls_quiet().await;
        assert_eq!([pane.fact("session_attached"), pane.fact("pane_pipe")], ["0", "0"]);
        pane.run("send-keys", &["Enter"]);
        until("the pane is dead", || pane.fact("pane_dead") == "1").await;
        live.end().await.assert_failure(FailureKind::Exited, "status 7");
    };
    tokio::join!(attached("read"), attached(SPINNER));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_spinner_of_an_agent_whose_model_hangs_is_seldom_looked_at() {
    let waits = async |agent: Tmux, task: Task| {
        let tmux = Counted::new();
        let live = tmux.start(agent, task).await;
        tmux.falls_quiet().await;
        assert!(!live.handle.has_ended());
        live.cancel().await;
    };
    let codex = codex::Rig::new(|_| Response::hang()).await;
    let claude = claude::Rig::new(|_| Response::hang()).await;
    tokio::join!(
        waits(Tmux::codex(codex.codex()), codex.task(codex::PROMPT)),
        waits(claude.tmux(), claude.task(claude::PROMPT)),
    );
}
