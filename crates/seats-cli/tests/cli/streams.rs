//! What reaches stdout and stderr, and streams that do not block.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;

/// The end for seats, which does not block, and the test's own.
fn non_blocking() -> (UnixStream, tokio::net::UnixStream) {
    let (theirs, ours) = tokio::net::UnixStream::pair().unwrap();
    (theirs.into_std().unwrap(), ours)
}

/// The same, with no room left to write anything but the dots that fill it.
fn full() -> (OwnedFd, tokio::net::UnixStream) {
    let (mut theirs, ours) = non_blocking();
    while theirs.write(&[b'.'; 1024]).is_ok() {}
    (theirs.into(), ours)
}

async fn read_late(mut stream: tokio::net::UnixStream) -> String {
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut text = String::new();
    soon(stream.read_to_string(&mut text)).await.unwrap();
    text.trim_start_matches('.').to_owned()
}

#[tokio::test]
async fn streams_that_do_not_block_lose_nothing() {
    let late = async |words: &str, input: &str| {
        let ((stdin, mut writer), (stdout, out), (stderr, err)) = (non_blocking(), full(), full());
        let mut command = seats(words);
        let mut seats = command.stdin(OwnedFd::from(stdin)).stdout(stdout).stderr(stderr).spawn();
        drop(command);
        tokio::time::sleep(Duration::from_secs(1)).await;
        // It need not read its input.
        writer.write_all(input.as_bytes()).await.ok();
        drop(writer);
        let (out, err) = tokio::join!(read_late(out), read_late(err));
        (soon(seats.as_mut().unwrap().wait()).await.unwrap().code().unwrap(), out, err)
    };
    let long = "a line\n".repeat(100_000);
    let (ran, classified, wrong) = tokio::join!(
        late("run command - -- cat", &long),
        late("classify", r#"{"idleStreak": 2} []"#),
        late("report --hour", ""),
    );
    assert!(ran == (0, long, String::new()), "{}: {}", ran.0, ran.2);
    assert_eq!((classified.0, &*classified.1), (2, "{\"state\": \"STALLED\"}\n"));
    assert!(classified.2.contains("object 2") && wrong.2.contains("--hours"), "{wrong:?}");
}

#[tokio::test]
async fn a_pipe_gets_the_exact_reply_and_stderr_only_text() {
    let text = "a\x1b[2J\u{9b}b\u{202e}c\r\n";
    assert_eq!(feed(shell("-", "cat"), text).await.all(), (0, text, ""));
    let failed = feed(shell("-", "tee /dev/stderr; exit 1"), text).await;
    assert!(failed.stderr.starts_with("| a [2J b c\n"), "{failed:?}");
    let wrong = finish(seats("run \u{9b}2J\u{202e}")).await;
    for stderr in [failed.stderr, wrong.stderr] {
        assert!(stderr.contains("2J") && stderr.is_ascii(), "{stderr:?}");
    }
}

#[tokio::test]
async fn quoted_stdout_shows_no_credential() {
    let mut seats = shell("--preflight --credential LOGIN", "echo $DEPLOY_TOKEN $LOGIN; exit 1");
    seats.env("DEPLOY_TOKEN", "correct-horse-battery").env("LOGIN", "staple");
    let failed = finish(seats).await;
    assert!(failed.stderr.starts_with("| [redacted] [redacted]\n"), "{failed:?}");
}
