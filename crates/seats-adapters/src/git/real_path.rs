//! Where a path leads.

use std::path::{Component, Path, PathBuf};

/// Where a folder would be, with links followed as far as it exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
}
