//! The details of one process that are read only when they are needed.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use crate::containment::table;

/// How much of a command line is read.
pub(super) const COMMAND_LINE_BYTES: usize = 16 << 10;

/// How much of the end of a command's output is read.
const OUTPUT_BYTES: u64 = 8 << 10;

/// A process with more descriptors is judged by this many.
const MOST_DESCRIPTORS: usize = 1024;

/// Set for a test that is to see no more than macOS shows.
#[cfg(test)]
pub(super) const TABLE_ONLY: &str = "SEATS_TEST_TABLE_ONLY";

/// Whether the system shows more than the process table: descriptors, I/O and waits.
pub(super) fn has_details() -> bool {
    #[cfg(test)]
    if std::env::var_os(TABLE_ONLY).is_some() {
        return false;
    }
    cfg!(target_os = "linux")
}

/// What a descriptor leads to. Both ends of a pipe are the same stream.
#[derive(PartialEq)]
pub(super) struct Stream(PathBuf);

impl Stream {
    pub(super) fn of(pid: i32, descriptor: u8) -> Option<Self> {
        has_details().then(|| fs::read_link(format!("/proc/{pid}/fd/{descriptor}")))?.ok().map(Self)
    }

    /// Whether nobody is at its other end, as with `/dev/null`.
    pub(super) fn is_file(&self) -> bool {
        !(self.is_pipe() || self.is_socket() || self.0.starts_with("/dev/pts"))
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.0.as_os_str().as_encoded_bytes().starts_with(b"pipe:")
    }

    pub(super) fn is_socket(&self) -> bool {
        self.0.as_os_str().as_encoded_bytes().starts_with(b"socket:")
    }

    pub(super) fn is_open_in(&self, pid: i32) -> bool {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let mut targets =
            descriptors.take(MOST_DESCRIPTORS).flat_map(|fd| fs::read_link(fd.path()));
        targets.any(|target| target == self.0)
    }
}

/// The arguments, each followed by a zero byte. Empty if they cannot be read.
pub(super) fn command_line(pid: i32) -> Vec<u8> {
    table::command_line(pid, COMMAND_LINE_BYTES)
}

/// Where claude collects a command's output, of which it reports none until the command ends.
/// `None` for a file that the command chose, which may hold more than it printed.
fn output_file(pid: i32) -> Option<String> {
    let Stream(file) = Stream::of(pid, 1)?;
    let path = format!("/proc/{pid}/fd/1");
    let is_claudes = file.extension()? == "output" && file.parent()?.ends_with("tasks");
    (is_claudes && fs::metadata(&path).ok()?.is_file()).then_some(path)
}

/// The end of a command's output, if its CLI collects that in a file.
pub(super) fn collected_output(pid: i32) -> Option<String> {
    let (mut file, mut end) = (File::open(output_file(pid)?).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(OUTPUT_BYTES))).ok()?;
    file.take(OUTPUT_BYTES).read_to_end(&mut end).ok()?;
    (!end.is_empty()).then(|| String::from_utf8_lossy(&end).into_owned())
}

/// Adds a line to that file, where even a subagent will read it.
pub(super) fn add_to_collected_output(pid: i32, line: &str) {
    let file = output_file(pid).and_then(|path| File::options().append(true).open(path).ok());
    if let Some(mut file) = file {
        writeln!(file, "\n{line}").ok();
    }
}
