//! SIGINT, SIGTERM and SIGHUP cancel the run.

use std::process::Stdio;

use seats_testkit::escape::{Escape, EscapeArtist};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::harness::*;

async fn start(artist: EscapeArtist) -> (Child, Escape) {
    let escape = artist.set_up().unwrap();
    let seats = seats("run command --json --grace 1h -- sh").args(escape.args(false)).spawn();
    escape.ready().await;
    (seats.unwrap(), escape)
}

#[tokio::test]
async fn either_signal_cancels() {
    for name in ["INT", "TERM"] {
        let (seats, escape) = start(EscapeArtist::DAEMON).await;
        signal(&seats, name);
        let ended = ended(seats).await;
        assert_eq!((ended.code, &ended.record()["outcome"]), (130, &"cancelled".into()));
        assert!(ended.last_words().starts_with("seats: cancelled: "), "{ended:?}");
        assert_eq!(escape.survivors(), [0; 0]);
    }
}

#[tokio::test]
async fn so_does_a_hang_up_unless_it_was_ignored() {
    for (disposition, code) in [("--default-signal=HUP", 130), ("--ignore-signal=HUP", 0)] {
        let folder = tempfile::tempdir().unwrap();
        let mut seats = Command::new("env");
        seats.args([disposition, SEATS]).args("run command --log-dir . -- sh -c".split(' '));
        seats.arg("touch ready; until [ -e go ]; do sleep 0.1; done").current_dir(&folder);
        seats.env("XDG_STATE_HOME", folder.path());
        let seats =
            seats.stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        until(|| folder.path().join("ready").exists()).await;
        signal(&seats, "HUP");
        if code == 0 {
            std::fs::write(folder.path().join("go"), "").unwrap();
        }
        assert_eq!(ended(seats).await.code, code);
        assert!(folder.path().join("command.jsonl").exists());
    }
}

#[tokio::test]
async fn a_second_hang_up_does_not_skip_the_grace_period() {
    let folder = tempfile::tempdir().unwrap();
    let mut seats = Command::new("env");
    seats.args(["--default-signal=HUP", SEATS]);
    seats.args("run command --grace 5m --log-dir . -- sh -c".split(' ')).current_dir(&folder);
    seats.env("XDG_STATE_HOME", folder.path());
    let tidy = "touch stopping; until [ -e go ]; do sleep 0.1; done; sleep 1; touch tidy; exit";
    seats.arg(format!("trap '{tidy}' TERM; touch ready; while :; do sleep 0.1; done"));
    let seats =
        seats.stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    for cue in ["ready", "stopping"] {
        until(|| folder.path().join(cue).exists()).await;
        signal(&seats, "HUP");
    }
    std::fs::write(folder.path().join("go"), "").unwrap();
    assert_eq!(ended(seats).await.code, 130);
    assert!(folder.path().join("tidy").exists());
}

#[tokio::test]
async fn a_second_signal_skips_the_grace_period() {
    let (seats, escape) = start(EscapeArtist::IGNORE_TERM_CHILD).await;
    signal(&seats, "INT");
    until(|| escape.survivors().len() == 1).await;
    signal(&seats, "INT");
    assert_eq!(ended(seats).await.code, 130);
    assert_eq!(escape.survivors(), [0; 0]);
}

#[tokio::test]
async fn a_signal_ends_a_reply_that_nobody_reads() {
    let mut seats = shell("", "seq 1000000").spawn().unwrap();
    let mut unread = seats.stdout.take().unwrap();
    soon(unread.read_u8()).await.unwrap();
    signal(&seats, "TERM");
    assert_eq!(ended(seats).await.code, 130);
}
