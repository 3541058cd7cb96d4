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
use super::files::{self, Entry, Hash};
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
    /// A later `HEAD`, and the paths that its commits changed.
    committed: (String, Vec<String>),
}

struct Comparison<'a> {
    repository: &'a Repository,
    snapshot: Snapshot,
    last: Memo,
    memo: Memo,
    changes: BTreeSet<Change>,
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
    let (memo, changes) = Default::default();
    let mut comparison = Comparison { repository, snapshot, last, memo, changes };
    comparison.repositories(&repositories)?;
    comparison.files(files, &protected);
    comparison.commits(folder)?;
    if comparison.memo != comparison.last {
        // One that is torn or lost only costs time.
        fs::write(folder.join(MEMO_FILE), serde_json::to_vec(&comparison.memo)?).ok();
    }
    Ok(comparison.changes.into_iter().collect())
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
            self.changes.extend(now.changes_since(before.unwrap_or(&none)));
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
            let hash = Hash::of_id(&self.snapshot.about.head);
            before.still_describes(&self.repository.top().join(path), file, hash)
        });
        if has_settled {
            self.memo.is_same.insert(key, is_same);
        }
        if !is_same {
            self.note(path);
        }
    }

    /// A commit counts even if its file was then put back.
    fn commits(&mut self, folder: &Path) -> io::Result<()> {
        let head = self.repository.resolve("HEAD")?;
        if head == self.snapshot.about.head {
            return Ok(());
        }
        let paths = match &self.last.committed {
            (last_head, paths) if *last_head == head => paths.clone(),
            _ => self.committed_paths(&head, folder)?,
        };
        self.changes.extend(paths.iter().map(Change::new));
        self.memo.committed = (head, paths);
        Ok(())
    }

    fn committed_paths(&self, head: &str, folder: &Path) -> io::Result<Vec<String>> {
        let lists = [self.snapshot.load_commit(folder)?, commits::list(self.repository, head)?];
        let [before, now] = lists.each_ref().map(|list| commits::contents(list));
        let paths: BTreeSet<_> = before.keys().chain(now.keys()).collect();
        let counts = |path: &&&OsStr| {
            before.get(*path) != now.get(*path) && !self.was_the_users(path, now.get(*path))
        };
        Ok(paths.into_iter().filter(counts).map(|path| path.to_string_lossy().into()).collect())
    }

    /// Whether a commit only took in what the user had done to the file before the snapshot.
    fn was_the_users(&self, path: &OsStr, committed: Option<&String>) -> bool {
        let Snapshot { about, entries, .. } = &self.snapshot;
        match (entries.get(path).filter(|entry| entry.content != FOLDER), committed) {
            (None, None) => about.settings.get("").is_some_and(|settings| !settings.is_sparse),
            (Some(before), Some(committed)) if before.content == *committed => true,
            (Some(_), Some(committed)) => {
                let file = self.repository.top().join(path);
                !self.changes.contains(&Change::new(path.to_string_lossy()))
                    && file
                        .symlink_metadata()
                        .is_ok_and(|about| files::is_committed_as(&file, &about, committed))
            }
            _ => false,
        }
    }
}
