//! `seats execute`, with a script for an action.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::harness::*;

const POLICY: &str = r#"state = "state"
[action.comment]
command = ["./shell", "comment.sh"]
per_day = 3
"#;

const COMMENT: &str = r#"{"action": "comment", "text": "$(touch oops)"}"#;
const WAITS: &str = "until [ -e go ]; do sleep 0.05; done";

struct Rig(TempDir);

impl Rig {
    /// The action adds its request to `comments`, and `then` does the rest.
    fn new(policy: &str, then: &str) -> Self {
        let rig = Self(tempfile::tempdir().unwrap());
        symlink("/bin/sh", rig.0.path().join("shell")).unwrap();
        rig.write("policy.toml", policy);
        rig.write("comment.sh", &format!("cat >>comments\n{then}"));
        rig
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn comments(&self) -> usize {
        self.read("comments").lines().count()
    }

    fn command(&self, words: &str) -> Command {
        let mut seats = seats(&format!("execute --json {words}"));
        seats.arg(self.0.path().join("policy.toml"));
        seats
    }

    async fn start(&self, batch: &str, comments: usize) -> Child {
        let mut seats = self.command(&format!("--apply --batch {batch}")).spawn().unwrap();
        seats.stdin.take().unwrap().write_all(reply(comments).as_bytes()).await.unwrap();
        seats
    }

    async fn apply(&self, batch: &str, comments: usize) -> Ended {
        ended(self.start(batch, comments).await).await
    }
}

fn reply(comments: usize) -> String {
    format!("```supervisor-actions\n{}```\n", format!("{COMMENT}\n").repeat(comments))
}

fn statuses(ended: &Ended) -> Value {
    ended.record()["requests"].as_array().unwrap().iter().map(|r| r["status"].clone()).collect()
}

#[tokio::test]
async fn a_batch_is_previewed_without_trace_and_applied_once() {
    let rig = Rig::new(POLICY, r#"echo "$SEATS_BATCH $SEATS_REQUEST" >>places"#);
    let previewed = feed(rig.command("--batch b"), reply(2)).await;
    assert_eq!((previewed.code, statuses(&previewed)), (0, json!(["planned", "planned"])));
    assert_eq!(fs::read_dir(&rig.0).unwrap().count(), 3);

    for repeated in [false, true] {
        let applied = rig.apply("b", 2).await;
        assert_eq!((applied.code, &applied.record()["repeated"]), (0, &json!(repeated)));
    }
    assert_eq!(rig.read("comments"), format!("{COMMENT}\n{COMMENT}\n"));
    assert_eq!(rig.read("places"), "b 1\nb 2\n");
    assert_eq!(rig.apply("b", 1).await.record()["refusal"]["kind"], "reused_id");
    assert_eq!(feed(rig.command("--batch c"), reply(2)).await.code, 3);
    assert_eq!(feed(rig.command("--batch c"), b"no block \xff").await.code, 0);
    let garbled = b"```supervisor-actions\n{\"action\": \"log\", \"a\": \"\xff\"}\n```";
    assert_eq!(feed(rig.command("--batch c"), garbled).await.code, 3);
}

#[tokio::test]
async fn a_command_that_fails_or_overruns_ends_the_batch() {
    let failed = Rig::new(POLICY, "echo no such ticket >&2; exit 1").apply("b", 2).await;
    assert_eq!((failed.code, statuses(&failed)), (4, json!(["failed", "skipped"])));
    assert!(failed.last_words().contains("no such ticket"), "{failed:?}");
    let slow = Rig::new(&format!("{POLICY}timeout = '200ms'"), WAITS).apply("b", 2).await;
    assert_eq!((slow.code, statuses(&slow)), (4, json!(["unknown", "skipped"])));
}

#[tokio::test]
async fn a_command_that_a_signal_kills_is_unknown() {
    let killed = Rig::new(POLICY, "kill -KILL $$").apply("b", 2).await;
    assert_eq!((killed.code, statuses(&killed)), (4, json!(["unknown", "skipped"])));
}

#[tokio::test]
async fn an_action_that_is_stopped_has_ended_by_the_time_it_is_reported() {
    let lingers =
        format!("exec 2>&-; trap 'sleep 1; echo yes >ended; exit' TERM; echo yes >began; {WAITS}");
    let stopped = async |timeout: &str, how: &str| {
        let rig = Rig::new(&format!("{POLICY}timeout = '{timeout}'"), &lingers);
        let mut seats = rig.start("b", 2).await;
        until(|| !rig.read("began").is_empty()).await;
        match how {
            "TERM" => signal(&seats, how),
            "KILL" => {
                seats.kill().await.unwrap();
                seats = rig.start("b", 2).await;
            }
            _ => {}
        }
        let ended = ended(seats).await;
        assert_eq!(statuses(&ended), json!(["unknown", "skipped"]), "{how}");
        assert_eq!(rig.read("ended"), "yes\n", "{how}");
        ended.code
    };
    let codes =
        tokio::join!(stopped("5s", "timeout"), stopped("1h", "TERM"), stopped("1h", "KILL"));
    assert_eq!(codes, (4, 130, 4));
}

#[tokio::test]
async fn a_journal_that_was_emptied_or_deleted_repeats_nothing() {
    let rig = Rig::new(POLICY, "");
    assert_eq!(rig.apply("b", 1).await.code, 0);
    let journal = rig.0.path().join("state/journal.sqlite");
    for damage in [|file| fs::write(file, ""), fs::remove_file] {
        damage(&journal).unwrap();
        for words in ["--batch b", "--batch b --apply"] {
            let refused = feed(rig.command(words), reply(1)).await;
            assert!(refused.code == 2 && refused.stderr.contains("start over"), "{refused:?}");
        }
    }
    assert_eq!(rig.comments(), 1);
}

#[tokio::test]
async fn a_reply_in_another_encoding_is_applied_alike_or_refused() {
    let rig = Rig::new(POLICY, "");
    let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    };
    let marked = format!("\u{feff}{}", reply(1));
    for (batch, bytes, code) in [
        ("le", wide(&marked, u16::to_le_bytes), 0),
        ("be", wide(&marked, u16::to_be_bytes), 0),
        ("unmarked", wide(&reply(1), u16::to_le_bytes), 3),
        ("cr", marked.replace('\n', "\r").into(), 0),
    ] {
        let ended = feed(rig.command(&format!("--apply --batch {batch}")), bytes).await;
        assert_eq!(ended.code, code, "{batch}: {ended:?}");
    }
    assert_eq!(rig.read("comments"), format!("{COMMENT}\n").repeat(3));
}

#[tokio::test]
async fn a_token_in_a_request_or_an_error_is_neither_shown_nor_journalled() {
    let rig = Rig::new(POLICY, "echo refused $DEPLOY_TOKEN >&2; exit 1");
    let mut seats = rig.command("--apply --batch b");
    seats.env("DEPLOY_TOKEN", "correct-horse-battery");
    let ended = feed(seats, reply(1).replace("oops", "correct-horse-battery")).await;
    let journal = fs::read(rig.0.path().join("state/journal.sqlite")).unwrap();
    let kept = format!("{ended:?} {}", String::from_utf8_lossy(&journal));
    assert!(kept.contains("refused [redacted]") && !kept.contains("horse"), "{ended:?}");
    assert!(rig.read("comments").contains("correct-horse-battery"));
}

#[tokio::test]
async fn an_action_cut_short_by_sigkill_is_unknown_and_never_repeated() {
    let rig = Rig::new(POLICY, &format!("[ $SEATS_REQUEST = 1 ] || {WAITS}"));
    let mut doomed = rig.start("b", 3).await;
    until(|| rig.comments() == 2).await;
    doomed.kill().await.unwrap();
    rig.write("go", "");
    for _ in 0..2 {
        let again = rig.apply("b", 3).await;
        assert_eq!((again.code, statuses(&again)), (4, json!(["done", "unknown", "skipped"])));
    }
    assert_eq!((rig.apply("c", 2).await.code, rig.apply("c", 1).await.code), (3, 0));
    assert_eq!(rig.comments(), 3);
}

#[tokio::test]
async fn any_later_batch_reports_a_crash_and_frees_the_caps_behind_it() {
    let rig = Rig::new(POLICY, WAITS);
    let mut doomed = rig.start("b", 3).await;
    until(|| rig.comments() == 1).await;
    doomed.kill().await.unwrap();
    rig.write("go", "");
    let later = rig.apply("c", 2).await;
    assert_eq!((later.code, rig.comments()), (0, 3), "{later:?}");
    assert!(later.stderr.contains("earlier batch `b`, unknown: request 1"), "{later:?}");
}

#[tokio::test]
async fn a_second_executor_of_a_batch_waits_for_the_first() {
    let rig = Rig::new(POLICY, WAITS);
    let first = rig.start("b", 2).await;
    until(|| rig.comments() == 1).await;
    let mut second = rig.start("b", 2).await;
    assert_eq!(rig.apply("other", 2).await.code, 3, "the whole batch should be reserved");
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    assert!(second.try_wait().unwrap().is_none());
    rig.write("go", "");
    assert_eq!((ended(first).await.code, ended(second).await.code, rig.comments()), (0, 0, 2));
}

#[tokio::test]
async fn concurrent_executors_share_a_cap() {
    let rig = Rig::new(POLICY, "");
    let (mut racers, mut codes) = (Vec::new(), Vec::new());
    for batch in 0..8 {
        racers.push(rig.start(&batch.to_string(), 1).await);
    }
    for racer in racers {
        codes.push(ended(racer).await.code);
    }
    codes.sort_unstable();
    assert_eq!((codes, rig.comments()), (vec![0, 0, 0, 3, 3, 3, 3, 3], 3));
}

#[tokio::test]
async fn a_wrong_policy_is_named_with_its_line() {
    for (policy, problem) in [
        ("[action.a]\nper_week = 1", "line 2: unknown field `per_week`"),
        ("\n[action.a]\nper_day = 1", "line 2: in [action.a], `command` is missing"),
        ("[action.a]\ncommand = []", "must name a program"),
        ("[action.a]\ncommand = ['./missing']", "missing"),
        ("[action.log]\ntimeout = 'off'", "cannot be off"),
        ("[action.resume_pipeline]", "no pipeline to act on"),
        ("[pipeline]\na = 'plan.toml'", "line 2: no action uses"),
        ("[action.resume_pipeline]\n[pipeline]\na = 'plan.toml'", "line 3: "),
    ] {
        let wrong = feed(Rig::new(policy, "").command("--batch b"), "").await;
        assert!(wrong.code == 2 && wrong.stderr.contains(problem), "{policy}: {wrong:?}");
    }
}
