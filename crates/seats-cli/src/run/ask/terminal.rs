//! The controlling terminal, which is there whatever became of the standard streams.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{QueueSelector, tcflush};
use seats_core::PendingApproval;

use crate::console;
use crate::waiting::Waiting;

/// How often a prompt looks for a line, and whether its request still stands.
const RECHECK: Duration = Duration::from_millis(30);

/// A terminal silently drops what is typed past its limit, which is at least this.
const LONGEST_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

pub(in crate::run) struct Terminal(File);

impl Terminal {
    pub(in crate::run) fn open() -> io::Result<Self> {
        // A read that blocked would go on waiting for a request that was withdrawn.
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open("/dev/tty", flags, Mode::empty())?.into()))
    }
}

/// The input ended, or the request was withdrawn.
pub(super) struct NoAnswer;

/// The terminal, for as long as one request stands. It blocks its thread.
pub(super) struct Dialog<'a> {
    pub(super) terminal: &'a Terminal,
    pub(super) request: &'a PendingApproval,
}

impl Dialog<'_> {
    /// Shows one line from seats itself.
    pub(super) fn say(&self, line: &str) {
        self.write(&format!("{}\n", console::inert_line(line)));
    }

    /// Shows an agent's text in full, behind a bar so that it cannot pass for a line of seats' own.
    pub(super) fn quote(&self, text: &str) {
        self.write(&console::quoted(text, usize::MAX));
    }

    /// Asks until `read` takes the line, and shows each of its objections.
    pub(super) fn ask<T>(
        &self,
        prompt: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, NoAnswer> {
        loop {
            // What was typed before this prompt was not meant for it.
            tcflush(&self.terminal.0, QueueSelector::IFlush).map_err(|_| NoAnswer)?;
            self.write(&format!("{} ", console::inert_line(prompt)));
            let line = self.read_line().inspect_err(|_| self.write("\n"))?;
            let read = match str::from_utf8(&line) {
                _ if line.len() > LONGEST_LINE => Err("That is more than a terminal takes.".into()),
                Ok(line) => read(line.trim()),
                Err(_) => Err("That is not UTF-8.".into()),
            };
            match read {
                Ok(value) => return Ok(value),
                Err(objection) => self.say(&objection),
            }
        }
    }

    fn read_line(&self) -> Result<Vec<u8>, NoAnswer> {
        let (mut line, mut block) = (Vec::new(), [0; 4096]);
        while !line.ends_with(b"\n") && !line.ends_with(b"\r") && line.len() <= LONGEST_LINE {
            if self.request.is_withdrawn() {
                return Err(NoAnswer);
            }
            match (&self.terminal.0).read(&mut block) {
                Ok(length @ 1..) => line.extend(&block[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(RECHECK),
                Ok(0) | Err(_) => return Err(NoAnswer),
            }
        }
        Ok(line)
    }

    fn write(&self, text: &str) {
        Waiting(&self.terminal.0).write_all(text.as_bytes()).ok();
    }
}
