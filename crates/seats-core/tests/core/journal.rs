//! A file that this release cannot read is left as it was.

use std::fs;
use std::path::Path;

use seats_core::{Journal, JournalError};

const FILE: &str = "journal.sqlite";

fn execute(folder: &Path, sql: &str) {
    rusqlite::Connection::open(folder.join(FILE)).unwrap().execute_batch(sql).unwrap();
}

async fn refusal(folder: &Path) -> JournalError {
    let before = fs::read(folder.join(FILE)).unwrap();
    let error = Journal::open(folder).await.unwrap_err();
    assert_eq!(fs::read(folder.join(FILE)).unwrap(), before);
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
