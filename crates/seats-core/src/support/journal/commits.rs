//! Telling whether anyone has committed to the journal, mostly with one `stat`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::Inner;
use super::file::NAME;

/// For how many checks after a write to the log SQLite itself is asked. A commit shows only once it
/// is on the disk, and two writes can have the same date.
const CHECKS_AFTER_WRITE: u32 = 30;

/// It is also asked at one check in this many, whatever the log's date says.
const LONGEST_UNASKED: u32 = 20;

pub(super) struct Commits {
    journal: Arc<Inner>,
    /// The write-ahead log, which a journal in memory lacks.
    log: Option<PathBuf>,
    log_written: Option<(SystemTime, u64)>,
    checks_since_write: u32,
    /// SQLite's count for other connections, and the rows that this one has changed.
    version: Option<(i64, u64)>,
    was_busy: bool,
}

impl Commits {
    pub(super) fn of(journal: Arc<Inner>) -> Self {
        let log = journal.locks.folder().map(|folder| folder.join(format!("{NAME}-wal")));
        Self {
            journal,
            log,
            log_written: None,
            checks_since_write: 0,
            version: None,
            was_busy: false,
        }
    }

    /// The first call says yes, and so does one that cannot tell.
    pub(super) fn are_new(&mut self) -> bool {
        if !self.is_worth_asking() {
            return false;
        }
        // Many checks may share the connection, and must not wake each other by meeting once.
        let Ok(connection) = self.journal.connection.try_lock() else {
            return std::mem::replace(&mut self.was_busy, true);
        };
        self.was_busy = false;
        let others = connection.query_row("PRAGMA data_version", [], |row| row.get(0));
        let version = others.ok().zip(Some(connection.total_changes()));
        std::mem::replace(&mut self.version, version) != version || version.is_none()
    }

    fn is_worth_asking(&mut self) -> bool {
        let log = self.log.as_ref().and_then(|log| log.metadata().ok());
        let written = log.and_then(|log| Some((log.modified().ok()?, log.len())));
        let is_same = std::mem::replace(&mut self.log_written, written) == written;
        self.checks_since_write = match written {
            Some(_) if is_same => self.checks_since_write.wrapping_add(1),
            _ => 0,
        };
        self.checks_since_write < CHECKS_AFTER_WRITE
            || self.checks_since_write.is_multiple_of(LONGEST_UNASKED)
    }
}
