//! The files of a commit, or of the index, as git lists them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use super::repository::{Repository, records};

/// How the content of a submodule, or of any embedded repository, begins.
pub(super) const SUBMODULE: &str = "160000 ";

pub(super) const LIST_TREE: [&str; 4] = ["ls-tree", "-r", "-z", "--full-tree"];

pub(super) fn list(repository: &Repository, commit: &str) -> io::Result<Vec<u8>> {
    repository.bytes(LIST_TREE.into_iter().chain([commit]))
}

pub(super) fn index(repository: &Repository) -> io::Result<Vec<u8>> {
    repository.bytes(["ls-files", "-z", "--stage"])
}

/// Each path in a list, with its mode and object id.
pub(super) type Contents<'a> = HashMap<&'a OsStr, String>;

pub(super) fn contents(list: &[u8]) -> Contents<'_> {
    records(list, 0).filter_map(content).collect()
}

pub(super) fn differences<'a>(
    before: &'a Contents<'a>,
    now: &'a Contents<'a>,
) -> impl Iterator<Item = &'a OsStr> {
    let added = now.keys().filter(|path| !before.contains_key(*path));
    before.keys().filter(|path| before.get(*path) != now.get(*path)).chain(added).copied()
}

/// The contents of submodules alone.
pub(super) fn submodules(list: &[u8]) -> impl Iterator<Item = (&OsStr, String)> {
    let is_submodule = |record: &&OsStr| record.as_bytes().starts_with(SUBMODULE.as_bytes());
    records(list, 0).filter(is_submodule).filter_map(content)
}

/// Reads `MODE TYPE ID` or `MODE ID STAGE`, a tab and the path.
fn content(record: &OsStr) -> Option<(&OsStr, String)> {
    let tab = memchr::memchr(b'\t', record.as_bytes())?;
    let (about, path) = record.as_bytes().split_at(tab);
    let (mode, rest) = str::from_utf8(about).ok()?.split_once(' ')?;
    let id = rest.split(' ').max_by_key(|field| field.len())?;
    Some((OsStr::from_bytes(&path[1..]), format!("{mode} {id}")))
}

/// What stands for an embedded repository among the files. One with no commit has no id.
pub(super) fn content_of_repository(repository: &Repository) -> String {
    format!("{SUBMODULE}{}", repository.resolve("HEAD").unwrap_or_default())
}
