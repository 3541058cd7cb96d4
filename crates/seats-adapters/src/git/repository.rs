//! Asks git about a repository, without letting it run anything that the repository names.
//! Everything here blocks.
//!
//! No command here reads a file of the work tree, which is when git would run a filter, or writes
//! anything, which is when it would run a hook.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, iter};

use seats_core::abridged;

use crate::containment::find_program;

/// git would wait for ever on a pipe that is put in place of one of its files.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const LONGEST_OUTPUT: u64 = 1 << 30;

/// Set when seats runs from a git hook, these would point every command at another repository.
const REDIRECTIONS: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
];

/// The first is a program to run. The others would let one commit pass for another.
const DISTRUSTED: [&str; 3] =
    ["core.fsmonitor=false", "core.useReplaceRefs=false", "core.commitGraph=false"];

#[derive(Debug, Clone)]
pub(super) struct Repository {
    top: PathBuf,
    git_folder: PathBuf,
    /// Without the folders that a worker could put a `git` in.
    search_path: OsString,
}

impl Repository {
    /// The one whose work tree should begin at `top`, which is canonical. This runs no git.
    pub(super) fn at(top: PathBuf) -> io::Result<Self> {
        let is_outside = |entry: &PathBuf| {
            entry.is_absolute() && entry.canonicalize().is_ok_and(|real| !real.starts_with(&top))
        };
        let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let search_path = env::join_paths(env::split_paths(&path).filter(is_outside));
        let search_path = search_path.map_err(io::Error::other)?;
        Ok(Self { git_folder: top.join(".git"), top, search_path })
    }

    pub(super) fn check(self) -> io::Result<Self> {
        // Left to find the repository by itself, git also checks who owns it.
        let way_up = output(self.bare_command()?.args(["rev-parse", "--show-cdup"]))?;
        match String::from_utf8_lossy(&way_up).trim_end() {
            "" => self.follow_git_file(),
            up => Err(io::Error::other(format!("it is not the top of its work tree; add `/{up}`"))),
        }
    }

    /// The repository at `path` in this work tree, if that has a `.git` that git accepts.
    pub(super) fn embedded(&self, path: &Path) -> Option<Self> {
        let top = self.top.join(path);
        Self { git_folder: top.join(".git"), top, ..self.clone() }.follow_git_file().ok()
    }

    /// Finds where `.git` leads now.
    pub(super) fn follow_git_file(self) -> io::Result<Self> {
        Ok(Self { git_folder: self.path(["rev-parse", "--absolute-git-dir"])?, ..self })
    }

    pub(super) fn top(&self) -> &Path {
        &self.top
    }

    /// The work tree's own, if the repository has several.
    pub(super) fn git_folder(&self) -> &Path {
        &self.git_folder
    }

    /// Empty on a detached `HEAD`, as during a rebase.
    pub(super) fn branch(&self) -> io::Result<String> {
        self.text(["branch", "--show-current"])
    }

    pub(super) fn resolve(&self, revision: &str) -> io::Result<String> {
        let commit = format!("{revision}^{{commit}}");
        self.text(["rev-parse", "--verify", "--end-of-options", &commit])
            .map_err(|why| io::Error::other(format!("`{revision}` names no commit ({why})")))
    }

    /// Where git looks for these files of its own.
    pub(super) fn git_paths<const N: usize>(&self, names: [&str; N]) -> io::Result<[PathBuf; N]> {
        let queries = names.into_iter().flat_map(|name| ["--git-path", name]);
        let lines = self.bytes(iter::once("rev-parse").chain(queries))?;
        let paths: Vec<_> = records(&lines, b'\n').map(|path| self.top.join(path)).collect();
        paths.try_into().map_err(|_| io::Error::other("a path of git's has a line break in it"))
    }

    pub(super) fn path<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> io::Result<PathBuf> {
        let line = self.bytes(args)?;
        Ok(self.top.join(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line))))
    }

    pub(super) fn text<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?).trim_end_matches('\n').to_owned())
    }

    pub(super) fn bytes<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> io::Result<Vec<u8>> {
        output(self.command()?.args(args))
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        let mut git = self.bare_command()?;
        git.args(["--git-dir=.git", "--work-tree=."]);
        Ok(git)
    }

    fn bare_command(&self) -> io::Result<Command> {
        let program = find_program("git".as_ref(), Some(&self.search_path));
        let program = program.map_err(|why| io::Error::other(format!("cannot run git: {why}")))?;
        let mut git = Command::new(program);
        git.current_dir(&self.top).env("PATH", &self.search_path);
        git.args(["--no-optional-locks", "--no-replace-objects"]);
        git.args(DISTRUSTED.into_iter().flat_map(|setting| ["-c", setting]));
        // A partial clone fetches a missing object, by a command from its configuration.
        git.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
        for name in REDIRECTIONS {
            git.env_remove(name);
        }
        Ok(git)
    }
}

/// What git prints, or its complaint.
pub(super) fn output(git: &mut Command) -> io::Result<Vec<u8>> {
    // Unlike a pipe, a socket can time out.
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(LONGEST_SILENCE))?;
    git.stdin(Stdio::null()).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    // A Ctrl-C at the host's terminal is the host's to handle.
    let mut child = git.process_group(0).spawn()?;
    // Closes this process's copy of git's end.
    git.stdout(Stdio::null());

    let mut printed = Vec::new();
    let read = match ours.take(LONGEST_OUTPUT).read_to_end(&mut printed) {
        Ok(length) if length as u64 == LONGEST_OUTPUT => Err(io::Error::other("git printed 1 GiB")),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            Err(io::Error::new(ErrorKind::TimedOut, "git does not answer"))
        }
        read => read,
    };
    if read.is_err() {
        child.kill().ok();
    }
    let ended = child.wait_with_output()?;
    read?;
    if ended.status.success() {
        return Ok(printed);
    }
    let complaint = abridged(String::from_utf8_lossy(&ended.stderr).trim());
    Err(io::Error::other(format!("git ended with {}: {complaint}", ended.status)))
}

/// The parts of `bytes` that each end with `end`.
pub(super) fn records(bytes: &[u8], end: u8) -> impl Iterator<Item = &OsStr> {
    let mut start = 0;
    memchr::memchr_iter(end, bytes)
        .map(move |at| OsStr::from_bytes(&bytes[std::mem::replace(&mut start, at + 1)..at]))
}
