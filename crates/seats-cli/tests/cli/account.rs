//! The turn log, the record and the notices of `seats run`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::harness::*;

/// A folder that is a run's working directory and state folder, and holds its job summary.
pub(crate) struct Rig(TempDir);

impl Rig {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn at(&self, mut seats: Command) -> Command {
        seats.current_dir(&self.0).env("XDG_STATE_HOME", self.0.path());
        seats.env("GITHUB_STEP_SUMMARY", "summary");
        seats
    }

    fn shell(&self, options: &[&str], script: &str) -> Command {
        let mut seats = self.at(seats("run command"));
        seats.args(options).args(["--", "sh", "-c", script]);
        seats
    }

    pub(crate) fn path(&self, file: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    fn lines(&self, file: &str) -> Vec<Value> {
        self.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn outcomes(&self, seat: &str) -> Vec<Value> {
        let lines = self.lines(&format!("seats/turns/{seat}.jsonl"));
        lines.iter().map(|line| line["outcome"].clone()).collect()
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        fn within(path: PathBuf) -> Vec<PathBuf> {
            let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
            entries.flat_map(|entry| within(entry.unwrap().path())).collect()
        }
        within(self.0.path().to_owned())
    }
}

#[tokio::test]
async fn the_line_says_what_became_of_the_reply() {
    let rig = Rig::new();
    for script in ["echo hi", "true", "false"] {
        finish(rig.shell(&[], script)).await;
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    // More than a pipe holds, in case a child of another test still has a copy of the reader.
    let mut unread = rig.shell(&[], "seq 100000");
    unread.stdout(writer);
    assert_eq!(finish(unread).await.all(), (0, "", ""));
    assert_eq!(rig.outcomes("command"), ["delivered", "silent", "failed", "reply_lost"]);
}

#[tokio::test]
async fn a_warning_reaches_stderr_the_record_the_log_and_the_report() {
    let rig = Rig::new();
    let ended =
        finish(rig.at(claude("work --json", r#"echo '{"type":"novel"}'; reply done"#))).await;
    assert_eq!((ended.code, &ended.record()["warnings"]), (0, &json!(["protocol_drift"])));
    assert!(ended.stderr.contains("warning: protocol_drift: "), "{ended:?}");

    let report = finish(rig.at(seats("report --json"))).await.record();
    assert_eq!(report["agents"]["claude"]["turn_warnings"], json!({"protocol_drift": 1}));
    let text = finish(rig.at(seats("report"))).await.stdout;
    assert!(text.contains("Warning         Turns\nprotocol_drift      1\n"), "{text}");
}

#[tokio::test]
async fn a_signal_leaves_a_cancelled_line() {
    let rig = Rig::new();
    let seats = rig.shell(&[], "echo >began; exec sleep 600").spawn().unwrap();
    until(|| !rig.read("began").is_empty()).await;
    signal(&seats, "TERM");
    assert_eq!(ended(seats).await.code, 130);
    assert_eq!(rig.outcomes("command"), ["cancelled"]);
}

#[tokio::test]
async fn a_signal_during_delivery_leaves_a_lost_reply() {
    let rig = Rig::new();
    let mut seats = rig.shell(&[], "seq 1000000").spawn().unwrap();
    let mut unread = seats.stdout.take().unwrap();
    soon(unread.read_u8()).await.unwrap();
    signal(&seats, "TERM");
    assert_eq!(ended(seats).await.code, 130);
    assert_eq!(rig.outcomes("command"), ["reply_lost"]);
}

#[tokio::test]
async fn with_no_state_folder_the_log_is_in_the_home() {
    let rig = Rig::new();
    let mut seats = rig.shell(&[], "echo hi");
    seats.env_remove("XDG_STATE_HOME").env("HOME", rig.0.path());
    finish(seats).await;
    assert_eq!(rig.files(), [rig.0.path().join(".local/state/seats/turns/command.jsonl")]);
}

#[tokio::test]
async fn many_processes_share_a_seat_in_a_chosen_folder() {
    let rig = Rig::new();
    let start = |_| rig.shell(&["--seat", "ann", "--log-dir", "a/b"], "echo hi").spawn().unwrap();
    for seats in Vec::from_iter((0..16).map(start)) {
        assert_eq!(ended(seats).await.all(), (0, "hi\n", ""));
    }
    assert_eq!((rig.lines("a/b/ann.jsonl").len(), rig.files().len()), (16, 1));
}

#[tokio::test]
async fn a_missing_program_gets_a_record_and_a_notice_but_no_line() {
    let rig = Rig::new();
    let mut seats = rig.at(seats("run codex hi --bin ./absent --trigger cron --record record"));
    seats.args(["--job-summary", "--on-failure", "cat >notice"]);
    assert_eq!(finish(seats).await.code, 22);
    let record = &rig.lines("record")[0];
    assert_eq!([&record["seat"], &record["trigger"]], ["codex", "cron"]);
    assert!(rig.read("summary").starts_with("### ` codex `: not_installed\n"));
    assert_eq!(rig.lines("notice")[0]["failure"], "not_installed");
    assert!(rig.outcomes("codex").is_empty());
}

#[tokio::test]
async fn a_missing_fallback_is_recorded_before_any_work() {
    let rig = Rig::new();
    let mut seats = rig.at(claude("hi --fallback codex --record record", "touch started"));
    seats.env("PATH", "/no");
    let ended = finish(seats).await;

    assert!(ended.stderr.contains("not_installed: the fallback cannot start"), "{ended:?}");
    assert_eq!((ended.code, &*ended.stdout), (22, ""));
    assert_eq!(rig.lines("record")[0]["attempts"], 0);
    assert!(!rig.0.path().join("started").exists());
}

#[tokio::test]
async fn the_acknowledgement_is_first_and_may_fail() {
    let rig = Rig::new();
    let options = ["--acknowledge", "echo $SEATS_SEAT >seen; false", "--on-failure", "echo >told"];
    let ended = finish(rig.shell(&options, "cat seen")).await;
    assert_eq!((ended.code, &*ended.stdout, &*rig.read("told")), (0, "command\n", ""));
    assert!(ended.stderr.starts_with("seats: could not acknowledge the run: "), "{ended:?}");
}

#[tokio::test]
async fn notices_go_down_the_chain_and_the_failure_has_the_last_word() {
    let rig = Rig::new();
    let chain = ["false", "cat >second", "cat >third"].map(|script| ["--on-failure", script]);
    let options = [chain.as_flattened(), &["--record", ".", "--log-dir", "/dev/null/x"]].concat();
    let ended = finish(rig.shell(&options, "exit 3")).await;
    assert!(ended.code == 12 && ended.last_words().starts_with("seats: exited: "), "{ended:?}");
    assert_eq!(ended.stderr.matches("seats: could not ").count(), 3, "{ended:?}");
    assert_eq!(rig.lines("second")[0]["failed_channels"], json!(["on-failure-1"]));
    assert_eq!(rig.read("third"), "");
}

#[tokio::test]
async fn the_preflight_wants_exactly_one_credential() {
    for (values, code) in [(["", ""], 23), (["a", ""], 0), (["a", "b"], 28)] {
        let rig = Rig::new();
        let options = ["--preflight", "--credential", "ONE", "--credential", "TWO"];
        let mut seats = rig.shell(&options, "echo >ran");
        seats.envs(["ONE", "TWO"].into_iter().zip(values));
        assert_eq!((finish(seats).await.code, rig.read("ran").is_empty()), (code, code != 0));
    }
}

#[tokio::test]
async fn options_that_cannot_work_are_mistakes() {
    for options in ["--job-summary", "--credential A", "--preflight --credential sk-pasted"] {
        let mut seats = shell(options, "true");
        seats.env_remove("GITHUB_STEP_SUMMARY");
        let ended = finish(seats).await;
        assert!(ended.code == 2 && !ended.stderr.contains("sk-pasted"), "{ended:?}");
    }
}
