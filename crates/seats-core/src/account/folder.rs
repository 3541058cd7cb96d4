//! A named account's files. Everything here blocks.
//!
//! `ledger.json` is read and replaced under `ledger.lock`. Each run keeps a file in `runs/` locked,
//! which the system releases if its host dies.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::ledger::{Ledger, Now};
use super::name::AccountName;
use crate::support::files::{FileLock, create_private_folder, private_file};

const FORMAT_VERSION: u32 = 1;
const LARGEST_LEDGER: u64 = 16 << 20;

/// The lock is held for microseconds, unless its holder is frozen.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(30);
const LONGEST_LOCK_PAUSE: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Stored<L> {
    v: u32,
    ledger: L,
}

pub(super) fn of_all(state_folder: &Path) -> PathBuf {
    state_folder.join("accounts")
}

pub(super) fn names_in(folder_of_all: &Path) -> io::Result<BTreeSet<AccountName>> {
    let Some(entries) = unless_missing(fs::read_dir(folder_of_all))? else {
        return Ok(BTreeSet::new());
    };
    let folders = entries.flatten().filter(|entry| entry.path().is_dir());
    Ok(folders.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// An account's folder, which no other process changes for as long as this exists.
pub(super) struct OpenFolder<'a> {
    path: &'a Path,
    _lock: FileLock,
}

impl<'a> OpenFolder<'a> {
    pub(super) fn open(path: &'a Path) -> io::Result<Self> {
        create_private_folder(&path.join("runs"))?;

        let (began, lock_file) = (Instant::now(), path.join("ledger.lock"));
        while began.elapsed() < LONGEST_LOCK_WAIT {
            match try_lock(&lock_file)? {
                Some(lock) => return Ok(Self { path, _lock: lock }),
                None => sleep(began.elapsed().min(LONGEST_LOCK_PAUSE)),
            }
        }
        Err(io::Error::new(ErrorKind::TimedOut, "a process that is stopped holds its lock"))
    }

    /// A ledger that is damaged is begun again, since the runs will find out what it knew.
    pub(super) fn read(&self) -> io::Result<Ledger> {
        let mut bytes = Vec::new();
        if let Some(file) = unless_missing(File::open(self.path.join("ledger.json")))? {
            file.take(LARGEST_LEDGER).read_to_end(&mut bytes)?;
        }
        match serde_json::from_slice::<Stored<serde::de::IgnoredAny>>(&bytes) {
            Ok(Stored { v, .. }) if v > FORMAT_VERSION => {
                Err(io::Error::other("a later release of seats wrote it; upgrade this one"))
            }
            _ => Ok(serde_json::from_slice::<Stored<Ledger>>(&bytes)
                .map(|stored| stored.ledger)
                .unwrap_or_default()),
        }
    }

    pub(super) fn write(&self, ledger: &Ledger) -> io::Result<()> {
        let bytes = serde_json::to_vec(&Stored { v: FORMAT_VERSION, ledger })?;
        let draft = self.path.join("ledger.new");
        private_file().write(true).create(true).truncate(true).open(&draft)?.write_all(&bytes)?;
        fs::rename(draft, self.path.join("ledger.json"))
    }

    /// Shows that the run is alive, also if its file was deleted meanwhile.
    pub(super) fn keep_alive(&self, run: &str, lock: &mut Option<FileLock>) -> io::Result<()> {
        let file = self.path.join("runs").join(run);
        if lock.is_none() || !file.exists() {
            *lock = try_lock(&file)?;
        }
        Ok(())
    }

    /// Takes out the runs whose hosts have died or dropped them. Unless it must be `thorough`, it
    /// first looks only at the few that hold others up.
    pub(super) fn remove_dead(
        &self,
        ledger: &mut Ledger,
        thorough: bool,
        now: Now,
    ) -> io::Result<()> {
        let runs = self.path.join("runs");
        let mut alive = BTreeSet::new();
        let is_alive = |file: &Path| match unless_missing(File::open(file)) {
            Ok(Some(file)) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
            Ok(None) => false,
            // With no descriptor to spare, nothing is known.
            Err(_) => true,
        };
        if !thorough && ledger.holders().all(|run| is_alive(&runs.join(run))) {
            return Ok(());
        }
        for entry in fs::read_dir(&runs)? {
            let entry = entry?;
            if is_alive(&entry.path()) {
                alive.extend(entry.file_name().into_string());
            } else {
                fs::remove_file(entry.path()).ok();
            }
        }
        let dead: Vec<_> = ledger.runs().filter(|run| !alive.contains(*run)).cloned().collect();
        dead.iter().for_each(|run| ledger.leave(run, None, now));
        Ok(())
    }

    pub(super) fn remove_run(&self, run: &str) {
        fs::remove_file(self.path.join("runs").join(run)).ok();
    }
}

fn try_lock(path: &Path) -> io::Result<Option<FileLock>> {
    FileLock::try_take(private_file().read(true).write(true).create(true).open(path)?)
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
