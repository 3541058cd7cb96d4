//! A plain command in a private server.

use std::fs;
use std::time::Duration;

use seats_adapters::{Command, Tmux};
use seats_core::{FailureKind, Run, Task};
use seats_testkit::escape::EscapeArtist;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::rig::{Live, is_alive, policy, shell, tmux, until};

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_task_applies_and_the_exit_status_decides() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("here"), "").unwrap();
    let task = Task::new("").in_folder(folder.path()).with_env("WORD", "#{pid};");
    let ended = Live::start(shell("test -t 0 && ls && echo $WORD"), task).end().await;
    ended.assert_reply("here\n#{pid};\n");

    let ended = Live::start(shell("echo oh no >&2; exit 3"), Task::new("")).end().await;
    ended.assert_failure(FailureKind::Exited, "status 3: oh no");

    let ended = Live::start(shell("seq 100000"), Task::new("")).end().await;
    assert_eq!(ended.record.reply.unwrap().lines().count(), 100_000);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_last_lines_arrive_on_a_busy_machine() {
    let one_after_another = || async {
        for _ in 0..20 {
            let ended = Live::start(shell("seq 3000"), Task::new("")).end().await;
            assert_eq!(ended.record.reply.unwrap().lines().count(), 3000);
        }
    };
    (0..12).map(|_| one_after_another()).collect::<JoinSet<_>>().join_all().await;
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_long_prompt_arrives_as_text() {
    let folder = TempDir::new().unwrap();
    let lines = "C-c\nEnter\n-t x ; kill-server ;\n#{pane_id} $(touch ran) é\n\n".repeat(100);
    let brief = lines + &"long ".repeat(2000) + "\n";
    let task = Task::new(format!("\x03{brief}")).in_folder(folder.path());
    let ended = Live::start(shell("cat >brief"), task).end().await;

    assert!(ended.record.failure.is_none(), "{ended:#?}");
    assert_eq!(fs::read_to_string(folder.path().join("brief")).unwrap(), brief);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn output_and_computing_are_progress_but_a_spinner_is_not() {
    let run = |script| {
        let policy = policy().stall(Duration::from_secs(4));
        Live::of(Run::new(shell(script), Task::new("")).policy(policy)).end()
    };
    let (spinner, counter, computer) = tokio::join!(
        run(
            r"while :; do for c in ⠋ ⠙ ⠹; do printf '\r%s Working %ds' $c $SECONDS; read -t .3; done; done"
        ),
        run("while ((SECONDS < 8)); do echo $SECONDS; read -t .3; done; true"),
        run("while ((SECONDS < 8)); do :; done"),
    );
    spinner.assert_failure(FailureKind::Stuck, "");
    assert!(counter.record.failure.is_none(), "{counter:#?}");
    computer.assert_reply("");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn output_that_changes_nothing_does_not_hide_a_commands_writes() {
    let folder = tempfile::tempdir().unwrap();
    let script =
        r"while ((SECONDS < 25)); do printf '\rcopying'; echo x >>copy; read -t .3; done; true";
    let run = Run::new(shell(script), Task::new("").in_folder(folder.path()));
    let ended = Live::of(run.policy(policy().stall(Duration::from_secs(10)))).end().await;
    assert!(ended.record.failure.is_none(), "{ended:#?}");
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_stop_or_a_drop_leaves_nothing() {
    for is_dropped in [false, true] {
        let escape = EscapeArtist::GRANDCHILD.set_up().unwrap();
        let command = Command::new(escape.program()).args(escape.args(false));
        let live = Live::start(Tmux::command(command), Task::new(""));
        let pane = live.pane().await;
        let (server, folder) = (pane.fact("pid"), pane.socket.parent().unwrap());
        escape.ready().await;

        if is_dropped {
            live.abort();
            until("the folder is gone", || !folder.exists()).await;
        } else {
            live.cancel().await;
        }
        assert!(escape.survivors().is_empty() && !folder.exists());
        until("the server is gone", || !is_alive(&server)).await;
    }
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_persons_window_survives() {
    let live = Live::start(shell("read"), Task::new(""));
    let pane = live.pane().await;
    let window = tmux(&pane.socket, &["new-window", "-PF#{pane_id}", "sleep", "120"]);
    live.cancel().await;

    let left = tmux(&pane.socket, &["list-panes", "-aF#{pane_id}"]);
    tmux(&pane.socket, &["kill-server"]);
    fs::remove_dir_all(pane.socket.parent().unwrap()).unwrap();
    assert_eq!(left, window);
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_missing_tmux_is_named() {
    let ended = Live::start(shell("true").bin("no-such-tmux"), Task::new("")).end().await;
    ended.assert_failure(FailureKind::NotInstalled, "no-such-tmux");
}
