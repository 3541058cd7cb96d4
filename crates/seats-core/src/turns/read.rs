//! Reading the log back, a line at a time.

#[cfg(test)]
mod fuzz;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::label::Label;
use super::line::{TurnLine, unknown};
use super::log::TurnLog;
use crate::support::text::{TextError, decode_text};

/// In bytes. A line that this crate writes has a few hundred.
const LONGEST_LINE: usize = 1 << 20;

impl TurnLog {
    /// Calls `each` with every line of one seat's file, or of each regular `*.jsonl` file in the
    /// folder, and returns how many lines were skipped. Each file's lines come in order.
    ///
    /// A line that is half-written, malformed or over 1 MiB is skipped, and reading goes on. Blank
    /// lines are not counted as skipped. A line with no seat takes the seat from its file's name.
    ///
    /// This blocks, so in async code call it through [`unblock`](crate::unblock).
    ///
    /// # Errors
    ///
    /// If the folder is missing, or a file cannot be read or is UTF-16. The message has the path.
    pub fn read(&self, seat: Option<&Label>, mut each: impl FnMut(TurnLine)) -> io::Result<u64> {
        self.files()?
            .iter()
            .filter(|path| seat.is_none_or(|seat| *seat == seat_of(path)))
            .map(|path| read_file(path, &mut each).map_err(|error| naming(path, &error)))
            .sum()
    }

    /// The seats that have a file, which are those that [`read`](Self::read) can be asked for.
    /// This blocks too.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read. The message has the path.
    pub fn seats(&self) -> io::Result<Vec<Label>> {
        Ok(self.files()?.iter().map(|path| seat_of(path)).collect())
    }

    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = fs::read_dir(self.folder())
            .and_then(|all| all.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
            .map_err(|error| naming(self.folder(), &error))?;
        files.retain(|path| path.extension().is_some_and(|end| end == "jsonl") && path.is_file());
        files.sort();
        Ok(files)
    }
}

fn seat_of(path: &Path) -> Label {
    Label::read(path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
}

fn read_file(path: &Path, each: &mut impl FnMut(TurnLine)) -> io::Result<u64> {
    let mut file = BufReader::new(File::open(path)?);
    let seat = seat_of(path);
    let no_seat = unknown();
    let (mut bytes, mut skipped) = (Vec::new(), 0);
    loop {
        let is_first = bytes.is_empty();
        bytes.clear();
        if file.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(skipped);
        }
        if bytes.len() == LONGEST_LINE && !bytes.ends_with(b"\n") {
            file.skip_until(b'\n')?;
            skipped += 1;
            continue;
        }
        // Line by line, since files that were joined keep their byte-order marks.
        let text = match decode_text(&bytes) {
            Ok(text) => text.trim_ascii(),
            Err(error @ TextError::Utf16) if is_first => {
                return Err(io::Error::new(ErrorKind::InvalidData, error));
            }
            Err(_) => {
                skipped += 1;
                continue;
            }
        };
        match serde_json::from_str::<TurnLine>(text) {
            Ok(mut line) => {
                if line.seat == no_seat {
                    line.seat = seat.clone();
                }
                each(line.settled());
            }
            Err(_) => skipped += u64::from(!text.is_empty()),
        }
    }
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))
}
