//! Why the journal could not be used.

use std::io;

use rusqlite::ErrorCode;

/// The journal could not be read or written. Whatever it held before is intact.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// A later release of seats wrote it.
    #[error("the journal has format {0}, which is newer than this seats reads; upgrade seats")]
    NewerFormat(i32),
    /// The file is damaged or is something else, or it has been deleted from its folder.
    #[error(
        "`journal.sqlite` is damaged, deleted or not a seats journal; restore it, or move its \
         folder away to start over, which forgets what has been done"
    )]
    NotAJournal,
    /// There is no room to write.
    #[error("the journal's disk is full; free some space and try again")]
    DiskFull,
    /// Anything else.
    #[error("cannot use the journal: {0}")]
    Other(#[source] io::Error),
}

/// Keeps SQLite's and serde's errors out of the public API.
pub(crate) struct StoreError(pub(super) JournalError);

impl StoreError {
    pub(crate) const DAMAGED: Self = Self(JournalError::NotAJournal);
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self(match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => JournalError::DiskFull,
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => JournalError::NotAJournal,
            Some(ErrorCode::SystemIoFailure) => {
                JournalError::Other(io::Error::other(format!("{error}; is the disk full?")))
            }
            _ => JournalError::Other(io::Error::other(error)),
        })
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(_: serde_json::Error) -> Self {
        Self::DAMAGED
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let is_full =
            matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        Self(if is_full { JournalError::DiskFull } else { JournalError::Other(error) })
    }
}
