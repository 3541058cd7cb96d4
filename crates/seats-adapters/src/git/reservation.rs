//! Lets one pipeline at a time use a work tree, wherever each keeps its state. Everything here
//! blocks.
//!
//! The reservation is a lock on git's folder. A worker may outlive the process that holds it, so a
//! note in that folder also lists the locks of whoever held it last. A worker could rewrite the
//! note, so nothing is done with those files but to ask whether they are in use.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use seats_core::abridged;
use seats_core::pipeline::Reservation;

use super::files;
use super::repository::records;
use crate::containment::{is_granted, is_in_use};

const NOTE: &str = "seats-pipeline";

struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        // Closing would not be enough while a child that is being spawned has a copy.
        self.0.unlock().ok();
    }
}

pub(super) fn take(git_folder: &Path, name: &str, locks: &[PathBuf]) -> io::Result<Reservation> {
    let folder = File::open(git_folder)?;
    // Some network file systems cannot lock a folder, which leaves the note to go by.
    let held = is_granted(folder.try_lock()).unwrap_or(true).then(|| Held(folder));

    let fields = [OsStr::new(name)].into_iter().chain(locks.iter().map(|lock| lock.as_os_str()));
    let ours: Vec<_> = fields.flat_map(|field| [field.as_bytes(), b"\0"].concat()).collect();
    let last = files::read_small(&git_folder.join(NOTE)).unwrap_or_default();
    let mut theirs = records(&last, 0);
    let other = theirs.next().map_or("another pipeline".into(), OsStr::to_string_lossy);
    let is_locked = |lock: &OsStr| files::open(lock.as_ref()).is_ok_and(|file| is_in_use(&file));
    match held {
        Some(held) if last == ours => Ok(Reservation::Granted(Box::new(held))),
        Some(held) if !theirs.any(is_locked) => {
            if let Err(error) = replace_note(git_folder, &ours) {
                tracing::warn!(%error, "cannot note which pipeline has the work tree");
            }
            Ok(Reservation::Granted(Box::new(held)))
        }
        _ => Ok(Reservation::Taken(abridged(&other))),
    }
}

/// By a rename, which follows no link that is in its place.
fn replace_note(git_folder: &Path, text: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix(NOTE).tempfile_in(git_folder)?;
    draft.write_all(text)?;
    draft.persist(git_folder.join(NOTE))?;
    Ok(())
}
