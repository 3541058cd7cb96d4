//! The files of a commit, as `git ls-tree` lists them.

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

/// Each path in a list, with its mode and object id.
pub(super) fn contents(list: &[u8]) -> HashMap<&OsStr, String> {
    records(list, 0).filter_map(content).collect()
}

/// The same for submodules alone.
pub(super) fn submodules(list: &[u8]) -> impl Iterator<Item = (&OsStr, String)> {
    let is_submodule = |record: &&OsStr| record.as_bytes().starts_with(SUBMODULE.as_bytes());
    records(list, 0).filter(is_submodule).filter_map(content)
}

/// Reads `MODE TYPE ID`, a tab and the path.
fn content(record: &OsStr) -> Option<(&OsStr, String)> {
    let tab = memchr::memchr(b'\t', record.as_bytes())?;
    let (about, path) = record.as_bytes().split_at(tab);
    let (mode, rest) = str::from_utf8(about).ok()?.split_once(' ')?;
    Some((OsStr::from_bytes(&path[1..]), format!("{mode} {}", rest.split_once(' ')?.1)))
}

/// What stands for an embedded repository among the files. One with no commit has no id.
pub(super) fn content_of_repository(repository: &Repository) -> String {
    format!("{SUBMODULE}{}", repository.resolve("HEAD").unwrap_or_default())
}
