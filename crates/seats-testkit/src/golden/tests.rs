//! A real process, recorded and then replayed.

use std::time::Duration;

use seats_adapters::{Codex, Program};
use seats_core::{FailureKind, StallPolicy, Task, supervise_run};

use super::transcript::ProgramEvent;
use super::{Recorder, Replay, Transcript};

/// Runs `script` in place of `codex exec`, and checks that the replay ends as the run did.
fn record(script: &str, window: Duration, expected: FailureKind) -> Vec<ProgramEvent> {
    // The codec's first argument is `exec`, which the shell takes for its script's name.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("exec"), script).unwrap();
    let recorder =
        Recorder::new(Codex::exec(), Codex::codec, Program::new("sh")).scrub("secret", "hidden");

    let task = Task::new("Do the work.").in_folder(folder.path());
    let policy = StallPolicy::default().stall(window);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let live = runtime.block_on(supervise_run(&recorder, task, &policy));
    assert_eq!(live.failure_kind(), Some(expected), "{live:?}");

    let transcript: Transcript = recorder.transcript().to_string().parse().unwrap();
    let replayed = Replay::new(Codex::exec(), Codex::codec).policy(policy).run(&transcript);
    assert_eq!(replayed.record.failure_kind(), Some(expected), "{}", replayed.timeline);
    transcript.entries.into_iter().map(|entry| entry.event).collect()
}

#[test]
fn both_pipes_and_the_exit_are_kept_apart_and_scrubbed() {
    let script = "echo a secret; echo at 127.0.0.1:8080 >&2; exit 2";
    let events = record(script, Duration::from_secs(60), FailureKind::Setup);
    assert!(events.contains(&ProgramEvent::Stdout("a hidden".into())), "{events:?}");
    assert!(events.contains(&ProgramEvent::Stderr("at 127.0.0.1:0".into())), "{events:?}");
    assert!(
        matches!(events[..], [_, _, ProgramEvent::Exit(exit)] if exit.code == Some(2)),
        "{events:?}"
    );
}

#[test]
fn a_hang_ends_without_what_its_stop_brought_about() {
    let started = r#"{"type":"turn.started"}"#;
    let script = format!("trap 'echo bye; exit' TERM; echo '{started}'; sleep 600 & wait");
    let events = record(&script, Duration::from_millis(100), FailureKind::Stuck);
    assert_eq!(events, [ProgramEvent::Stdout(started.into())]);
}
