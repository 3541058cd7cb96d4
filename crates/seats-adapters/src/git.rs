//! A git work tree as a pipeline's workspace.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use seats_core::pipeline::Workspace;
use seats_core::unblock;
use seats_core::{Adapter, StallPolicy, Task, async_trait, supervise_run};
use tempfile::TempDir;

use crate::command::{Command, REPLY_BYTES};
use crate::containment;

const GIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

const SCRATCH_PREFIX: &str = "scratch-";
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Set when seats runs from a git hook, these would point every command at another repository.
const REDIRECTIONS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// A git work tree as a pipeline's workspace. The pipeline's gates run in it under `sh -c`.
///
/// Snapshots are git trees, made with an index and an object folder of their own, so that git
/// writes nothing to the repository. It needs git 2.34 or later.
///
/// ```no_run
/// # async fn example() -> std::io::Result<()> {
/// let workspace = seats_adapters::GitWorkspace::open("repo", "state/snapshots").await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct GitWorkspace {
    folder: PathBuf,
    snapshots: PathBuf,
}

impl GitWorkspace {
    /// Opens `folder`, which must be the top of a work tree.
    ///
    /// Snapshots are stored in `snapshots`, a folder outside the work tree. It is created when
    /// first needed, and must be kept for as long as the pipeline is.
    pub async fn open(folder: impl Into<PathBuf>, snapshots: impl AsRef<Path>) -> io::Result<Self> {
        let (folder, snapshots) = (folder.into(), std::path::absolute(snapshots)?);
        let folder = unblock(move || folder.canonicalize()).await??;
        let workspace = Self { folder, snapshots };
        match workspace.run(git(["rev-parse", "--show-cdup"])).await?.as_str() {
            "" => Ok(workspace),
            up => Err(io::Error::other(format!("it is not the top of its work tree; add `/{up}`"))),
        }
    }

    async fn run(&self, git: Command) -> io::Result<String> {
        let task = Task::default().in_folder(&self.folder);
        let record = supervise_run(&git, task, &StallPolicy::default().timeout(GIT_TIMEOUT)).await;
        let output = record.into_result().map_err(|why| io::Error::other(why.detail()))?;
        // Only the end of a longer output is kept, and a path that is lost would go unchecked.
        if output.len() + char::MAX.len_utf8() >= REPLY_BYTES {
            return Err(io::Error::other("git listed over 8 MiB of paths; ignore generated files"));
        }
        Ok(output.trim_end_matches('\n').to_owned())
    }

    async fn git_path(&self, name: &str) -> io::Result<PathBuf> {
        Ok(self.folder.join(self.run(git(["rev-parse", "--git-path", name])).await?))
    }

    /// A folder for one look at the work tree. It sees the repository's objects and the snapshots'.
    async fn scratch(&self) -> io::Result<TempDir> {
        let (index, objects) = (self.git_path("index").await?, self.git_path("objects").await?);
        let snapshots = self.snapshots.clone();
        unblock(move || scratch_folder(&snapshots, &index, &objects)).await?
    }

    /// The tree that `git add --all` would stage now. New objects go into the folder `objects`.
    async fn tree(&self, scratch: &Path, objects: &Path) -> io::Result<String> {
        // A snapshot must outlive a power cut, as the journal that names it does.
        let fsync = if objects == scratch { "core.fsync=none" } else { "core.fsync=loose-object" };
        let staging = || {
            git(["-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", fsync])
                .env("GIT_OBJECT_DIRECTORY", objects)
                .env("GIT_INDEX_FILE", scratch.join("index"))
        };

        let add_all = || staging().args(["add", "--all", "--sparse", "--", "."]);
        if self.run(add_all()).await.is_err() {
            // Git refuses an embedded repository with no commit, so a made-up one stands in.
            let made_up = "1".repeat(self.resolve("HEAD").await?.len());
            let mut add_the_rest = add_all();
            for path in self.unborn_repositories().await? {
                let entry = format!("160000,{made_up},{path}");
                let link = ["update-index", "--add", "--replace", "--cacheinfo", &entry];
                self.run(staging().args(link)).await?;
                add_the_rest = add_the_rest.arg(format!(":(exclude,literal){path}"));
            }
            self.run(add_the_rest).await?;
        }
        self.run(staging().arg("write-tree")).await
    }

