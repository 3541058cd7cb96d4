//! The contract of `seats run`.

use std::fs::File;

use seats_testkit::escape::EscapeArtist;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::harness::*;

#[tokio::test]
async fn a_success_prints_only_the_reply() {
    assert_eq!(finish(shell("", "printf 'as is'")).await.all(), (0, "as is", ""));
    assert_eq!(finish(claude("hello", "reply $prompt")).await.all(), (0, "hello\n", ""));
}

#[tokio::test]
async fn a_failure_is_the_exit_code_and_the_last_line() {
    let quota = r#"echo '{"type":"result","is_error":true,"api_error_status":402}'"#;
    for (seats, code, name) in [
        (shell("--stall 200ms", "exec sleep 120"), 10, "stuck"),
        (shell("--timeout 0.2 --grace 0", "exec sleep 120"), 11, "timeout"),
        (shell("", r"printf 'two\n\033[1mlines\n' >&2; exit 3"), 12, "exited"),
        (claude("hi", "reply ''"), 15, "empty_reply"),
        (seats("run codex hi --bin /no/codex --max-cost-usd 1"), 21, "unsupported"),
        (seats("run codex hi --bin /no/codex"), 22, "not_installed"),
        (claude("hi", quota), 24, "quota"),
    ] {
        let ended = finish(seats).await;
        assert_eq!((ended.code, &*ended.stdout), (code, ""), "{ended:?}");
        assert!(ended.last_words().starts_with(&format!("seats: {name}: ")), "{ended:?}");
        assert!(!ended.last_words().contains(char::is_control), "{ended:?}");
    }
}

#[tokio::test]
async fn a_failed_command_shows_the_end_of_its_stdout() {
    let ended = finish(shell("", "seq 100; exit 1")).await;
    assert!(ended.stderr.starts_with("| 61\n") && ended.stderr.contains("| 100\nseats: exited"));
}

#[tokio::test]
async fn json_is_the_record_and_nothing_else() {
    let ended =
        finish(claude("hi --json --stall 200ms --grace 0", "echo noise; exec sleep 120")).await;
    let record = ended.record();
    let detail = ended.last_words().strip_prefix("seats: stuck: ").unwrap();
    let contract = json!({
        "v": 1, "agent": "claude", "outcome": "failed",
        "failure": {"kind": "stuck", "detail": detail, "retry_at": null},
        "reply": null, "conversation_id": "thread", "attempts": 1, "denied": [],
        "usage": {
            "input_tokens": null, "cached_input_tokens": null, "output_tokens": null,
            "cost_usd": null, "turns": null,
        },
        "exit": {"code": null, "signal": 9}, "containment": "tree", "survivors": 0,
    });
    for (key, value) in contract.as_object().unwrap() {
        assert_eq!(record.get(key), Some(value), "{key}");
    }
    assert!(record["run_id"].is_string() && record["duration_ms"].is_u64());

    let record = finish(shell("--json", "echo hi")).await.record();
    assert_eq!([&record["outcome"], &record["reply"]], ["ok", "hi\n"]);
    assert!(record["failure"].is_null());
}

#[tokio::test]
async fn a_dash_reads_the_prompt_from_stdin() {
    assert_eq!(feed(shell("-", "cat"), "\u{feff}é\r\n").await.stdout, "\u{feff}é\r\n");
    assert_eq!(feed(claude("-", "reply $prompt"), "\u{feff}hello").await.stdout, "hello\n");
    for (input, problem) in [(&b" \n"[..], "empty"), (b"caf\xe9", "not UTF-8 (at byte 3)")] {
        let ended = feed(claude("-", "reply started"), input).await;
        assert!(ended.code == 2 && ended.stderr.contains(problem), "{ended:?}");
    }
}

#[tokio::test]
async fn a_prompt_may_begin_with_a_dash() {
    let mut seats = seats("run command");
    seats.args(["- one thing", "--", "cat"]);
    assert_eq!(finish(seats).await.all(), (0, "- one thing", ""));
}

#[tokio::test]
async fn stdin_is_otherwise_left_alone() {
    let mut seats = shell("", "cat").spawn().unwrap();
    let mut still_open = seats.stdin.take().unwrap();
    still_open.write_all(b"not for the worker").await.ok();
    assert_eq!(ended(seats).await.all(), (0, "", ""));
}

