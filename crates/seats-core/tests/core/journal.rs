//! A file that this release cannot read is left as it was.

use std::fs;
use std::path::Path;

use seats_core::{Journal, JournalError};

const FILE: &str = "journal.sqlite";

fn execute(folder: &Path, sql: &str) {
    rusqlite::Connection::open(folder.join(FILE)).unwrap().execute_batch(sql).unwrap();
}

async fn refusal(folder: &Path) -> JournalError {
    let before = fs::read(folder.join(FILE)).ok();
    let error = Journal::open(folder).await.unwrap_err();
    assert_eq!(fs::read(folder.join(FILE)).ok(), before);
    error
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    drop(Journal::open(folder.path()).await.unwrap());
    execute(folder.path(), "PRAGMA user_version = 99");
    assert!(matches!(refusal(folder.path()).await, JournalError::NewerFormat(99)));
}

#[cfg(feature = "pairing")]
#[tokio::test]
async fn so_is_one_that_a_later_release_migrates_while_it_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::open(folder.path()).await.unwrap();
    execute(folder.path(), "PRAGMA user_version = 99");
    let read = seats_core::pairing::members(&journal, "any").await;
    assert!(matches!(read, Err(JournalError::NewerFormat(99))), "{read:?}");
}

#[tokio::test]
async fn a_foreign_file_is_refused_whatever_its_version() {
    let folder = tempfile::tempdir().unwrap();
    for sql in ["CREATE TABLE recipe (name)", "PRAGMA user_version = 99"] {
        execute(folder.path(), sql);
        assert!(matches!(refusal(folder.path()).await, JournalError::NotAJournal), "{sql}");
    }
    fs::write(folder.path().join(FILE), "not a database").unwrap();
    assert!(matches!(refusal(folder.path()).await, JournalError::NotAJournal));
}

/// As the first release left it, with nothing beside it.
const RELEASED: &[u8] = include_bytes!("../stored/v1/journal.sqlite");

#[tokio::test]
async fn a_damaged_journal_is_never_taken_for_new() {
    let cuts = [0, 1, 100, 4096, RELEASED.len() / 2, RELEASED.len() - 1];
    let mut zeroed = RELEASED.to_vec();
    zeroed[4096..8192].fill(0);
    let cut = cuts.map(|length| RELEASED[..length].to_vec());
    for bytes in cut.into_iter().chain([zeroed, vec![0; RELEASED.len()]]) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), &bytes).unwrap();
        let error = refusal(folder.path()).await;
        assert!(matches!(error, JournalError::NotAJournal), "{}: {error}", bytes.len());
    }
}

#[tokio::test]
async fn nor_is_one_that_was_deleted_from_its_folder() {
    let (new, released) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    assert!(!Journal::was_created(new.path()).await.unwrap());
    drop(Journal::open(new.path()).await.unwrap());
    fs::remove_file(new.path().join(FILE)).unwrap();
    fs::write(released.path().join("supervisor-0.place"), "").unwrap();
    for folder in [new.path(), released.path()] {
        assert!(Journal::was_created(folder).await.unwrap());
        assert!(refusal(folder).await.to_string().contains("move its folder away to start over"));
    }
}

#[tokio::test]
async fn a_creation_that_was_cut_short_is_done_again_by_one_of_many() {
    let folder = tempfile::tempdir().unwrap();
    for leftover in ["journal.new", "journal.new-journal", "journal.lock"] {
        fs::write(folder.path().join(leftover), "half written").unwrap();
    }
    futures::future::try_join_all((0..16).map(|_| Journal::open(folder.path()))).await.unwrap();
    assert!(!folder.path().join("journal.new").exists());
}

#[cfg(feature = "executor")]
#[tokio::test]
async fn a_batch_that_began_survives_the_loss_of_the_write_ahead_log() {
    use seats_core::executor::{Executor, Mode};

    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let executor = Executor::new(Journal::open(folder.path()).await.unwrap(), Mode::Apply);
    executor.execute("b", &crate::executor::block(r#"{"action": "log"}"#)).await.unwrap();
    fs::copy(folder.path().join(FILE), copy.path().join(FILE)).unwrap();
    let restored = Executor::new(Journal::open(copy.path()).await.unwrap(), Mode::Apply);
    assert_eq!(restored.history(9).await.unwrap().len(), 1);
}

#[test]
fn sqlite_has_the_fix_for_the_wal_reset_fault() {
    assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
}
