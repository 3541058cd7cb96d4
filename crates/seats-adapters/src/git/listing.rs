//! Walks a work tree, and the repositories that are embedded in it. Everything here blocks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use seats_core::ProtectedPaths;

use super::ignores::Ignores;
use super::repository::Repository;

/// Where a pipeline's receipts go, and where claude gives its subagents work trees of their own.
const RECEIPTS: &str = ".seats";
const CLAUDE_WORK_TREES: &str = ".claude/worktrees";

/// Tools make these, and either ignore them from within or have a worker add them to `.gitignore`.
const GENERATED_FOLDERS: [&str; 12] = [
    "__pycache__",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "htmlcov",
    "node_modules",
    "target",
    "venv",
];

/// All that is not ignored, and what is protected even so. Paths start at the work tree's top.
#[derive(Default)]
pub(super) struct Listing {
    /// With any folder that cannot be read.
    pub(super) files: Vec<(OsString, Metadata)>,
    /// Those of the files that are listed only because they are protected.
    pub(super) ignored: Vec<OsString>,
    /// Those that are not ignored.
    pub(super) folders: Vec<OsString>,
    /// An outer one comes before those within it, so the work tree's own is first.
    pub(super) repositories: Vec<(PathBuf, Repository)>,
}

pub(super) struct Walk<'a> {
    pub(super) repository: &'a Repository,
    pub(super) protected: &'a ProtectedPaths,
    pub(super) ignores: &'a mut Ignores,
    /// Whether the snapshot has this path, which then needs no rule to be tried on it.
    pub(super) is_known: &'a dyn Fn(&OsStr) -> bool,
}

impl Walk<'_> {
    pub(super) fn list(mut self) -> io::Result<Listing> {
        let top = self.repository.top();
        let (mut listing, mut current_ignores) = (Listing::default(), Ignores::current(top));
        let mut folders = vec![(PathBuf::new(), false)];
        while let Some((folder, is_in_ignored)) = folders.pop() {
            let Some(entries) = self.enter(&folder, &mut listing)? else { continue };
            for entry in entries {
                let path = folder.join(entry.file_name());
                let Ok(kind) = entry.file_type() else { continue };
                let is_known = (self.is_known)(path.as_os_str());
                let is_ignored = is_in_ignored
                    || !is_known && self.ignores.ignores(&path, kind.is_dir())
                    || !is_known && kind.is_dir() && is_generated(&path, &mut current_ignores);
                if is_ignored && !self.is_watched_though_ignored(&path) {
                    continue;
                }
                if kind.is_file() || kind.is_symlink() {
                    listing.ignored.extend(is_ignored.then(|| path.clone().into()));
                    listing.files.extend(entry.metadata().ok().map(|file| (path.into(), file)));
                } else if kind.is_dir() && path != Path::new(RECEIPTS) {
                    listing.folders.extend((!is_ignored).then(|| path.clone().into()));
                    folders
                        .extend((!path.ends_with(CLAUDE_WORK_TREES)).then_some((path, is_ignored)));
                }
            }
        }
        Ok(listing)
    }

    /// A folder's entries, less the `.git` of a repository. `None` if it cannot be read.
    fn enter(&mut self, folder: &Path, listing: &mut Listing) -> io::Result<Option<Vec<DirEntry>>> {
        let (path, is_top) = (self.repository.top().join(folder), folder == Path::new(""));
        let mut entries: Vec<_> = match fs::read_dir(&path).and_then(Iterator::collect) {
            Ok(entries) => entries,
            Err(error) if is_top || crate::containment::is_shortage(&error) => return Err(error),
            Err(_) => {
                listing.files.extend(path.symlink_metadata().ok().map(|it| (folder.into(), it)));
                return Ok(None);
            }
        };
        let git = entries.iter().position(|entry| entry.file_name() == ".git");
        let repository = match is_top {
            true => Some(self.repository.clone().follow_git_file()?),
            false => git.and_then(|_| self.repository.embedded(folder)),
        };
        if let Some(repository) = repository {
            git.map(|index| entries.swap_remove(index));
            self.ignores.add_repository(folder, &repository)?;
            listing.repositories.push((folder.to_owned(), repository));
        }
        Ok(Some(entries))
    }

    /// Python leaves its cache beside a hook's script whenever the hook runs.
    fn is_watched_though_ignored(&self, path: &Path) -> bool {
        self.protected.covers(path) && path.extension().is_none_or(|it| it != "pyc")
    }
}

fn is_generated(folder: &Path, current_ignores: &mut Ignores) -> bool {
    GENERATED_FOLDERS.iter().any(|name| folder.ends_with(name))
        && (current_ignores.ignores(folder, true)
            || current_ignores.ignores(&folder.join("any file"), false))
}
