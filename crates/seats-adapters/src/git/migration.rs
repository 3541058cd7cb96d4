//! Opens the snapshots of seats 0.1.0, whose token is a commit and a tree. The objects of that tree
//! are in the snapshots' folder. Everything here blocks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use seats_core::ProtectedPaths;

use super::commits::{self, LIST_TREE, SUBMODULE};
use super::files::Entry;
use super::repository::{Repository, output};
use super::snapshot::{self, Exactness, FOLDER, Snapshot};

/// Where the snapshot with this token is stored. An old one is converted first.
pub(super) fn folder_of(
    token: &str,
    repository: &Repository,
    snapshots: &Path,
) -> io::Result<PathBuf> {
    let Some((head, tree)) = token.split_once(' ') else { return Ok(snapshots.join(token)) };
    let folder = snapshots.join(format!("{}{head}-{tree}", snapshot::PREFIX));
    if !folder.exists() {
        let converted = convert(head, tree, repository, snapshots)?.save(snapshots)?;
        fs::rename(snapshots.join(converted), &folder)?;
    }
    Ok(folder)
}

/// What the tree does not hold is taken as it is now: settings, ignore rules, the index, protected files that
/// are ignored, and the files of embedded repositories.
fn convert(
    head: &str,
    tree: &str,
    repository: &Repository,
    snapshots: &Path,
) -> io::Result<Snapshot> {
    let mut list_tree = repository.command()?;
    list_tree.env("GIT_OBJECT_DIRECTORY", snapshots).args(LIST_TREE).arg(tree);
    let list = output(&mut list_tree).map_err(|_| snapshot::lost())?;

    let mut snapshot = Snapshot::take(repository, snapshots, Exactness::ProtectedFiles)?;
    if let Ok(commit) = commits::list(repository, head) {
        (snapshot.about.head, snapshot.commit) = (head.to_owned(), commit);
    }
    let Snapshot { about, entries, .. } = &mut snapshot;
    let embedded: Vec<_> = commits::submodules(&list).map(|(path, _)| Path::new(path)).collect();
    let protected = ProtectedPaths::of(repository.top());
    entries.retain(|path: &OsString, entry| {
        entry.content == FOLDER
            || protected.covers(path)
            || embedded.iter().any(|folder| Path::new(path).starts_with(folder))
    });

    let is_sparse = about.is_sparse();
    for (path, content) in commits::contents(&list) {
        // An embedded repository with no commit was given an id of all ones.
        let has_no_commit =
            content.strip_prefix(SUBMODULE).is_some_and(|id| id.bytes().all(|digit| digit == b'1'));
        let is_left_out = is_sparse && repository.top().join(path).symlink_metadata().is_err();
        if !is_left_out {
            let content = if has_no_commit { SUBMODULE.to_owned() } else { content };
            entries.insert(path.to_owned(), Entry::committed(content));
        }
    }
    Ok(snapshot)
}
