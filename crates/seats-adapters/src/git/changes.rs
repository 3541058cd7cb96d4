//! Compares a work tree with a snapshot. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use seats_core::ProtectedPaths;
use seats_core::pipeline::Change;
use serde::{Deserialize, Serialize};

use super::commits::{self, SUBMODULE};
use super::files::{self, Entry};
use super::history::{History, Recorded};
use super::ignores::Ignores;
use super::listing::{Listing, Walk};
use super::repository::Repository;
use super::settings::Settings;
use super::snapshot::{FOLDER, Snapshot};

const MEMO_FILE: &str = "memo.json";

/// What the last look worked out, so that the next reads no file and no commit again.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Memo {
    /// Whether a file that was touched is as it was, by its path and its stat.
    is_same: HashMap<String, bool>,
    recorded: Recorded,
}

struct Comparison<'a> {
    repository: &'a Repository,
    snapshot: Snapshot,
    last: Memo,
    memo: Memo,
    /// The paths in the work tree that differ.
    changes: BTreeSet<Change>,
    /// What differs in git's own folders.
    settings: BTreeSet<Change>,
}

/// `folder` is where the snapshot is stored.
pub(super) fn since(
    mut snapshot: Snapshot,
    folder: &Path,
    repository: &Repository,
) -> io::Result<Vec<Change>> {
    let protected = ProtectedPaths::of(repository.top());
    let ignores = &mut Ignores::kept(std::mem::take(&mut snapshot.about.ignores));
    let is_known = &|path: &OsStr| snapshot.entries.contains_key(path);
    let Listing { files, repositories, .. } =
        Walk { repository, protected: &protected, ignores, is_known }.list()?;

    let last = fs::read(folder.join(MEMO_FILE)).unwrap_or_default();
    let last = serde_json::from_slice(&last).unwrap_or_default();
    let (memo, changes, settings) = Default::default();
    let mut comparison = Comparison { repository, snapshot, last, memo, changes, settings };
    comparison.repositories(&repositories)?;
    comparison.expect_sparse_files(&files, folder)?;
    comparison.files(files, &protected);
    comparison.history(folder)?;
    if comparison.memo != comparison.last {
        // One that is torn or lost only costs time.
        fs::write(folder.join(MEMO_FILE), serde_json::to_vec(&comparison.memo)?).ok();
    }

    // A stash, a rebase or a look at another commit puts other files in place for a while.
    let Comparison { snapshot, changes, settings, .. } = comparison;
    let is_midway = settings.iter().any(|change| change.counts_only_at_the_end)
        || !changes.is_empty() && repository.branch()? != snapshot.about.branch;
    let deferred = |mut change: Change| {
        change.counts_only_at_the_end |= is_midway && !protected.covers(&change.path);
        change
    };
    let all: BTreeSet<_> = changes.into_iter().map(deferred).chain(settings).collect();
    Ok(all.into_iter().collect())
}

