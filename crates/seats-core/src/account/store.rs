//! Where an account's ledger is kept: in memory, or in a folder that processes share.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::folder::OpenFolder;
use super::ledger::{Ledger, Now};
use super::name::AccountName;
use crate::support::blocking::unblock_or_inline;
use crate::support::files::FileLock;
use crate::support::panics::lock;

/// How often a waiting run looks for what other processes have done.
const READ_FOLDER_EVERY: Duration = Duration::from_millis(500);

/// In one process a change wakes the runs that it concerns. This only finds a lapsed offer.
const READ_MEMORY_EVERY: Duration = Duration::from_secs(60);

/// A run that died while it waited holds nobody up, so only one newcomer in 16 looks for those.
const SWEEP_EVERY: usize = 16;

/// A named account's files cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AccountError {
    /// The user has no home.
    #[error("the account `{name}` needs a state folder; set HOME or XDG_STATE_HOME")]
    #[non_exhaustive]
    NoStateFolder {
        /// The account.
        name: AccountName,
    },
    /// A folder cannot be read or written.
    #[error("cannot use the account in `{}`: {source}", folder.display())]
    #[non_exhaustive]
    Files {
        /// The account's folder, or that of all accounts.
        folder: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
}

/// How a run is known to its account. Once this is dropped, other processes see the run as dead.
pub(super) struct Presence {
    pub(super) run: String,
    pub(super) woken: Notify,
    lock: Mutex<Option<FileLock>>,
}

pub(super) struct Store {
    kept: Kept,
    /// This process's runs, by id.
    present: Mutex<HashMap<String, Arc<Presence>>>,
}

enum Kept {
    InMemory {
        ledger: Mutex<Ledger>,
        /// The clock is tokio's, so that a test can pause it.
        began: Instant,
    },
    InFolder {
        name: AccountName,
        path: Option<PathBuf>,
        /// Keeps this store's changes in order, and to one thread at a time.
        queue: Arc<tokio::sync::Mutex<()>>,
    },
}

impl Store {
    pub(super) fn in_memory() -> Self {
        let kept = Kept::InMemory { ledger: Mutex::default(), began: Instant::now() };
        Self { kept, present: Mutex::default() }
    }

    pub(super) fn in_folder(name: AccountName, path: Option<PathBuf>) -> Self {
        let kept = Kept::InFolder { name, path, queue: Arc::default() };
        Self { kept, present: Mutex::default() }
    }

    pub(super) fn name(&self) -> Option<&AccountName> {
        match &self.kept {
            Kept::InMemory { .. } => None,
            Kept::InFolder { name, .. } => Some(name),
        }
    }

    pub(super) fn now(&self) -> Now {
        let time = match &self.kept {
            Kept::InMemory { began, .. } => began.elapsed(),
            Kept::InFolder { .. } => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        Now { time, seed: fastrand::u64(..) }
    }

    pub(super) fn longest_sleep(&self) -> Duration {
        match self.kept {
            Kept::InMemory { .. } => READ_MEMORY_EVERY,
            Kept::InFolder { .. } => READ_FOLDER_EVERY,
        }
    }

    pub(super) fn arrive(&self, run: &str) -> Arc<Presence> {
        let presence = Arc::new(Presence {
            run: run.to_owned(),
            woken: Notify::new(),
            lock: Mutex::default(),
        });
        lock(&self.present).insert(run.to_owned(), Arc::clone(&presence));
        presence
    }

    /// Takes the run out without waiting for a file. The next change to a folder finds it dead.
    pub(super) fn depart(&self, run: &str) {
        lock(&self.present).remove(run);
        if let Kept::InMemory { ledger, .. } = &self.kept {
            self.change_memory(ledger, |ledger, now| ledger.leave(run, None, now));
        }
    }

    pub(super) async fn read(self: &Arc<Self>) -> Result<Ledger, AccountError> {
        self.update(None, |ledger, _| ledger.clone()).await
    }

    /// Makes a change for a run, or for an operator. Dropping the future may not stop it.
    pub(super) async fn update<T: Send + 'static>(
        self: &Arc<Self>,
        by: Option<Arc<Presence>>,
        change: impl FnOnce(&mut Ledger, Now) -> T + Send + 'static,
    ) -> Result<T, AccountError> {
        let (folder, queue) = match &self.kept {
            Kept::InMemory { ledger, .. } => return Ok(self.change_memory(ledger, change)),
            Kept::InFolder { path: Some(path), queue, .. } => (path.clone(), Arc::clone(queue)),
            Kept::InFolder { name, .. } => {
                return Err(AccountError::NoStateFolder { name: name.clone() });
            }
        };
        let (store, path, in_front) = (Arc::clone(self), folder.clone(), queue.lock_owned().await);
        let changed = unblock_or_inline(move || {
            let _in_front = in_front;
            store.change_folder(&path, by.as_deref(), change)
        });
        changed.await.flatten().map_err(|source| AccountError::Files { folder, source })
    }

    fn change_memory<T>(
        &self,
        ledger: &Mutex<Ledger>,
        change: impl FnOnce(&mut Ledger, Now) -> T,
    ) -> T {
        let mut ledger = lock(ledger);
        let result = change(&mut ledger, self.now());
        self.wake(&ledger.take_runs_to_wake());
        result
    }

    fn change_folder<T>(
        &self,
        path: &Path,
        by: Option<&Presence>,
        change: impl FnOnce(&mut Ledger, Now) -> T,
    ) -> io::Result<T> {
        if by.is_none() && !path.try_exists()? {
            return Ok(change(&mut Ledger::default(), self.now()));
        }
        let folder = OpenFolder::open(path)?;
        let (before, now) = (folder.read()?, self.now());
        let mut ledger = before.clone();
        if let Some(presence) = by {
            folder.keep_alive(&presence.run, &mut lock(&presence.lock))?;
        }
        let is_joining = |by: &Presence| !ledger.has(&by.run);
        let is_sweep_due = ledger.runs().count().is_multiple_of(SWEEP_EVERY);
        let thorough = by.is_none_or(|by| is_sweep_due && is_joining(by));
        folder.remove_dead(&mut ledger, thorough, now)?;

        let result = change(&mut ledger, now);
        let to_wake = ledger.take_runs_to_wake();
        if ledger != before {
            folder.write(&ledger)?;
        }
        if let Some(left) = by.filter(|by| !ledger.has(&by.run)) {
            folder.remove_run(&left.run);
        }
        self.wake(&to_wake);
        Ok(result)
    }

    fn wake(&self, runs: &[String]) {
        let present = lock(&self.present);
        runs.iter().filter_map(|run| present.get(run)).for_each(|it| it.woken.notify_one());
    }
}