    async fn unborn_repositories(&self) -> io::Result<Vec<String>> {
        let untracked = self.run(git(["ls-files", "-z", "--others", "--exclude-standard"])).await?;
        let mut unborn = Vec::new();
        // Only a repository is listed as a folder.
        for path in untracked.split('\0').filter_map(|path| path.strip_suffix('/')) {
            if self.run(git(["-C", path, "rev-parse", "--verify", "HEAD"])).await.is_err() {
                unborn.push(path.to_owned());
            }
        }
        Ok(unborn)
    }

    async fn differences(&self, scratch: &Path, trees: [&str; 2]) -> io::Result<BTreeSet<String>> {
        let diff = git(["diff-tree", "-r", "-z", "--name-only", "--no-renames"]).args(trees);
        let diff = diff.env("GIT_OBJECT_DIRECTORY", scratch);
        Ok(self.run(diff).await?.split_terminator('\0').map(str::to_owned).collect())
    }
}

#[async_trait]
impl Workspace for GitWorkspace {
    fn folder(&self) -> &Path {
        &self.folder
    }

    async fn branch(&self) -> io::Result<Option<String>> {
        Ok(Some(self.run(git(["branch", "--show-current"])).await?).filter(|name| !name.is_empty()))
    }

    async fn resolve(&self, revision: &str) -> io::Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let resolved = self.run(git(["rev-parse", "--verify", "--end-of-options", &commit])).await;
        resolved.map_err(|why| io::Error::other(format!("`{revision}` names no commit ({why})")))
    }

    async fn snapshot(&self) -> io::Result<String> {
        let (head, scratch) = (self.resolve("HEAD").await?, self.scratch().await?);
        Ok(format!("{head} {}", self.tree(scratch.path(), &self.snapshots).await?))
    }

    async fn changes_since(&self, snapshot: &str) -> io::Result<Vec<String>> {
        let (old_head, old_tree) = snapshot.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        // Each tick looks, so what a look stores must go with it.
        let folder = self.scratch().await?;
        let scratch = folder.path();
        let tree = self.tree(scratch, scratch).await?;
        let mut changed = self.differences(scratch, [old_tree, &tree]).await?;
        let head = self.resolve("HEAD").await?;
        if head != old_head {
            // A commit counts even if the file was then put back, unless it only took in a change
            // that the user had made before.
            let committed = self.differences(scratch, [old_head, &head]).await?;
            changed.extend(&committed & &self.differences(scratch, [old_tree, &head]).await?);
        }
        Ok(changed.into_iter().collect())
    }

    fn gate(&self, command: &str) -> Box<dyn Adapter> {
        Box::new(Command::new("sh").args(["-c", command]))
    }

    async fn reclaim(&self, lease: &Path) -> io::Result<bool> {
        containment::reclaim(lease).await
    }
}

fn git<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let git = Command::new("git").args(["--no-optional-locks", "-c", "core.fsmonitor=false"]);
    REDIRECTIONS.into_iter().fold(git.args(args), Command::env_remove)
}

/// An object folder within `snapshots`, with a copy of the index, whose timestamps spare git from
/// reading every file again.
fn scratch_folder(snapshots: &Path, index: &Path, objects: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(snapshots.join("info"))?;
    remove_abandoned(snapshots);
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(snapshots)?;
    fs::create_dir(scratch.path().join("info"))?;
    let alternates = scratch.path().join("info/alternates");
    fs::write(&alternates, objects.as_os_str().as_encoded_bytes())?;
    fs::rename(&alternates, snapshots.join("info/alternates"))?;
    fs::write(&alternates, "..")?;

    let mut original = match fs::File::open(index) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(scratch),
        opened => opened?,
    };
    let mut copy = fs::File::create(scratch.path().join("index"))?;
    io::copy(&mut original, &mut copy)?;
    // Git rereads the files that are as new as the index, which a fresh time would hide.
    copy.set_modified(original.metadata()?.modified()?)?;
    Ok(scratch)
}

/// Removes the scratch folders of processes that were killed.
fn remove_abandoned(snapshots: &Path) {
    for entry in fs::read_dir(snapshots).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_scratch = entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX);
        if is_scratch && age() > Some(ABANDONED_AFTER) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}
