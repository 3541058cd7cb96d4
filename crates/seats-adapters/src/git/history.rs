//! Finds what was committed or staged since a snapshot, which counts even if its file was then put
//! back. Everything here blocks.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::commits::{self, Contents};
use super::files::{self, Hash};
use super::repository::Repository;
use super::snapshot::{FOLDER, Snapshot};

/// The paths that count, for one `HEAD` and one index.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Recorded {
    /// The commit, and a digest of the index.
    state: [String; 2],
    pub(super) paths: BTreeSet<String>,
}

pub(super) struct History<'a> {
    pub(super) repository: &'a Repository,
    pub(super) snapshot: &'a Snapshot,
    /// Whether the file at this path is as it was.
    pub(super) is_unchanged: &'a dyn Fn(&OsStr) -> bool,
}

impl History<'_> {
    /// `folder` is where the snapshot is stored, and `last` is what the last look found.
    pub(super) fn changes(&self, folder: &Path, last: &Recorded) -> io::Result<Recorded> {
        let (head, index) = (self.repository.resolve("HEAD")?, commits::index(self.repository)?);
        let state = [head.clone(), Hash::Sha1.blob_id(&index)];
        if state == last.state {
            return Ok(last.clone());
        }
        let lists = [self.snapshot.load_commit(folder)?, commits::list(self.repository, &head)?];
        let [before, committed] = lists.each_ref().map(|list| commits::contents(list));
        let mut staged = commits::contents(&index);
        // `git add --intent-to-add` stages an empty file in place of a new one.
        let empty = Hash::of_id(&head).blob_id(b"");
        staged.retain(|path, content| before.contains_key(path) || !content.ends_with(&empty));

        let paths =
            [committed, staged].iter().flat_map(|now| self.counting(&before, now)).collect();
        Ok(Recorded { state, paths })
    }

    fn counting(&self, before: &Contents<'_>, now: &Contents<'_>) -> Vec<String> {
        let counts = |path: &&OsStr| !self.was_the_users(path, before.get(*path), now.get(*path));
        commits::differences(before, now)
            .filter(counts)
            .map(|it| it.to_string_lossy().into())
            .collect()
    }

    /// Whether git only took in what the user had done to the file before the snapshot.
    fn was_the_users(&self, path: &OsStr, before: Option<&String>, now: Option<&String>) -> bool {
        let Snapshot { about, entries, .. } = self.snapshot;
        if about.staged.get(&*path.to_string_lossy()).is_some_and(|it| it.as_ref() == now) {
            return true;
        }
        match (entries.get(path).filter(|entry| entry.content != FOLDER), now) {
            (None, None) => !about.is_sparse(),
            (Some(entry), Some(now)) if entry.content == *now => true,
            (Some(_), Some(now)) if (self.is_unchanged)(path) => {
                let file = self.repository.top().join(path);
                let Ok(found) = file.symlink_metadata() else { return false };
                // Where git does not trust a file's mode, it keeps the one that it had.
                let (mode, id) = now.split_once(' ').unwrap_or_default();
                let is_mode_kept = before.map_or(mode == "100644", |it| it.starts_with(mode));
                (is_mode_kept || mode == files::mode(&found))
                    && files::is_stored_as(&file, &found, id)
            }
            _ => false,
        }
    }
}
