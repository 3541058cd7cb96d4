//! The disk is full.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, io};

use seats_core::FailureKind;
use seats_core::turns::{TurnLog, TurnOutcome, TurnRunner};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::harness::*;
use crate::isolation::Isolation;
use crate::resources::Resources;

const NO_SPACE: &str = "No space left on device";

/// Makes the temporary folder a small disk.
fn small_disk() -> PathBuf {
    let mut mount = Command::new("mount");
    mount.args(["-t", "tmpfs", "-o", "size=256k,nr_inodes=32", "tmpfs"]).arg(env::temp_dir());
    assert!(mount.status().unwrap().success());
    env::temp_dir()
}

/// Takes every free byte, until it is dropped.
fn fill() -> NamedTempFile {
    let mut filler = NamedTempFile::new().unwrap();
    let error = io::copy(&mut io::repeat(0), filler.as_file_mut()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    filler
}

/// Leaves room for only so many more files, until it is dropped.
fn room_for(files: usize, _: &Resources) -> TempDir {
    let filler = TempDir::new().unwrap();
    let path = |number: usize| filler.path().join(number.to_string());
    (0..).find(|&number| File::create(path(number)).is_err());
    (0..files).for_each(|number| fs::remove_file(path(number)).unwrap());
    filler
}

#[test]
#[ignore = "needs a private mount namespace: run scripts/test"]
fn the_turn_log_and_the_record_are_trouble_and_fail_no_turn() {
    Isolation::Mounts.run(async || {
        let (disk, baseline) = (small_disk(), Resources::baseline());
        let troubles = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&troubles);
        let runner = TurnRunner::new(true)
            .log(TurnLog::new(&disk))
            .record_to(disk.join("records"))
            .on_trouble(move |trouble| heard.lock().unwrap().push(trouble.to_owned()));
        let take_turn = async || {
            let turn = soon(runner.run("seat", &healthy(), task())).await.unwrap();
            assert_eq!(turn.reply(), "done\n");
            turn.finish(TurnOutcome::Delivered).await;
        };
        let failures = |what| {
            let trouble = format!("could not write the {what}: {NO_SPACE}");
            troubles.lock().unwrap().iter().filter(|heard| heard.starts_with(&trouble)).count()
        };

        // Each file has the rest of its first page to fill, and then a line is torn.
        take_turn().await;
        let (filler, mut turns) = (fill(), 1);
        while failures("turn log") < 2 || failures("record") < 2 {
            assert!(turns < 1000, "{troubles:?}");
            take_turn().await;
            turns += 1;
        }
        drop(filler);
        take_turn().await;

        for (file, what) in [("seat.jsonl", "turn log"), ("records", "record")] {
            let text = fs::read_to_string(disk.join(file)).unwrap();
            let is_whole = |line: &&str| serde_json::from_str::<Value>(line).is_ok();
            assert!(text.lines().next_back().is_some_and(|last| is_whole(&last)), "{text}");
            // A write may have lacked only its newline.
            let (whole, written) =
                (text.lines().filter(is_whole).count(), turns + 1 - failures(what));
            assert!((written..=written + 1).contains(&whole), "{written} were written: {text}");
        }
        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs a private mount namespace: run scripts/test"]
fn a_lease_that_cannot_be_signed_starts_nothing() {
    Isolation::Mounts.run(async || {
        let (disk, baseline) = (small_disk(), Resources::baseline());
        let (task, filler) = (task().with_lease(disk.join("lease")), fill());
        assert_failure(&run(&healthy(), task.clone()).await, FailureKind::Setup, NO_SPACE);
        drop(filler);
        assert_eq!(run(&healthy(), task).await.failure, None);
        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs tmux and a private mount namespace: run scripts/test"]
fn at_each_of_tmuxs_temporary_files() {
    Isolation::Mounts.run(async || {
        small_disk();
        // They are folders, sockets and a FIFO, which take a name each but no bytes.
        let _filler = fill();
        sweep(&in_tmux(healthy()), task(), &[NO_SPACE], room_for).await;
    });
}
