//! Where a path really leads.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

const LONGEST_PATH: usize = 4096;

pub(super) struct Place {
    pub(super) absolute: PathBuf,
    /// Relative to the task's folder, if it lies within.
    pub(super) inside: Option<PathBuf>,
}

/// Resolves `path`, which need not exist yet. `None` if there is any doubt about where it leads.
pub(super) fn locate(path: &Path, folder: &Path) -> Option<Place> {
    // Agents disagree on whether `..` is taken before or after a link, and on expanding `~`.
    let climbs = path.components().any(|part| part == Component::ParentDir);
    let bytes = path.as_os_str().as_encoded_bytes();
    if climbs || bytes.starts_with(b"~") || bytes.len() > LONGEST_PATH {
        return None;
    }
    let folder = folder.canonicalize().ok()?;
    // Rebuilt without a trailing `/` or `/.`, which would make a dangling link look absent.
    let path: PathBuf = folder.join(path).components().collect();
    let is_absent =
        |at: &&Path| at.symlink_metadata().is_err_and(|e| e.kind() == ErrorKind::NotFound);
    let existing = path.ancestors().find(|at| !is_absent(at))?;

    // This fails on a dangling link, which a write would follow to wherever it points.
    let mut absolute = existing.canonicalize().ok()?;
    absolute.extend(path.strip_prefix(existing).ok()?);
    let inside = absolute.strip_prefix(&folder).ok().map(Path::to_path_buf);
    Some(Place { absolute, inside })
}

/// Whether a file has a second name, which could be anywhere on its file system.
#[cfg(unix)]
pub(super) fn is_hard_link(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    path.metadata().is_ok_and(|file| !file.is_dir() && file.nlink() > 1)
}

#[cfg(not(unix))]
pub(super) fn is_hard_link(_: &Path) -> bool {
    false
}
