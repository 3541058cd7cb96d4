//! Locks that a crash releases.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::support::files::FileLock;
use crate::support::panics::lock as guard;

type Names = Arc<Mutex<HashSet<String>>>;

pub(super) enum Locks {
    Files(PathBuf),
    Memory(Names),
}

/// Held until it is dropped.
pub(crate) enum Lock {
    File { _held: FileLock },
    Memory(Names, String),
}

impl Locks {
    pub(super) fn in_memory() -> Self {
        Self::Memory(Names::default())
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        match self {
            Self::Files(folder) => Some(folder),
            Self::Memory(_) => None,
        }
    }

    pub(super) fn try_lock(&self, name: String) -> io::Result<Option<Lock>> {
        match self {
            Self::Files(folder) => {
                let file = File::options().append(true).create(true).open(folder.join(name))?;
                Ok(FileLock::try_take(file)?.map(|_held| Lock::File { _held }))
            }
            Self::Memory(held) => {
                let is_free = guard(held).insert(name.clone());
                Ok(is_free.then(|| Lock::Memory(Arc::clone(held), name)))
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Self::Memory(held, name) = self {
            guard(held).remove(name);
        }
    }
}
