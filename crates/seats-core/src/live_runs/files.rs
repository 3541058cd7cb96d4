//! The files of one run. Every call here blocks its thread.
//!
//! The host locks `ID.lock` before it first writes `ID.json`, and lets go only after it has removed
//! that. So an entry that is still there after its lock was seen to be free is a lost run's.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use uuid::Uuid;

use super::entry::Entry;
use super::host::{Host, Life};
use crate::support::files::{create_private_folder, private_file};

/// How many runs a folder may list.
pub(super) const MOST_RUNS: usize = 1000;

/// How long a lost run is kept, from the last time that its host wrote.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// How many names are read, of a folder that something else has filled.
const MOST_NAMES: usize = 100_000;
const MOST_BYTES: u64 = 256 << 10;

const ENTRY: &str = "json";
const DRAFT: &str = "new";
const REQUEST: &str = "ask";
const LOCK: &str = "lock";

/// In the order of removal.
const KINDS: [&str; 4] = [ENTRY, DRAFT, REQUEST, LOCK];

#[derive(Debug, Clone)]
pub(super) struct Files {
    folder: PathBuf,
    run_id: String,
}

/// What a reader finds of a run.
pub(super) struct Found {
    /// `None` if it is damaged, or from a later release.
    pub(super) entry: Option<Entry>,
    pub(super) life: Life,
    pub(super) age: Duration,
}

impl Files {
    /// `None` unless it is a run's id, so that it can name no other file.
    pub(super) fn of(folder: &Path, run_id: &str) -> Option<Self> {
        Uuid::try_parse(run_id).ok()?;
        Some(Self { folder: folder.to_owned(), run_id: run_id.to_owned() })
    }

    /// Each run that has any file, oldest first.
    pub(super) fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let names = match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            names => names?.take(MOST_NAMES).flatten(),
        };
        let ids = names.filter_map(|name| {
            let name = name.file_name();
            let (id, kind) = name.to_str()?.split_once('.')?;
            KINDS.contains(&kind).then(|| id.to_owned())
        });
        Ok(ids.collect::<BTreeSet<_>>().iter().filter_map(|id| Self::of(folder, id)).collect())
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes the lock, which the file that is returned holds.
    pub(super) fn claim(&self) -> io::Result<File> {
        create_private_folder(&self.folder)?;
        let lock = self.create_anew(LOCK)?;
        match lock.try_lock() {
            Err(error @ TryLockError::WouldBlock) => Err(error.into()),
            // On a file system that has no locks, readers go by the process alone.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(lock),
        }
    }

    pub(super) fn has_lock_file(&self) -> bool {
        self.path(LOCK).exists()
    }

    /// Replaces the entry in one step.
    pub(super) fn write(&self, entry: &Entry) -> io::Result<()> {
        let bytes = serde_json::to_vec(entry)?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.create_anew(DRAFT)?.write_all(&bytes)?;
        fs::rename(self.path(DRAFT), self.path(ENTRY))
    }

    /// `None` if the run has no entry: it has yet to write one, or has ended.
    pub(super) fn find(&self) -> Option<Found> {
        fs::symlink_metadata(self.path(ENTRY)).ok()?;
        let (is_locked, entry) = (self.is_locked(), self.read());
        let life = match is_locked {
            Some(false) => Some(Life::Dead),
            _ => entry.as_ref().and_then(|entry| entry.host.as_ref()).and_then(Host::life),
        };
        // Looked for last, so that a run that has ended meanwhile is not taken for lost.
        let age = self.age_of(ENTRY)?;
        // Where neither the lock nor the process tells, a host that lived would have written.
        let is_silent = is_locked.is_none() && age > KEPT_FOR;
        let life = life.unwrap_or(if is_silent { Life::Dead } else { Life::Running });
        Some(Found { entry, life, age })
    }

    /// Whether its host died before it wrote an entry, or while it removed its files.
    pub(super) fn are_stray(&self) -> bool {
        const SETTLED: Duration = Duration::from_secs(60);
        KINDS.iter().filter_map(|kind| self.age_of(kind)).min().is_some_and(|age| age > SETTLED)
            && self.is_locked() == Some(false)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        KINDS.iter().try_for_each(|kind| match fs::remove_file(self.path(kind)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(_) if self.path(kind).is_dir() => fs::remove_dir(self.path(kind)),
            removed => removed,
        })
    }

    /// Asks the host for a diagnosis.
    pub(super) fn ask(&self) -> io::Result<()> {
        match self.create(REQUEST) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => created.map(drop),
        }
    }

    /// Whether a diagnosis had been asked for.
    pub(super) fn take_request(&self) -> bool {
        fs::remove_file(self.path(REQUEST)).is_ok()
    }

    /// `None` where the system cannot say.
    fn is_locked(&self) -> Option<bool> {
        let lock = match self.open(LOCK) {
            Ok(lock) => lock,
            Err(error) => return (error.kind() == ErrorKind::NotFound).then_some(false),
        };
        // Shared, so that two readers do not take each other for the host.
        match lock.try_lock_shared() {
            Ok(()) => Some(false),
            Err(TryLockError::WouldBlock) => Some(true),
            Err(TryLockError::Error(_)) => None,
        }
    }

    fn read(&self) -> Option<Entry> {
        let mut bytes = Vec::new();
        self.open(ENTRY).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
        Entry::parse(&bytes).filter(|entry| entry.run.run_id == self.run_id)
    }

    /// Only a plain file counts: to open a FIFO is to wait for ever.
    fn open(&self, kind: &str) -> io::Result<File> {
        let path = self.path(kind);
        match fs::symlink_metadata(&path)?.is_file() {
            true => File::open(path),
            false => Err(ErrorKind::NotFound.into()),
        }
    }

    fn create_anew(&self, kind: &str) -> io::Result<File> {
        fs::remove_file(self.path(kind)).ok();
        self.create(kind)
    }

    fn create(&self, kind: &str) -> io::Result<File> {
        private_file().write(true).create_new(true).open(self.path(kind))
    }

    fn age_of(&self, kind: &str) -> Option<Duration> {
        let modified = fs::symlink_metadata(self.path(kind)).ok()?.modified().ok()?;
        Some(SystemTime::now().duration_since(modified).unwrap_or_default())
    }

    fn path(&self, kind: &str) -> PathBuf {
        self.folder.join(format!("{}.{kind}", self.run_id))
    }
}

impl Found {
    pub(super) fn has_expired(&self) -> bool {
        self.life == Life::Dead && self.age > KEPT_FOR
    }
}
