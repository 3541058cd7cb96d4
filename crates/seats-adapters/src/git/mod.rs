//! A git work tree as a pipeline's workspace.
//!
//! A worker can write to all that git trusts: its index, its ignore files and its configuration.
//! So seats reads the work tree itself, and asks git only about commits and settings.

mod changes;
mod commits;
mod files;
mod history;
mod ignores;
mod listing;
mod migration;
mod real_path;
mod repository;
mod reservation;
mod settings;
mod snapshot;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use seats_core::pipeline::{Change, Reservation, Workspace};
use seats_core::{Adapter, async_trait, unblock};

pub(crate) use self::real_path::real_path;
use self::repository::Repository;
use self::snapshot::{Exactness, Snapshot};
use crate::command::Command;
use crate::containment;

/// A git work tree as a pipeline's workspace. The pipeline's gates run in it under `sh -c`.
///
/// A snapshot lists the files, with a digest of each. Looking for changes writes nothing to the
/// repository, and runs no filter, hook or other program that it names. It needs git 2.34 or later.
///
/// ```no_run
/// # async fn example() -> std::io::Result<()> {
/// let workspace = seats_adapters::GitWorkspace::open("repo", "state/snapshots").await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct GitWorkspace {
    repository: Repository,
    snapshots: PathBuf,
}

impl GitWorkspace {
    /// Opens `folder`, which must be the top of a work tree.
    ///
    /// Snapshots are stored in `snapshots`, a folder outside the work tree. It is created when
    /// first needed, and must be kept for as long as the pipeline is.
    pub async fn open(folder: impl Into<PathBuf>, snapshots: impl AsRef<Path>) -> io::Result<Self> {
        let (folder, snapshots) = (folder.into(), std::path::absolute(snapshots)?);
        let repository = unblock(move || Repository::at(folder.canonicalize()?)?.check()).await??;
        Ok(Self { repository, snapshots })
    }

    /// One that can stop a worker, whatever that has done to the repository. `top` is canonical.
    #[cfg(feature = "files")]
    pub(crate) async fn unchecked(top: PathBuf, snapshots: PathBuf) -> io::Result<Self> {
        Ok(Self { repository: unblock(move || Repository::at(top)).await??, snapshots })
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Repository, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let Self { repository, snapshots } = self.clone();
        unblock(move || work(&repository, &snapshots)).await?
    }

    async fn take_snapshot(&self, exactness: Exactness) -> io::Result<String> {
        self.blocking(move |repository, snapshots| {
            Snapshot::take(repository, snapshots, exactness)?.save(snapshots)
        })
        .await
    }

    /// Whether any step of this absolute path is in the work tree, where a worker could replace it
    /// or point it elsewhere.
    pub async fn is_in_reach(&self, path: &Path) -> io::Result<bool> {
        let (path, work_tree) = (path.to_owned(), self.folder().to_owned());
        unblock(move || path.ancestors().any(|step| real_path(step).starts_with(&work_tree))).await
    }
}

#[async_trait]
impl Workspace for GitWorkspace {
    fn folder(&self) -> &Path {
        self.repository.top()
    }

    async fn branch(&self) -> io::Result<Option<String>> {
        let name = self.blocking(|repository, _| repository.branch());
        Ok(Some(name.await?).filter(|name| !name.is_empty()))
    }

    async fn resolve(&self, revision: &str) -> io::Result<String> {
        let revision = revision.to_owned();
        self.blocking(move |repository, _| repository.resolve(&revision)).await
    }

    async fn snapshot(&self) -> io::Result<String> {
        self.take_snapshot(Exactness::AllFiles).await
    }

    async fn snapshot_protected(&self) -> io::Result<Option<String>> {
        self.take_snapshot(Exactness::ProtectedFiles).await.map(Some)
    }

    /// An embedded repository that is new, gone or at another commit is one path.
    async fn changes_since(&self, snapshot: &str) -> io::Result<Vec<String>> {
        let changes = self.describe_changes(snapshot).await?;
        let paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
        let is_outermost =
            |path: &&String| !path.match_indices('/').any(|(end, _)| paths.contains(&path[..end]));
        Ok(paths.iter().filter(is_outermost).cloned().collect())
    }

    async fn describe_changes(&self, snapshot: &str) -> io::Result<Vec<Change>> {
        let token = snapshot.to_owned();
        self.blocking(move |repository, snapshots| {
            let folder = migration::folder_of(&token, repository, snapshots)?;
            changes::since(Snapshot::load(&folder)?, &folder, repository)
        })
        .await
    }

    fn gate(&self, command: &str) -> Box<dyn Adapter> {
        Box::new(Command::new("sh").args(["-c", command]))
    }

    async fn reclaim(&self, lease: &Path) -> io::Result<bool> {
        containment::reclaim(lease).await
    }

    async fn stop(&self, lease: &Path) -> io::Result<bool> {
        containment::ask_keeper_to_stop(lease).await
    }

    async fn reserve(&self, name: &str, locks: &[PathBuf]) -> io::Result<Reservation> {
        let (name, locks) = (name.to_owned(), locks.to_vec());
        self.blocking(move |repository, _| {
            reservation::take(repository.git_folder(), &name, &locks)
        })
        .await
    }
}
