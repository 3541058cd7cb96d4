//! Giving commands to one tmux server. Everything here blocks.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::containment::detach;

/// How long a server may take to answer.
const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_ANSWER: u64 = 4 << 20;

#[derive(Debug, Clone)]
pub(super) struct Client {
    pub(super) bin: OsString,
    pub(super) socket: PathBuf,
}

impl Client {
    /// Runs commands, with `;` between them, and returns what they print.
    pub(super) fn run(&self, words: &[impl AsRef<OsStr>]) -> io::Result<String> {
        self.feed(words, "")
    }

    /// The same, for commands that read `input`. Text goes this way, so that tmux never parses it.
    pub(super) fn feed(&self, words: &[impl AsRef<OsStr>], input: &str) -> io::Result<String> {
        // A Ctrl-C at the host's terminal is the host's to handle.
        self.ask(Command::new(&self.bin).process_group(0), words, input)
    }

    /// The same, for the commands that start the server, which would keep every descriptor.
    pub(super) fn start_server(&self, words: &[impl AsRef<OsStr>]) -> io::Result<String> {
        self.ask(detach(&mut Command::new(&self.bin)), words, "")
    }

    fn ask(
        &self,
        tmux: &mut Command,
        words: &[impl AsRef<OsStr>],
        input: &str,
    ) -> io::Result<String> {
        // Unlike a pipe, a socket can time out.
        let (mut ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        ours.set_write_timeout(Some(PATIENCE))?;
        let theirs = OwnedFd::from(theirs);
        let mut client = tmux
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(&self.socket)
            .args(words)
            .env_remove("TMUX")
            .env_remove("TMUX_PANE")
            .stdin(theirs.try_clone()?)
            .stdout(theirs.try_clone()?)
            .stderr(theirs)
            .spawn()?;
        // Closes this process's copies of the client's end.
        tmux.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

        // A client that refuses its input says why in its answer.
        ours.write_all(input.as_bytes()).and_then(|()| ours.shutdown(Shutdown::Write)).ok();
        let mut answer = Vec::new();
        let read = ours.take(LONGEST_ANSWER).read_to_end(&mut answer);
        if !read.as_ref().is_ok_and(|&length| (length as u64) < LONGEST_ANSWER) {
            client.kill().ok();
        }
        let status = client.wait()?;
        let answer = String::from_utf8_lossy(&answer).into_owned();
        match read {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                Err(io::Error::new(io::ErrorKind::TimedOut, "tmux does not answer"))
            }
            _ if status.success() => Ok(answer),
            // As when it cannot fork its server.
            _ if answer.trim().is_empty() => {
                Err(io::Error::other(format!("tmux gave no reason for its {status}")))
            }
            _ => Err(io::Error::other(answer.trim())),
        }
    }
}

/// Whether the error is the system's, and so says nothing of a pane.
pub(super) fn was_not_asked(error: &io::Error) -> bool {
    error.raw_os_error().is_some()
}

/// One word for a POSIX shell.
pub(crate) fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
