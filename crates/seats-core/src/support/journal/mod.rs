//! Durable state, on embedded SQLite.
// Each feature that keeps its state here uses only a part.
#![cfg_attr(not(feature = "pipeline"), allow(dead_code))]

#[cfg(feature = "pipeline")]
mod changes;
#[cfg(feature = "pipeline")]
mod commits;
mod error;
mod file;
mod format;
mod lock;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use sha2::{Digest, Sha256};

#[cfg(feature = "pipeline")]
pub(crate) use self::changes::Changes;
pub use self::error::JournalError;
pub(crate) use self::error::StoreError;
use self::format::MIGRATIONS;
pub(crate) use self::lock::Lock;
use self::lock::Locks;
use crate::support::blocking::unblock;
use crate::support::panics::lock as guard;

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

impl Journal {
    /// Opens the journal in `folder`, which is made if need be and should be on a local disk.
    ///
    /// A journal of an older format is migrated, and older releases of seats then refuse it. One
    /// that is damaged, or is gone from a folder that has had one, is
    /// [refused](JournalError::NotAJournal) and never taken for new.
    pub async fn open(folder: impl Into<PathBuf>) -> Result<Self, JournalError> {
        let folder = folder.into();
        let (connection, locks) = blocking(move || file::open(&folder)).await?;
        Ok(Self::new(connection, locks))
    }

    /// Whether `folder` has a journal or has had one. If not, [`open`](Self::open) would make one.
    pub async fn was_created(folder: impl Into<PathBuf>) -> Result<bool, JournalError> {
        let folder = folder.into();
        blocking(move || Ok(file::was_used(&folder)?)).await
    }

    /// A journal that lasts as long as its clones, for tests.
    pub fn in_memory() -> Result<Self, JournalError> {
        let create = || {
            let mut connection = Connection::open_in_memory()?;
            format::migrate(&mut connection, MIGRATIONS)?;
            Ok(Self::new(connection, Locks::in_memory()))
        };
        create().map_err(|StoreError(error)| error)
    }

    fn new(connection: Connection, locks: Locks) -> Self {
        Self(Arc::new(Inner { connection: Mutex::new(connection), locks }))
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
            format::check(&transaction)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await
    }

    /// A check for [`Changes`]: whether anyone may have written since its last call.
    #[cfg(feature = "pipeline")]
    pub(crate) fn change_check(&self) -> impl FnMut() -> bool + Send + use<> {
        let mut commits = commits::Commits::of(Arc::clone(&self.0));
        move || commits.are_new()
    }

    /// Copies what has been written to the file itself, so that it outlasts a lost write-ahead log.
    /// It is in that log already, so a failure here changes nothing.
    #[cfg(feature = "executor")]
    pub(crate) async fn checkpoint(&self) {
        let inner = Arc::clone(&self.0);
        let copy = move || guard(&inner.connection).execute_batch("PRAGMA wal_checkpoint");
        unblock(copy).await.ok();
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
