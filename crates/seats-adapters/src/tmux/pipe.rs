//! A copy of all that a launched program prints to its terminal.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::client::quote;

/// How long a flood is read before the driver can do anything else.
const LONGEST_READ: Duration = Duration::from_millis(400);

/// After a read of this much, more is likely on its way.
const FLOOD_BYTES: usize = 4096;

/// How long tmux may take to pass on the rest, once the pane has closed.
const DRAIN: Duration = Duration::from_secs(10);

/// The reading end of `pipe-pane`. It is a FIFO, so that a flood takes no room on disk.
pub(super) struct Pipe {
    path: PathBuf,
    fifo: File,
    buffer: Vec<u8>,
    /// A FIFO reads as ended before its writer has come, so the writer says hello.
    has_writer: bool,
    has_ended: bool,
}

impl Pipe {
    pub(super) fn open(path: PathBuf) -> io::Result<Self> {
        let made = Command::new("mkfifo").arg(&path).stdin(Stdio::null()).output()?;
        if !made.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&made.stderr).trim()));
        }
        let fifo = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&path)?;
        Ok(Self { path, fifo, buffer: vec![0; 64 << 10], has_writer: false, has_ended: false })
    }

    /// The shell command to which tmux is to copy the output.
    pub(super) fn command(&self) -> String {
        // It reads for a moment too, or it would wait for ever to open a FIFO that seats has closed.
        format!("exec 3<>{0} >{0} 3<&-; echo; exec cat", quote(&self.path))
    }

    /// Whether tmux is writing to it. A person's own `pipe-pane` takes its place.
    pub(super) fn is_connected(&self) -> bool {
        self.has_writer && !self.has_ended
    }

    /// Reads what is ready.
    pub(super) fn read(&mut self, mut take: impl FnMut(&[u8])) {
        let began = Instant::now();
        while began.elapsed() < LONGEST_READ {
            let Ok(length) = self.fifo.read(&mut self.buffer) else { break };
            if length == 0 {
                self.has_ended = self.has_writer;
                break;
            }
            let hello = usize::from(!std::mem::replace(&mut self.has_writer, true));
            take(&self.buffer[hello..length]);
            if length < FLOOD_BYTES {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub(super) fn read_to_end(&mut self, mut take: impl FnMut(&[u8])) {
        let began = Instant::now();
        while !self.has_ended && began.elapsed() < DRAIN {
            self.read(&mut take);
            thread::sleep(Duration::from_millis(5));
        }
    }
}

#[test]
fn a_writer_that_comes_after_the_reader_has_gone_does_not_wait_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let command = Pipe::open(folder.path().join("output")).unwrap().command();
    let mut writer =
        Command::new("sh").args(["-c", &command]).stdin(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    while writer.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(30) {
        thread::sleep(Duration::from_millis(10));
    }
    let has_ended = writer.try_wait().unwrap().is_some();
    writer.kill().and_then(|()| writer.wait()).unwrap();
    assert!(has_ended);
}
