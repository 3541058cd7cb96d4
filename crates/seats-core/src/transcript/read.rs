//! Reads a stored transcript back.

use std::io::{self, BufRead, BufReader, Read};

use serde::Deserialize;

use crate::contract::transcript::{Line, VERSION};
use crate::support::text::{abridged, decode_text};

/// A protocol's line is at most 16 MiB, and JSON may take six bytes for one.
const LONGEST_LINE: u64 = 128 << 20;

/// A line of a stored transcript could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The reader failed. No line follows.
    #[error("cannot read the transcript: {0}")]
    Io(#[from] io::Error),
    /// The line is over 128 MiB, so this is no transcript. No line follows.
    #[error("line {line} is longer than 128 MiB, so this is not a transcript")]
    #[non_exhaustive]
    TooLong {
        /// Counts from 1.
        line: u64,
    },
    /// The line is damaged, as when its host was killed in mid-write. The lines after it follow.
    #[error("line {line} is not a transcript's: {problem}")]
    #[non_exhaustive]
    Damaged {
        /// Counts from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// The line is of a later version of the format. The lines after it follow.
    #[error("line {line} has format {version}, and this seats reads {VERSION}; upgrade seats")]
    #[non_exhaustive]
    Newer {
        /// Counts from 1.
        line: u64,
        /// Its version.
        version: u32,
    },
}

/// The lines of a stored transcript, one at a time. It blocks as `from` does.
///
/// Fields that this release does not know are ignored, and so is a byte-order mark or a blank line.
/// A type that it does not know is [`Item::Unknown`](super::Item::Unknown).
pub fn read(from: impl Read) -> impl Iterator<Item = Result<Line, ReadError>> {
    let (mut from, mut bytes, mut line) = (Some(BufReader::new(from)), Vec::new(), 0);
    std::iter::from_fn(move || {
        loop {
            bytes.clear();
            line += 1;
            let ending = match from.as_mut()?.take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes) {
                Ok(0) => return None,
                Ok(length) if length as u64 > LONGEST_LINE => ReadError::TooLong { line },
                Err(error) => error.into(),
                Ok(_) => match parse(&bytes, line).transpose() {
                    None => continue,
                    parsed => return parsed,
                },
            };
            from = None;
            return Some(Err(ending));
        }
    })
}

fn parse(bytes: &[u8], line: u64) -> Result<Option<Line>, ReadError> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }

    let damaged = |problem: String| ReadError::Damaged { line, problem: abridged(&problem) };
    let text = decode_text(bytes).map_err(|error| damaged(error.to_string()))?.trim();
    if text.is_empty() {
        return Ok(None);
    }
    match serde_json::from_str::<Line>(text) {
        Ok(read) if read.v <= VERSION => Ok(Some(read)),
        Ok(Line { v, .. }) => Err(ReadError::Newer { line, version: v }),
        Err(error) => Err(match serde_json::from_str(text) {
            Ok(Versioned { v }) if v > VERSION => ReadError::Newer { line, version: v },
            _ => damaged(error.to_string()),
        }),
    }
}
