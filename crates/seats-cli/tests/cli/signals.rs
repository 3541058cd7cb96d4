//! SIGINT and SIGTERM cancel the run.

use seats_testkit::escape::{Escape, EscapeArtist};
use tokio::io::AsyncReadExt;
use tokio::process::Child;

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