#[tokio::test]
async fn options_reach_the_agent() {
    let words = "hi --cwd / --model small --resume earlier -- --extra";
    let reply = finish(claude(words, r#"reply "$(pwd) $*""#)).await.stdout;
    assert!(reply.starts_with("/ ") && reply.ends_with(" --extra\n"), "{reply}");
    assert!(reply.contains("--model=small") && reply.contains("--resume=earlier"), "{reply}");
}

#[tokio::test]
async fn a_relative_program_starts_from_the_working_folder() {
    assert_eq!(finish(seats("run command --cwd /bin -- ./echo hi")).await.stdout, "hi\n");
}

#[tokio::test]
async fn what_no_rule_names_is_denied_and_listed() {
    let script = "ask 'make test'; first=$answer; ask 'git push'; reply $first,$answer";
    let ended = finish(claude("hi --allow make", script)).await;
    assert_eq!((ended.code, &*ended.stdout), (0, "allow,deny\n"));
    assert!(ended.stderr.starts_with("seats: denied: ") && ended.stderr.contains("git push"));
}

#[tokio::test]
async fn retries_are_announced() {
    let ended = finish(shell("--retries 1 --json", "exit 1")).await;
    assert_eq!(ended.record()["attempts"], 2);
    assert!(ended.stderr.starts_with("seats: retrying in "), "{ended:?}");
    assert_eq!(ended.last_words(), "seats: exited: `sh` ended with status 1");
}

#[tokio::test]
async fn kept_daemons_are_counted() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let mut seats = seats("run command --keep-daemons -- sh");
    seats.args(escape.args(true));
    assert_eq!(finish(seats).await.all(), (0, "ready\n", "seats: processes left running: 1\n"));
    assert_eq!(escape.survivors().len(), 1);
}

#[tokio::test]
async fn a_wrong_or_pointless_option_starts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let touch = "touch started";
    for (mut seats, problem) in [
        (seats("run heron hi"), "heron"),
        (seats("run acp hi"), "name the program"),
        (seats("run acp hi --bin a -- b"), "--bin"),
        (seats("run gemini hi --tmux"), "--tmux"),
        (seats("run codex hi --tmux --fallback gemini"), "--fallback"),
        (seats("run codex hi --fallback acp"), "--fallback"),
        (seats("run command"), "after `--`"),
        (seats("run command touch started"), "after `--`"),
        (claude("", touch), "the prompt is empty"),
        (claude("fix the test", touch), "quote"),
        (claude("hi --allow net:all", touch), "--allow"),
        (claude("hi --exec", touch), "--exec has no effect"),
        (claude("hi --tmux --max-turns 3", touch), "--max-turns has no effect with --tmux"),
        (claude("hi --loop-repeats 1", touch), "--loop-repeats"),
        (claude("hi --max-cost-usd NaN", touch), "above zero"),
        (claude("hi --stall 1 --model-stall 1 --tool-stall 1", touch), "--stall has no effect"),
        (seats("run codex hi --bin /no/codex --exec --allow ls"), "--allow has no effect"),
        (shell("--stal 5", touch), "no such option"),
        (claude("hi --stal 5", touch), "--stall"),
        (shell("--stall soon", touch), "`soon` is not a duration"),
        (shell("--timeout -5", touch), "`-5` is not a duration"),
        (shell("--retries -1", touch), "--retries"),
        (shell("--cwd /no/folder", touch), "`/no/folder` is not a folder"),
        (shell("--stall 5m --tool-stall 1m", touch), "--stall has no effect"),
        (shell("--model big", touch), "--model has no effect"),
        (shell("--blocked-stall 5s", touch), "--blocked-stall has no effect"),
        (claude("hi --via env --remote --blocked-stall 5s", touch), "no effect with --remote"),
        (shell("--nudge", touch), "--nudge has no effect"),
        (shell("--json --max-turns 3", touch), "--max-turns has no effect"),
    ] {
        seats.current_dir(&folder);
        let ended = finish(seats).await;
        assert_eq!((ended.code, &*ended.stdout), (2, ""), "{ended:?}");
        assert!(ended.stderr.contains(problem), "{problem} is not in {ended:?}");
        assert!(!folder.path().join("started").exists());
    }
}

#[tokio::test]
async fn a_reader_that_has_left_changes_no_exit_code() {
    for (script, code) in [("seq 100000", 0), ("exit 1", 12)] {
        let mut seats = shell("--json -", script).spawn().unwrap();
        drop((seats.stdout.take(), seats.stderr.take()));
        assert_eq!(ended(seats).await.code, code);
    }
}

#[tokio::test]
async fn a_reply_that_cannot_be_written_is_not_a_success() {
    let mut seats = shell("", "echo hi");
    seats.stdout(File::options().write(true).open("/dev/full").unwrap());
    let ended = finish(seats).await;
    assert!(ended.code == 1 && ended.stderr.contains("could not write"), "{ended:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_user_with_no_process_to_spare_gets_a_named_failure() {
    use std::os::unix::fs::MetadataExt;

    // By this name, it runs even if the build folder is closed to other users.
    let mut seats = tokio::process::Command::new("prlimit");
    seats.args("--nproc=0 /proc/self/fd/0 run command -- true".split(' '));
    seats.stdin(File::open(SEATS).unwrap()).current_dir("/").env("XDG_STATE_HOME", "/nowhere");
    // No limit binds root, unless it is the only user of its namespace.
    let users = std::fs::read_to_string("/proc/self/uid_map").unwrap();
    if std::fs::metadata("/proc/self").unwrap().uid() == 0 && !users.ends_with(" 1\n") {
        seats.uid(65534);
    }
    let ended = soon(seats.output()).await.unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(26) && said.starts_with("seats: adapter: "), "{said}");
}
