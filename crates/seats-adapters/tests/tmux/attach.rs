//! Panes that the user already has.

use seats_core::{FailureKind, Task};

use crate::rig::{Live, Pane, UsersServer, is_alive, shell, until};

fn attach(pane: &Pane, prompt: &str) -> Live {
    Live::start(shell("").attach(&pane.socket, &pane.id), Task::new(prompt))
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn the_prompt_is_typed_and_a_stop_kills_nothing() {
    let server = UsersServer::new();
    let pane = server.session("a", &["sed", "s/^/got /"]);
    let live = attach(&pane, "hello");
    pane.shows("got hello").await;
    live.cancel().await;

    assert!(is_alive(&pane.fact("pane_pid")));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_session_that_is_gone_is_not_taken_for_another() {
    let server = UsersServer::new();
    let (pane, other) = (server.session("a", &["cat"]), server.session("a-two", &["cat"]));
    let live = attach(&pane, "");
    live.pane().await;
    pane.run("kill-session", &[]);
    live.handle.nudge("hello").await.ok();
    live.end().await.assert_failure(FailureKind::Exited, "an unknown status");

    attach(&pane, "hello").end().await.assert_failure(FailureKind::Setup, "can't find pane");
    let by_name = Pane { id: "a".into(), ..pane };
    attach(&by_name, "hello").end().await.assert_failure(FailureKind::Setup, "not a pane's id");
    assert_eq!((other.text(), other.fact("session_name")), (String::new(), "a-two".to_owned()));
}

#[tokio::test]
#[ignore = "needs tmux: run scripts/test"]
async fn a_dead_pane_is_reported_and_not_typed_into() {
    let server = UsersServer::new();
    let pane = server.session("a", &["sh", "-c", "read line; exit 7"]);
    pane.run("set-option", &["-w", "remain-on-exit", "on"]);
    pane.run("send-keys", &["Enter"]);
    until("the pane is dead", || pane.fact("pane_dead") == "1").await;

    attach(&pane, "hello").end().await.assert_failure(FailureKind::Exited, "status 7");
    assert!(pane.fact("pane_dead") == "1" && !pane.text().contains("hello"));
}
