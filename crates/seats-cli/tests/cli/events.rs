//! The transcript of `seats run`, on stdout and in a file.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use seats_testkit::escape::EscapeArtist;
use serde_json::Value;

use crate::account::Rig;
use crate::harness::*;

/// The lines of one run, which must have no gap and end with the record.
#[track_caller]
pub(crate) fn whole_transcript(text: &str) -> Vec<Value> {
    let lines: Vec<Value> = text.lines().map(|line| line.parse().expect(line)).collect();
    assert!(lines.iter().zip(1..).all(|(line, seq)| line["seq"] == seq), "{text}");
    assert_eq!(lines.last().expect("there should be lines")["type"], "record", "{text}");
    lines
}

#[track_caller]
pub(crate) fn last_record(text: &str) -> Value {
    whole_transcript(text).pop().unwrap()["record"].take()
}

#[tokio::test]
async fn stdout_and_a_private_file_get_every_line() {
    let rig = Rig::new();
    let first = finish(rig.at(shell("--events --transcript all", "seq 300000"))).await;
    assert_eq!((first.code, &*first.stderr), (0, ""));
    let lines = whole_transcript(&first.stdout);
    let pieces = lines.iter().filter(|line| line["type"] == "tool_output");
    let output: String = pieces.map(|line| line["output"].as_str().unwrap()).collect();
    assert!(output == (1..=300_000).map(|number| format!("{number}\n")).collect::<String>());
    assert!(rig.read("all") == first.stdout);
    assert_eq!(fs::metadata(rig.path("all")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(rig.outcomes("command"), ["delivered"]);

    let second = finish(rig.at(claude("hi --transcript all --raw", "reply Done."))).await;
    assert_eq!(second.all(), (0, "Done.\n", ""));
    let added = whole_transcript(&rig.read("all")[first.stdout.len()..]);
    let is_result = |line: &Value| line["text"].as_str().unwrap().contains(r#""type":"result""#);
    assert!(added.iter().filter(|line| line["type"] == "raw").any(is_result), "{added:?}");
}

#[tokio::test]
async fn a_plain_command_that_fails_is_a_failed_call() {
    let lines = whole_transcript(&finish(shell("--events", "exit 3")).await.stdout);
    let call = lines.iter().find(|line| line["type"] == "tool_finished").unwrap();
    assert_eq!(call["status"], "failed");
}

#[tokio::test]
async fn a_run_that_starts_no_worker_still_ends_with_its_record() {
    for (words, code, kind) in [
        ("codex hi --bin /no/codex --events", 22, "not_installed"),
        ("codex hi --bin /no/codex --events --preflight", 22, "not_installed"),
        ("command --events --effort high -- true", 21, "unsupported"),
    ] {
        let ended = finish(seats(&format!("run {words}"))).await;
        let record = last_record(&ended.stdout);
        assert_eq!((ended.code, &record["failure"]["kind"]), (code, &kind.into()), "{ended:?}");
        assert_eq!(record["attempts"], 0);
    }
}

#[tokio::test]
async fn a_stdout_that_takes_nothing_loses_no_record_and_leaves_no_process() {
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let full = File::options().write(true).open("/dev/full").unwrap();
    for (stdout, code) in [(std::process::Stdio::from(closed), 0), (full.into(), 1)] {
        let (rig, escape) = (Rig::new(), EscapeArtist::DAEMON.set_up().unwrap());
        let script = format!("sh {:?} exit; echo done", escape.args(true)[0]);
        let mut seats = rig.at(shell("--events --transcript all --record record", &script));
        seats.stdout(stdout);
        let ended = finish(seats).await;
        assert!(ended.code == code && ended.stderr.contains("transcript_incomplete"), "{ended:?}");
        assert_eq!(last_record(&rig.read("all"))["outcome"], "ok");
        assert!(rig.read("record").contains("transcript_incomplete"));
        assert_eq!(rig.outcomes("command"), ["reply_lost"]);
        escape.ready().await;
        assert_eq!(escape.survivors(), [0; 0]);
    }
}
