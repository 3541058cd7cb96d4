//! A program that is declared remote, behind launchers that pass words on as real ones do.

use std::fs;

use seats_adapters::{Codex, Command};
use seats_core::{Containment, FailureKind, Grant, Record, Task, Warning, supervise_run};

use crate::harness::*;
use crate::host::alone;

/// Joins its words for a shell, as `ssh` does, after a login script that prints.
const JOINING: &[&str] = &["sh", "-c", r#"echo Welcome; exec sh -c "$*""#, "-"];
/// Keeps its words apart, as `docker exec` does.
const DIRECT: &[&str] = &["env"];

const AWKWARD: &str = "a  b 'c' \"d\" $(echo e) `echo f` \\n ~ * ; }\n\u{3}é\n";

async fn run_task(command: Command, task: Task) -> Record {
    soon(supervise_run(&command.remote(true), task, &policy())).await
}

#[track_caller]
fn assert_failure(record: &Record, kind: FailureKind, words: &str, may_be_running: bool) {
    assert_eq!((record.failure_kind(), record.may_be_running), (Some(kind), may_be_running));
    assert!(record.failure.as_ref().unwrap().detail().contains(words), "{record:#?}");
}

#[tokio::test]
async fn arguments_variables_folder_and_input_stay_text() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().canonicalize().unwrap().join(format!("{AWKWARD}."));
    fs::create_dir(&folder).unwrap();
    let script = r#"printf '[%s]' "$@" "$OWN" "$TASKS" "$PWD"; cat"#;
    let prompt = format!("echo never run\n{}", AWKWARD.repeat(10_000));
    for launcher in [JOINING, DIRECT, &["env", "bash", "--posix", "-s"], &[]] {
        let command = shell(script).args(["-", AWKWARD, ""]).env("OWN", AWKWARD).via(launcher);
        let task = Task::new(&prompt).with_env("TASKS", AWKWARD).in_folder(&folder);
        let record = run_task(command, task).await;
        let expected = format!("[{AWKWARD}][][{AWKWARD}][{AWKWARD}][{}]{prompt}", folder.display());
        assert!(record.reply == Some(expected), "{launcher:?}: {:?}", record.failure);
        assert_eq!((record.containment, record.survivors), (Containment::None, None));
        assert!(!record.may_be_running);
    }
}

#[tokio::test]
async fn the_hosts_variables_are_the_launchers_and_those_set_are_the_programs() {
    let test = async {
        let launcher =
            r#"echo "$HOSTS,$SET,$*" > "$0"; exec env -i PATH="$PATH" LOGIN=1 GONE=1 "$@""#;
        let log = tempfile::NamedTempFile::new().unwrap();
        let command = shell(r#"echo "$HOSTS,$SET,$LOGIN,$GONE""#)
            .via(["sh", "-c", launcher, log.path().to_str().unwrap()])
            .env("SET", "secret")
            .env_remove("GONE");
        for (command, seen) in
            [(command.clone(), ",secret,1,\n"), (command.env_clear(), ",secret,,\n")]
        {
            assert_eq!(run_task(command, task()).await.reply.as_deref(), Some(seen));
            assert_eq!(fs::read_to_string(&log).unwrap(), "host,,sh\n");
        }
    };
    alone(&[("HOSTS", "host")], test).await;
}

#[tokio::test]
async fn a_program_that_never_began_is_not_running() {
    use FailureKind::{NotInstalled, Setup};
    let behind = |launcher| shell("true").via(["sh", "-c", launcher, "-"]);
    for (command, task, kind, words) in [
        (Command::new("no-such-program").via(JOINING), task(), NotInstalled, "no-such-program"),
        (shell("true").via(JOINING), task().in_folder("/no/such"), Setup, "/no/such"),
        (behind("echo refused >&2; exit 255"), task(), Setup, "refused"),
        (behind(r#"exec "$@" </dev/null"#), task(), Setup, "must pass stdin on"),
        (behind(r#"exec script -qec "$*" /dev/null"#), task(), Setup, "must not open a terminal"),
    ] {
        assert_failure(&run_task(command, task).await, kind, words, false);
    }
}

#[tokio::test]
async fn only_a_program_that_is_seen_to_exit_is_retried() {
    let policy = policy().retries(1).backoff(BRIEF);
    // A launcher that loses its connection may well say 0.
    let cut = ["sh", "-c", r#""$@"; exit 0"#, "-"];
    for (script, words, attempts) in [
        ("exit 3", "status 3", 2),
        ("kill $PPID", "launcher ended first", 1),
        ("kill $$", "143", 1),
    ] {
        let record = run(shell(script).via(cut).remote(true), policy.clone()).await;
        assert_failure(&record, FailureKind::Exited, words, attempts == 1);
        assert_eq!(record.attempts, attempts);
    }
}

#[tokio::test]
async fn work_on_this_machine_is_not_the_workers() {
    let busy = shell("while :; do :; done").via(DIRECT).remote(true);
    let record = run(busy, policy().tool_stall(BRIEF * 10).retries(1)).await;
    assert_failure(&record, FailureKind::Stuck, "may still be running", true);
    assert_eq!((record.attempts, &record.warnings[..]), (1, &[Warning::EvidenceBlind][..]));
}

#[tokio::test]
async fn a_launcher_that_lingers_does_not_hold_up_the_result() {
    let lingering = ["sh", "-c", r#""$@"; sleep 170"#, "-"];
    let record = run_task(shell("printf done").via(lingering), task()).await;
    assert_eq!((record.reply.as_deref(), record.may_be_running), (Some("done"), false));
}

#[tokio::test]
async fn a_reply_from_an_agent_that_does_not_exit_says_so() {
    let codex = Codex::exec().bin(STAND_IN).env("SCRIPT", "begin; reply done; sleep 170");
    let record = run(codex.via(DIRECT).remote(true), policy().exit_wait(BRIEF)).await;
    assert_eq!((record.reply.as_deref(), record.may_be_running), (Some("done"), true));
}

#[tokio::test]
async fn what_cannot_hold_there_is_unsupported() {
    let command = || shell("true").via(DIRECT);
    let folder = tempfile::tempdir().unwrap();
    for (task, words) in [
        (task().with_lease(folder.path().join("lease")), "lease"),
        (task().with_env("a-b", "c"), "`a-b`"),
        (task().with_grant(Grant::new(["write:**"]).unwrap()), "`write:`"),
    ] {
        assert_failure(&run_task(command(), task).await, FailureKind::Unsupported, words, false);
    }
}

#[cfg(feature = "tmux")]
#[tokio::test]
async fn a_pane_is_unsupported() {
    let pane = seats_adapters::Tmux::command(shell("true").via(DIRECT).remote(true));
    assert_failure(&run(pane, policy()).await, FailureKind::Unsupported, "tmux", false);
}
