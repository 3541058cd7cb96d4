//! Durable state, on embedded SQLite.
// Each feature that keeps its state here uses only a part.
#![cfg_attr(not(feature = "pipeline"), allow(dead_code))]

mod lock;

use std::fmt;
use std::fs::DirBuilder;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use sha2::{Digest, Sha256};

pub(crate) use self::lock::Lock;
use self::lock::Locks;
use crate::support::blocking::unblock;
use crate::support::panics::lock as guard;

const FILE_NAME: &str = "journal.sqlite";
const FORMAT_VERSION: i32 = 1;

/// "SEAT", so that another program's database is never taken for a journal.
const APPLICATION_ID: i32 = 0x5345_4154;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

/// What must survive a crash. Many processes may have one journal open; a clone shares it.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let state = tempfile::tempdir()?;
/// let journal = seats_core::Journal::open(state.path()).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Journal(Arc<Inner>);

struct Inner {
    connection: Mutex<Connection>,
    locks: Locks,
}

/// The journal could not be read or written. Whatever it held before is intact.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JournalError {
    /// A later release of seats wrote it.
    #[error(
        "the journal has format {0}, and this seats reads up to {FORMAT_VERSION}; upgrade seats"
    )]
    NewerFormat(i32),
    /// The file is something else, or is damaged.
    #[error(
        "`{FILE_NAME}` is damaged, or is not a seats journal; restore it or use another folder"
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
pub(crate) struct StoreError(JournalError);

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

impl Journal {
    /// Opens the journal in `folder`, which is made if need be and should be on a local disk.
    pub async fn open(folder: impl Into<PathBuf>) -> Result<Self, JournalError> {
        let folder = folder.into();
        blocking(move || {
            let mut builder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(&folder)?;
            let folder = folder.canonicalize()?;
            Self::prepare(Connection::open(folder.join(FILE_NAME))?, Locks::Files(folder))
        })
        .await
    }

    /// A journal that lasts as long as its clones, for tests.
    pub fn in_memory() -> Result<Self, JournalError> {
        let connection = Connection::open_in_memory().map_err(StoreError::from);
        let journal = connection.and_then(|memory| Self::prepare(memory, Locks::in_memory()));
        journal.map_err(|StoreError(error)| error)
    }

    fn prepare(mut connection: Connection, locks: Locks) -> Result<Self, StoreError> {
        connection.busy_timeout(PATIENCE)?;
        // Checked before anything is written, so that a file that is refused stays as it was.
        if is_empty(&connection.transaction()?)? {
            use_write_ahead_log(&connection)?;
            let creation = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if is_empty(&creation)? {
                creation.execute_batch(include_str!("schema.sql"))?;
                creation.pragma_update(None, "application_id", APPLICATION_ID)?;
                creation.pragma_update(None, "user_version", FORMAT_VERSION)?;
            }
            creation.commit()?;
        }
        // An intent must be on the disk before it is acted on.
        connection.pragma_update(None, "synchronous", "full")?;
        Ok(Self(Arc::new(Inner { connection: Mutex::new(connection), locks })))
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, JournalError> {
        self.transact(TransactionBehavior::Deferred, work).await
    }

    /// All or nothing, and one writer at a time across processes.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, JournalError> {
        self.transact(TransactionBehavior::Immediate, work).await
    }

    async fn transact<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, JournalError> {
        let inner = Arc::clone(&self.0);
        blocking(move || {
            let mut connection = guard(&inner.connection);
            let transaction = connection.transaction_with_behavior(behavior)?;
            // A later release may have migrated it since it was opened.
            is_empty(&transaction)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }

    /// Takes a lock that ends with its holder, however that ends. `None` if another has it.
    pub(crate) async fn try_lock(&self, name: String) -> Result<Option<Lock>, JournalError> {
        let inner = Arc::clone(&self.0);
        blocking(move || Ok(inner.locks.try_lock(name)?)).await
    }

    /// `None` for a journal in memory.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.0.locks.folder()
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Journal").field(&self.folder()).finish()
    }
}

/// Fails unless the database is new, or a journal that this release can read.
fn is_empty(database: &Transaction<'_>) -> Result<bool, StoreError> {
    let pragma = |name| database.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, version) if version > FORMAT_VERSION => {
            Err(StoreError(JournalError::NewerFormat(version)))
        }
        (APPLICATION_ID, FORMAT_VERSION) => Ok(false),
        (0, 0) if pragma("schema_version")? == 0 => Ok(true),
        _ => Err(StoreError::DAMAGED),
    }
}

/// SQLite does not wait for others here, as it does for a transaction.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "wal") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
            }
            result => return result,
        }
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, JournalError> {
    let joined = unblock(work).await;
    joined.map_err(JournalError::Other)?.map_err(|StoreError(error)| error)
}

/// A time as the journal stores it.
pub(crate) fn millis(at: SystemTime) -> i64 {
    let since_epoch = at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_millis().try_into().unwrap_or(i64::MAX)
}

#[cfg(any(feature = "executor", feature = "pairing"))]
pub(crate) fn now_ms() -> i64 {
    millis(SystemTime::now())
}

/// SHA-256, in hexadecimal.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
