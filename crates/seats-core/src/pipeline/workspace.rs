//! What a pipeline needs from the machine that it runs on.

use std::any::Any;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

use crate::contract::adapter::Adapter;

/// A repository, and the means to run gates in it. `seats-adapters` has one for git.
///
/// No method may change the user's files, index or history.
#[async_trait]
pub trait Workspace: Send + Sync {
    /// The top of the work tree, as an absolute path with no links in it.
    fn folder(&self) -> &Path;

    /// The branch that is checked out, if any.
    async fn branch(&self) -> io::Result<Option<String>>;

    /// The full id of a revision, such as `HEAD`.
    async fn resolve(&self, revision: &str) -> io::Result<String>;

    /// Records the state of the files and history, and returns a token for
    /// [`changes_since`](Self::changes_since). The token must stay usable after a crash.
    async fn snapshot(&self) -> io::Result<String>;

    /// The same for a worker that may write anywhere, so that only changes to
    /// [protected paths](crate::ProtectedPaths) need be exact. By default there is no snapshot, and
    /// such a worker is not checked.
    async fn snapshot_protected(&self) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// The relative paths that have changed since a snapshot, committed or not. Ignored files are
    /// left out. [`InvalidData`](io::ErrorKind::InvalidData) says that the snapshot is lost.
    async fn changes_since(&self, snapshot: &str) -> io::Result<Vec<String>>;

    /// The same, with more to tell a person. A pipeline calls only this one.
    async fn describe_changes(&self, snapshot: &str) -> io::Result<Vec<Change>> {
        Ok(self.changes_since(snapshot).await?.into_iter().map(Change::new).collect())
    }

    /// A worker that runs this shell command.
    fn gate(&self, command: &str) -> Box<dyn Adapter>;

    /// Whether the last worker on this [lease](crate::Task::with_lease) is proven gone. This may
    /// stop one that has lost its owner.
    async fn reclaim(&self, lease: &Path) -> io::Result<bool>;

    /// Begins to stop the worker on this lease, whose owner does not answer. Returns whether there
    /// was one that it could reach; by default there never is.
    async fn stop(&self, _lease: &Path) -> io::Result<bool> {
        Ok(false)
    }

    /// Keeps other pipelines out of the work tree, for as long as the reservation is held or any of
    /// `locks` is locked. By default nobody is kept out.
    ///
    /// `name` is how others are to call this pipeline, and its `locks` are always the same.
    async fn reserve(&self, _name: &str, _locks: &[PathBuf]) -> io::Result<Reservation> {
        Ok(Reservation::Granted(Box::new(())))
    }
}

/// One difference between a snapshot and the work tree.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Change {
    /// From the top of the work tree.
    pub path: String,
    /// What changed, where the path does not say enough.
    pub detail: Option<String>,
    /// It is an ordinary step of the work, and a fault only if the worker finishes with it.
    pub counts_only_at_the_end: bool,
}

impl Change {
    /// A change that needs no more than its path.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), detail: None, counts_only_at_the_end: false }
    }
}

/// The answer to [`Workspace::reserve`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Reservation {
    /// It is held until this value is dropped.
    Granted(Box<dyn Any + Send + Sync>),
    /// The pipeline of this name has the work tree.
    Taken(String),
}