impl Comparison<'_> {
    fn note(&mut self, path: &OsStr) {
        self.changes.insert(Change::new(path.to_string_lossy()));
    }

    fn repositories(&mut self, present: &[(PathBuf, Repository)]) -> io::Result<()> {
        let none = Settings::default();
        for (folder, repository) in present {
            let before = self.snapshot.about.settings.get(&*folder.to_string_lossy());
            let now = Settings::read(self.repository.top(), folder, repository)?;
            self.settings.extend(now.changes_since(before.unwrap_or(&none)));
        }
        for (folder, embedded) in present.iter().skip(1) {
            let content = commits::content_of_repository(embedded);
            let absent = &self.snapshot.about.absent_submodules;
            if absent.get(&*folder.to_string_lossy()) == Some(&content) {
                self.expect_checkout(folder, embedded)?;
            } else if self.content_before(folder.as_os_str()) != Some(&content) {
                self.note(folder.as_os_str());
            }
        }
        let is_present =
            |key: &&String| present.iter().any(|(it, _)| it.to_string_lossy() == **key);
        let gone = self.snapshot.about.settings.keys().filter(|key| !is_present(key));
        self.changes.extend(gone.map(Change::new));
        Ok(())
    }

    /// Checking out a submodule at its recorded commit changes nothing.
    fn expect_checkout(&mut self, folder: &Path, submodule: &Repository) -> io::Result<()> {
        let Snapshot { about, entries, .. } = &mut self.snapshot;
        for (path, content) in commits::contents(&commits::list(submodule, "HEAD")?) {
            let path = folder.join(path);
            if content.starts_with(SUBMODULE) {
                about.absent_submodules.insert(path.to_string_lossy().into_owned(), content);
            } else {
                entries.insert(path.into(), Entry::committed(content));
            }
        }
        Ok(())
    }

    /// Nor does widening a sparse checkout.
    fn expect_sparse_files(
        &mut self,
        listed: &[(OsString, Metadata)],
        folder: &Path,
    ) -> io::Result<()> {
        let paths = listed.iter().map(|(path, _)| path);
        let new: Vec<_> = paths
            .filter(|it| self.snapshot.about.is_sparse() && self.content_before(it).is_none())
            .collect();
        if !new.is_empty() {
            let commit = self.snapshot.load_commit(folder)?;
            let mut committed = commits::contents(&commit);
            let expected = |path: &OsString| {
                Some((path.clone(), Entry::committed(committed.remove(&**path)?)))
            };
            self.snapshot.entries.extend(new.into_iter().filter_map(expected));
        }
        Ok(())
    }

    fn content_before(&self, path: &OsStr) -> Option<&String> {
        self.snapshot.entries.get(path).map(|entry| &entry.content)
    }

    fn files(&mut self, listed: Vec<(OsString, Metadata)>, protected: &ProtectedPaths) {
        let entries = std::mem::take(&mut self.snapshot.entries);
        let is_file =
            |entry: &Entry| entry.content != FOLDER && !entry.content.starts_with(SUBMODULE);
        let mut unseen: HashMap<_, _> = entries.iter().filter(|(_, it)| is_file(it)).collect();
        for (path, file) in listed {
            if let Some(before) = unseen.remove(&path) {
                self.file(&path, before, &file);
                continue;
            }
            // The agents' sandboxes hold the place of such a file while a command runs.
            let is_placeholder = file.len() == 0 && protected.covers(&path);
            let mut change = Change::new(path.to_string_lossy());
            change.counts_only_at_the_end = is_placeholder;
            self.changes.insert(change);
        }
        // The walk also passes over a tracked file in an ignored folder.
        for (path, before) in unseen {
            match self.repository.top().join(path).symlink_metadata() {
                Ok(file) => self.file(path, before, &file),
                Err(_) if self.snapshot.about.ignored.contains(&*path.to_string_lossy()) => {}
                Err(_) => self.note(path),
            }
        }
        self.snapshot.entries = entries;
    }

    fn file(&mut self, path: &OsStr, before: &Entry, file: &Metadata) {
        let stat = files::stat(file);
        if stat == before.stat {
            return;
        }
        let (key, has_settled) = (format!("{path:?} {stat}"), files::has_settled(file));
        let is_same = self.last.is_same.get(&key).copied().unwrap_or_else(|| {
            let path = self.repository.top().join(path);
            before.still_describes(&path, file, self.snapshot.about.checks_out_crlf)
        });
        if has_settled {
            self.memo.is_same.insert(key, is_same);
        }
        if !is_same {
            self.note(path);
        }
    }

    fn history(&mut self, folder: &Path) -> io::Result<()> {
        let is_unchanged =
            &|path: &OsStr| !self.changes.contains(&Change::new(path.to_string_lossy()));
        let history =
            History { repository: self.repository, snapshot: &self.snapshot, is_unchanged };
        self.memo.recorded = history.changes(folder, &self.last.recorded)?;
        self.changes.extend(self.memo.recorded.paths.iter().map(Change::new));
        Ok(())
    }
}
