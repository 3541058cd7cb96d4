//! What is left of the escape artists where there is no keeper.

use std::time::{Duration, Instant};

use seats_adapters::{Keeper, Program};
use seats_core::{Containment, FailureKind, Run};
use seats_testkit::escape::EscapeArtist;
use tokio::task::JoinSet;

use crate::containment::Terse;
use crate::harness::*;
use crate::host::unprivileged;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Stall,
    Cancel,
    Exit,
    Drop,
}

/// Whether a process was left. `is_marked` is false for a worker whose environment is cleared.
async fn escapes(artist: EscapeArtist, ending: Ending, is_marked: bool, may: bool) -> bool {
    let escape = artist.set_up().unwrap();
    let script = match (ending, artist) {
        // Its own leader never stays.
        (_, EscapeArtist::STDOUT_HOLDER) if ending != Ending::Exit => {
            format!("{}; exec sleep 120", leaving(&escape))
        }
        (Ending::Exit, _) => format!("exec {}", leaving(&escape)),
        _ => format!("exec sh '{}' stay", escape.args(false)[0].display()),
    };
    let clear: &[&str] = if is_marked { &[] } else { &["-i", "PATH=/usr/bin:/bin"] };
    let worker = Program::new("env").args(clear).args(["sh", "-c", &script]).keeper(Keeper::Off);
    let policy = policy().stall(if ending == Ending::Stall { BRIEF } else { FOREVER });
    let run = Run::new(Terse(worker), task()).policy(policy);
    let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
    escape.ready().await;
    match ending {
        Ending::Cancel => handle.cancel(),
        Ending::Drop => record.abort(),
        Ending::Stall | Ending::Exit => {}
    }
    if let Ok(record) = soon(record).await {
        assert_eq!((record.containment, record.survivors), (Containment::Group, None));
        assert_eq!(record.failure_kind() == Some(FailureKind::Stuck), ending == Ending::Stall);
        return !escape.survivors().is_empty();
    }
    // A dropped run is stopped in the background.
    let give_up_at = Instant::now() + if may { 5 * BRIEF } else { PATIENCE };
    while !escape.survivors().is_empty() && Instant::now() < give_up_at {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    !escape.survivors().is_empty()
}

/// Prints how often each artist escaped, and fails if one did that may not.
async fn count_escapes(is_marked: bool, may_escape: fn(EscapeArtist, Ending) -> bool) {
    let trials = std::env::var("SEATS_TEST_TRIALS").map_or(1, |it| it.parse().unwrap());
    for &artist in EscapeArtist::ALL {
        let mut endings = JoinSet::new();
        for ending in [Ending::Stall, Ending::Cancel, Ending::Exit, Ending::Drop] {
            endings.spawn(async move {
                let (may, mut count) = (may_escape(artist, ending), 0);
                for _ in 0..trials {
                    count += u32::from(escapes(artist, ending, is_marked, may).await);
                }
                println!("{artist:?}, {ending:?}: escaped in {count} of {trials}");
                assert!(may || count == 0, "{artist:?} survived {ending:?}");
            });
        }
        endings.join_all().await;
    }
}

#[tokio::test]
async fn only_a_daemon_with_no_environment_escapes() {
    unprivileged(count_escapes(true, |artist, _| artist == EscapeArtist::DAEMON_NO_ENV)).await;
}

#[tokio::test]
async fn with_no_marker_only_what_lost_its_parent_unseen_escapes() {
    unprivileged(count_escapes(false, |artist, ending| match artist {
        EscapeArtist::DAEMON | EscapeArtist::DAEMON_NO_ENV | EscapeArtist::RESPAWNER => true,
        // A drop waits only briefly for its last look, which a busy machine may be late with.
        EscapeArtist::SETSID_CHILD => matches!(ending, Ending::Exit | Ending::Drop),
        _ => false,
    }))
    .await;
}

#[tokio::test]
async fn daemons_are_kept_only_after_a_success() {
    for (status, kept) in [(0, 1), (1, 0)] {
        let escape = EscapeArtist::DAEMON.set_up().unwrap();
        let worker = shell(&format!("{}; exit {status}", leaving(&escape)));
        let record = run(worker.keep_daemons(true).keeper(Keeper::Off), policy()).await;
        assert_eq!(record.exit.unwrap().code, Some(status));
        // Nor does a later run take it for its own.
        assert_eq!(run(shell("true").keeper(Keeper::Off), policy()).await.failure_kind(), None);
        assert_eq!(escape.survivors().len(), kept);
    }
}
