//! Input without end, and files with too much in them.

use std::fs;

use crate::harness::*;

#[track_caller]
fn assert_refused(ended: &Ended, words: &str) {
    let Ended { code, stderr, .. } = ended;
    assert!(*code == 2 && stderr.contains(words) && stderr.len() < 1500, "{code}: {stderr:.2000}");
}

/// Runs the command in a folder that has this `file.toml`.
async fn with_file(words: &str, text: &str) -> Ended {
    let (folder, mut seats) = (tempfile::tempdir().unwrap(), seats(words));
    fs::write(folder.path().join("file.toml"), text).unwrap();
    seats.current_dir(&folder);
    feed(seats, "").await
}

#[tokio::test]
async fn endless_input_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("policy.toml"), "state = 'state'").unwrap();
    for (command, pattern, words) in [
        ("classify", "\n", "1 MiB"),
        ("classify", "\0", "not text"),
        ("execute policy.toml --batch b", "y\n", "16 MiB"),
        ("run command - -- true", "\0", "64 MiB"),
        ("pipeline status /dev/stdin", "#\n", "4 MiB"),
    ] {
        let mut seats = seats(command);
        seats.current_dir(&folder);
        assert_refused(&feed_for_ever(seats, pattern).await, words);
    }
}

#[tokio::test]
async fn a_refusal_quotes_only_the_ends_of_a_long_mistake() {
    let long = "x".repeat(100_000);
    let ended = feed(seats("classify"), format!(r#"{{"working": "{long}"}}"#)).await;
    assert_refused(&ended, "expected a boolean");
    let ended = with_file("execute file.toml --batch b", &format!("{long} = 1")).await;
    assert_refused(&ended, "expected one of");
}

#[tokio::test]
async fn a_pipeline_file_is_counted_before_its_parts_are_tried() {
    let head = "worker.agent = 'codex'\npacket = { id = 'id', repository = '.', task = 't' }\n";
    let phase = |id: &str| format!("[[phase]]\nid = '{id}'\nprompt = 'p'\n");
    // Each begins with a mistake, which trying the parts in order would find first.
    let phases = format!("{head}{}", phase("").repeat(1001));
    assert_refused(&with_file("pipeline status file.toml", &phases).await, "1000 phases");
    let rules = format!("{head}grant.write = [{}]\n{}", "'..',".repeat(4001), phase("a"));
    assert_refused(&with_file("pipeline status file.toml", &rules).await, "at most 4000");
}

#[tokio::test]
async fn a_policy_is_counted_before_its_parts_are_tried() {
    for part in ["action.a{} = {}", "pipeline.a{} = 'absent'"] {
        let parts = (0..1001).map(|number| part.replacen("{}", &number.to_string(), 1) + "\n");
        let ended = with_file("execute file.toml --batch b", &parts.collect::<String>()).await;
        assert_refused(&ended, "at most 1000");
    }
}
