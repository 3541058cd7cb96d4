//! A private tmux server, and the folder that holds its socket. Everything here blocks.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tokio::sync::oneshot;

use super::client::Client;
use super::pane::Pane;
use crate::containment::is_shortage;

/// A socket's whole path has room for about a hundred bytes.
const LONGEST_PARENT: usize = 50;

/// How long a pane may outlast the grace period, and a server its last pane.
const LINGER: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// How long clearing up waits for the host to have descriptors and processes again.
const LONGEST_SHORTAGE: Duration = Duration::from_secs(60);

/// Closing or dropping it starts its [`Cleanup`].
pub(super) struct Server {
    client: Client,
    cleanup: Sender<ServerEvent>,
}

enum ServerEvent {
    Opened(Pane),
    /// The worker is gone, and its run waits for this sender to be dropped.
    Stopped(oneshot::Sender<()>),
}

/// Has its thread from the start, since the host may have none to spare at the end.
struct Cleanup {
    folder: PathBuf,
    client: Client,
    pane: Option<Pane>,
}

impl Server {
    /// Makes the folder, and returns the part of it that is an interface's scratch space.
    pub(super) fn prepare(bin: OsString, grace: Duration) -> io::Result<(Self, PathBuf)> {
        let parent = path::absolute(env::temp_dir())?;
        let fits = parent.to_str().is_some_and(|parent| parent.len() <= LONGEST_PARENT);
        let parent = if fits { &parent } else { Path::new("/tmp") };
        let (_, random) = uuid::Uuid::now_v7().as_u64_pair();
        let folder = parent.join(format!("seats-tmux-{random:x}"));
        DirBuilder::new().mode(0o700).create(&folder)?;

        let client = Client { bin, socket: folder.join("socket") };
        let cleanup = Cleanup { folder: folder.clone(), client: client.clone(), pane: None };
        let (sender, events) = channel();
        thread::Builder::new()
            .name("seats-cleanup".to_owned())
            .spawn(move || cleanup.run(&events, grace))
            .inspect_err(|_| drop(fs::remove_dir(&folder)))?;
        let scratch = scratch_in(&folder);
        fs::create_dir(&scratch)?;
        Ok((Self { client, cleanup: sender }, scratch))
    }

    /// Starts the server with one pane, which runs `command` without a shell. The pane's output is
    /// copied to the shell command `pipe`.
    pub(super) fn open(&self, command: Vec<OsString>, pipe: &str) -> io::Result<Pane> {
        // tmux would name the window itself, twice a second for as long as a spinner turns.
        let session = "new-session -d -s seats -n seats -x 200 -y 50 -P -F #{pane_id} --";
        let mut words: Vec<_> = session.split(' ').map(OsString::from).chain(command).collect();
        // tmux expands both formats and times in it.
        let pipe = pipe.replace('#', "##").replace('%', "%%");
        words.extend([";", "pipe-pane", &pipe].map(OsString::from));
        let id = self.client.start_server(&words)?;
        let pane = Pane::new(self.client.clone(), id.trim())
            .ok_or_else(|| io::Error::other(format!("it answered `{}`", id.trim())))?;
        self.cleanup.send(ServerEvent::Opened(pane.clone())).ok();
        Ok(pane)
    }

    /// Clears up after a worker that has been stopped. This returns at once, and the receiver
    /// completes after the first try.
    pub(super) fn close(self) -> oneshot::Receiver<()> {
        let (waiter, tried) = oneshot::channel();
        self.cleanup.send(ServerEvent::Stopped(waiter)).ok();
        tried
    }
}

impl Cleanup {
    fn run(mut self, events: &Receiver<ServerEvent>, grace: Duration) {
        let mut waiter = None;
        for event in events {
            match event {
                ServerEvent::Opened(pane) => self.pane = Some(pane),
                ServerEvent::Stopped(theirs) => waiter = Some(theirs),
            }
        }
        if let (Some(pane), None) = (&self.pane, &waiter) {
            // The worker was dropped too, and may still be using its grace period.
            wait(grace.saturating_add(LINGER), || match pane.look() {
                Ok(look) => look.exit.is_some(),
                Err(error) => !is_shortage(&error),
            });
        }
        wait(LONGEST_SHORTAGE, || {
            let is_done = self.clear().is_ok();
            waiter.take();
            is_done
        });
    }

    /// Fails only for a shortage. A server that came into use is never killed: it ends with its
    /// last pane, which may be a person's.
    fn clear(&self) -> io::Result<()> {
        match &self.pane {
            Some(pane) => attempt(pane.kill())?,
            // Opening may have failed halfway.
            None => attempt(self.client.run(&["kill-server"]).map(drop))?,
        };
        attempt(fs::remove_dir_all(scratch_in(&self.folder)))?;
        if self.pane.is_some() && self.has_panes()? {
            return Ok(());
        }
        wait(LINGER, || UnixStream::connect(&self.client.socket).is_err());
        attempt(fs::remove_dir_all(&self.folder)).map(drop)
    }

    fn has_panes(&self) -> io::Result<bool> {
        Ok(attempt(self.client.run(&["list-panes", "-a"]))?.is_some_and(|all| !all.is_empty()))
    }
}

/// Any error but a shortage means that there was nothing to act on, or that it cannot be helped.
fn attempt<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_shortage(&error) => Err(error),
        result => Ok(result.ok()),
    }
}

fn scratch_in(folder: &Path) -> PathBuf {
    folder.join("scratch")
}

fn wait(patience: Duration, mut is_over: impl FnMut() -> bool) {
    let began = Instant::now();
    while began.elapsed() < patience && !is_over() {
        thread::sleep(POLL);
    }
}
