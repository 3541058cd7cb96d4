//! A keeper that tmux starts as a pane's command, and that calls the host back.
//!
//! The tmux server is then outside the tree, and the worker's arguments and environment never pass
//! through it.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::unix::{fs::DirBuilderExt, net::UnixStream};
use std::path::{self, Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;

use rustix::process::{DumpableBehavior, dumpable_behavior};
use tokio::net::UnixListener;
use tokio::time::timeout;

use super::protocol::Request;
use super::{KeeperProcess, image, start};
use crate::containment::pidfd::PidFd;
use crate::containment::{Keeper, Launch, ResolvedLaunch, SpawnError, Tree, unblock};

/// How long tmux may take to run the pane's command.
const PATIENCE: Duration = Duration::from_secs(30);

/// A worker that is waiting for its pane. Dropping it leaves no process and no file.
pub(crate) struct PaneLaunch {
    keeper: PathBuf,
    listener: KeeperListener,
    request: Request,
}

impl PaneLaunch {
    /// Checks the launch, and listens for its keeper.
    pub(crate) async fn prepare(mut launch: Launch) -> Result<Self, SpawnError> {
        unblock(move || {
            // The keeper starts in tmux's folder, not in the host's.
            let cwd = path::absolute(launch.cwd.as_deref().unwrap_or(Path::new(".")));
            launch.cwd = Some(cwd.map_err(SpawnError::Folder)?);
            let request =
                start::request(&ResolvedLaunch::resolve(&launch)?).map_err(SpawnError::Program)?;
            let keeper = locate(&launch.keeper)
                .map_err(|error| SpawnError::blame(SpawnError::NoKeeper, error))?;
            Ok(Self {
                keeper,
                listener: KeeperListener::open().map_err(SpawnError::System)?,
                request,
            })
        })
        .await
    }

    /// What tmux is to run in the new pane. Being more than one word, it is not given to a shell.
    pub(crate) fn command(&self) -> Vec<OsString> {
        vec![self.keeper.clone().into(), self.listener.folder.socket().into()]
    }

    /// Waits for the pane's keeper, and has it start the worker.
    ///
    /// If this future is dropped, the worker is stopped or never started.
    pub(crate) async fn connect(self) -> Result<Tree, SpawnError> {
        let Self { listener, request, .. } = self;
        let (socket, pid) = listener.accept().await.map_err(SpawnError::System)?;
        let mut shutdown_guard =
            ShutdownOnDrop(Some(socket.try_clone().map_err(SpawnError::System)?));
        let kept = unblock(move || {
            // The greeting that follows shows that the pid was still the keeper's.
            let keeper = KeeperProcess::InPane(PidFd::open(pid).ok());
            start::greet(&socket, &request.encode())
                .map_err(|error| SpawnError::blame(SpawnError::NoKeeper, error))?;
            start::await_worker(socket, keeper, pid, request.grace)
        })
        .await?;
        shutdown_guard.0 = None;
        Ok(Tree::Kept(kept))
    }
}

/// A path by which another process of this user can run the keeper.
fn locate(keeper: &Keeper) -> io::Result<PathBuf> {
    let unsupported = |why| Err(io::Error::new(ErrorKind::Unsupported, why));
    match keeper {
        Keeper::Off => unsupported("it is turned off, and a tmux pane needs one"),
        Keeper::At(installed) => try_out(path::absolute(installed)?),
        _ if !shows_its_descriptors() => {
            unsupported("tmux cannot reach it in a host that is not dumpable; install a copy")
        }
        _ => image::run(|own_path| {
            let fd = own_path.file_name().unwrap_or_default();
            try_out(Path::new(&format!("/proc/{}/fd", process::id())).join(fd))
        }),
    }
}

fn shows_its_descriptors() -> bool {
    dumpable_behavior() == Ok(DumpableBehavior::Dumpable)
}

/// A keeper that cannot run would otherwise show only as a pane that never calls back.
fn try_out(keeper: PathBuf) -> io::Result<PathBuf> {
    let mut command = Command::new(&keeper);
    command.arg("").env_clear().stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut trial = command.spawn()?;
    // With no socket to call, a keeper exits at once. Some other program might not.
    let _ = trial.kill();
    let _ = trial.wait();
    Ok(keeper)
}

/// A socket that only this user can reach, for one caller.
struct KeeperListener {
    listener: UnixListener,
    folder: PrivateFolder,
}

impl KeeperListener {
    fn open() -> io::Result<Self> {
        // A socket's path has room for about a hundred bytes, which `TMPDIR` may use up.
        Self::open_in(&env::temp_dir()).or_else(|_| Self::open_in(Path::new("/tmp")))
    }

    fn open_in(parent: &Path) -> io::Result<Self> {
        let folder = PrivateFolder::create(parent)?;
        Ok(Self { listener: UnixListener::bind(folder.socket())?, folder })
    }

    /// Returns a blocking socket, and the caller's pid.
    async fn accept(self) -> io::Result<(UnixStream, libc::pid_t)> {
        let (socket, _) = timeout(PATIENCE, self.listener.accept()).await.map_err(|_| {
            io::Error::new(ErrorKind::TimedOut, "the keeper in the tmux pane did not call back")
        })??;
        let pid = socket.peer_cred()?.pid().filter(|&pid| pid > 0);
        let pid = pid.ok_or_else(|| io::Error::other("tmux runs in another pid namespace"))?;
        let socket = socket.into_std()?;
        socket.set_nonblocking(false)?;
        start::limit_waits(&socket)?;
        Ok((socket, pid))
    }
}

struct PrivateFolder(PathBuf);

impl PrivateFolder {
    fn create(parent: &Path) -> io::Result<Self> {
        let name = format!("seats-pane-{:x}", RandomState::new().hash_one(()));
        let path = path::absolute(parent.join(name))?;
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self(path))
    }

    fn socket(&self) -> PathBuf {
        self.0.join("keeper")
    }
}

impl Drop for PrivateFolder {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.socket());
        let _ = fs::remove_dir(&self.0);
    }
}

/// Tells a keeper that is still waiting for its lease that nobody wants the worker any more.
struct ShutdownOnDrop(Option<UnixStream>);

impl Drop for ShutdownOnDrop {
    fn drop(&mut self) {
        if let Some(socket) = &self.0 {
            let _ = socket.shutdown(Shutdown::Write);
        }
    }
}
