//! What a pipeline needs from the machine that it runs on.

use std::io;
use std::path::Path;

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

    /// The relative paths that have changed since a snapshot, committed or not. Ignored files are
    /// left out.
    async fn changes_since(&self, snapshot: &str) -> io::Result<Vec<String>>;

    /// A worker that runs this shell command.
    fn gate(&self, command: &str) -> Box<dyn Adapter>;

    /// Whether the last worker on this [lease](crate::Task::with_lease) is proven gone. This may
    /// stop one that has lost its owner.
    async fn reclaim(&self, lease: &Path) -> io::Result<bool>;
}
