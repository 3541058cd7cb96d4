//! A private tmux server, and the folder that holds its socket. Everything here blocks.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use super::client::{Client, was_not_asked};
use super::pane::Pane;

/// A socket's whole path has room for about a hundred bytes.
const LONGEST_PARENT: usize = 50;

/// How long a pane may outlast the grace period, and a server its last pane.
const LINGER: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// Dropping it clears up on a thread of its own.
pub(super) struct Server(Option<Parts>);

struct Parts {
    folder: PathBuf,
    client: Client,
    pane: Option<Pane>,
    grace: Duration,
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

        let (client, scratch) =
            (Client { bin, socket: folder.join("socket") }, scratch_in(&folder));
        let server = Self(Some(Parts { folder, client, pane: None, grace }));
        fs::create_dir(&scratch)?;
        Ok((server, scratch))
    }

    /// Starts the server with one pane, which runs `command` without a shell.
    pub(super) fn open(
        &mut self,
        command: Vec<OsString>,
        pipe: Option<String>,
    ) -> io::Result<Pane> {
        let parts = self.0.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let session = "new-session -d -s seats -x 200 -y 50 -P -F #{pane_id} --";
        let mut words: Vec<_> = session.split(' ').map(OsString::from).chain(command).collect();
        if let Some(pipe) = pipe {
            // tmux expands both formats and times in it.
            let pipe = pipe.replace('#', "##").replace('%', "%%");
            words.extend([";", "pipe-pane", &pipe].map(OsString::from));
        }
        let id = parts.client.run(&words)?;
        parts.pane = Pane::new(parts.client.clone(), id.trim());
        parts.pane.clone().ok_or_else(|| io::Error::other(format!("it answered `{}`", id.trim())))
    }

    /// Clears up after a worker that has been stopped.
    pub(super) fn close(mut self) {
        if let Some(parts) = self.0.take() {
            parts.clear(Duration::ZERO);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(parts) = self.0.take() {
            // The worker was dropped too, and may still be using its grace period.
            let patience = parts.grace.saturating_add(LINGER);
            let (folder, has_pane) = (parts.folder.clone(), parts.pane.is_some());
            if thread::Builder::new().spawn(move || parts.clear(patience)).is_err() && !has_pane {
                // There is nothing to wait for, and nobody has been told how to attach.
                fs::remove_dir_all(folder).ok();
            }
        }
    }
}

impl Parts {
    /// A server that came into use is never killed. It ends with its last pane, which may be a
    /// person's.
    fn clear(self, patience: Duration) {
        if let Some(pane) = &self.pane {
            wait(patience, || match pane.look() {
                Ok(look) => look.exit.is_some(),
                Err(error) => !was_not_asked(&error),
            });
            pane.kill().ok();
        } else {
            // Opening may have failed halfway.
            self.client.run(&["kill-server"]).ok();
        }
        fs::remove_dir_all(scratch_in(&self.folder)).ok();
        let has_panes = || self.client.run(&["list-panes", "-a"]).is_ok_and(|all| !all.is_empty());
        if self.pane.is_none() || !has_panes() {
            wait(LINGER, || UnixStream::connect(&self.client.socket).is_err());
            fs::remove_dir_all(&self.folder).ok();
        }
    }
}

fn scratch_in(folder: &Path) -> PathBuf {
    folder.join("scratch")
}

fn wait(patience: Duration, is_over: impl Fn() -> bool) {
    let began = Instant::now();
    while began.elapsed() < patience && !is_over() {
        thread::sleep(POLL);
    }
}
