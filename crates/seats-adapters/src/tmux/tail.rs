//! Following a file that another process appends to.

#[cfg(test)]
mod fuzz;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

/// A longer line is skipped.
const LONGEST_LINE: usize = 16 << 20;
const BYTES_PER_READ: u64 = 1 << 20;

/// A file of lines, which need not exist yet.
pub(crate) struct Tail {
    path: PathBuf,
    offset: u64,
    unfinished: Vec<u8>,
    is_skipping: bool,
}

impl Tail {
    pub(crate) fn from_start(path: PathBuf) -> Self {
        Self { path, offset: 0, unfinished: Vec::new(), is_skipping: false }
    }

    pub(crate) fn from_end(path: PathBuf) -> Self {
        Self { offset: path.metadata().map_or(0, |file| file.len()), ..Self::from_start(path) }
    }

    /// Whether the file has grown beyond what was read.
    pub(crate) fn has_more(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > self.offset)
    }

    /// The lines that were completed since the last call.
    pub(crate) fn lines(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for piece in self.read().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
            self.is_skipping |= self.unfinished.len() + piece.len() > LONGEST_LINE;
            if !self.is_skipping {
                self.unfinished.extend(piece);
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                if !std::mem::take(&mut self.is_skipping) {
                    lines.push(String::from_utf8_lossy(line.trim_ascii_end()).into_owned());
                }
            }
        }
        lines
    }

    fn read(&mut self) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (File::open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        self.offset += file.take(BYTES_PER_READ).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }
}
