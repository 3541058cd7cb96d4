//! Cuts a pipe's bytes into lines, in bounded memory, for a codec.

#[cfg(test)]
mod fuzz;

use seats_core::transcript::{Item, Raw};
use seats_core::{Control, Exit};

use super::buffers::free_buffer;
use super::protocol::Protocol;
use crate::codec::{Codec, Output};

const LONGEST_LINE: usize = 16 << 20;
const LONGEST_NOTICE: usize = 64 << 10;

/// How much is kept of each end of a line that is too long.
const END_BYTES: usize = 4096;

pub(crate) struct Lines {
    codec: Box<dyn Codec>,
    stdout: Splitter,
    stderr: Splitter,
    wants_raw_lines: bool,
}

impl Lines {
    pub(crate) fn new(codec: Box<dyn Codec>, wants_raw_lines: bool) -> Self {
        let (stdout, stderr) = (Splitter::new(LONGEST_LINE), Splitter::new(LONGEST_NOTICE));
        Self { codec, stdout, stderr, wants_raw_lines }
    }
}

impl Protocol for Lines {
    fn is_agent(&self) -> bool {
        true
    }

    fn reports_hooks(&self) -> bool {
        self.codec.reports_hooks()
    }

    fn open(&mut self, out: &mut Output) {
        out.reports_raw_input = self.wants_raw_lines;
        self.codec.open(out);
    }

    fn stdout(&mut self, bytes: &[u8], out: &mut Output) {
        self.stdout.push(bytes, |line| match line {
            Line::Whole(line) => {
                if self.wants_raw_lines {
                    out.item(Item::Raw(Raw::output(line)));
                }
                self.codec.line(line, out);
            }
            Line::Long { head, tail } => {
                if self.wants_raw_lines {
                    out.item(Item::Raw(Raw::output(format!("{head}…{tail}"))));
                }
                out.notice(&format!("skipped a line of more than 16 MiB, which began: {head}"));
                self.codec.long_line(head, tail, out);
            }
        });
    }

    fn stderr(&mut self, bytes: &[u8], out: &mut Output) {
        self.stderr.push(bytes, |(Line::Whole(text) | Line::Long { head: text, .. })| {
            out.notice(text);
        });
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        self.codec.control(control, out);
    }

    fn wind_down(&mut self, out: &mut Output) -> bool {
        self.codec.wind_down(out)
    }

    fn exited(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        // A last line may lack its newline.
        self.stderr(b"\n", out);
        self.stdout(b"\n", out);
        if !out.has_final_event() {
            self.codec.exited_early(exit, stderr, out);
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Line<'a> {
    Whole(&'a str),
    Long { head: &'a str, tail: &'a str },
}

pub(crate) struct Splitter {
    limit: usize,
    /// The unfinished line; once that is too long, its two ends.
    partial: Vec<u8>,
    is_long: bool,
}

impl Splitter {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), is_long: false }
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8], mut take: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let line = &bytes[..end];
            bytes = &bytes[end + 1..];
            if self.partial.is_empty() && line.len() <= self.limit {
                whole(line, &mut take);
                continue;
            }
            self.hold(line);
            let line = std::mem::take(&mut self.partial);
            if std::mem::take(&mut self.is_long) {
                let (head, tail) = line.split_at(END_BYTES);
                let (head, tail) = (String::from_utf8_lossy(head), String::from_utf8_lossy(tail));
                take(Line::Long { head: &head, tail: &tail });
            } else {
                whole(&line, &mut take);
            }
            free_buffer(line);
        }
        self.hold(bytes);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(bytes);
        let was_long = self.is_long;
        self.is_long |= self.partial.len() > self.limit;
        if self.is_long {
            self.partial.drain(END_BYTES..self.partial.len() - END_BYTES);
            if !was_long {
                self.partial.shrink_to_fit();
            }
        }
    }
}

impl Drop for Splitter {
    fn drop(&mut self) {
        free_buffer(std::mem::take(&mut self.partial));
    }
}

fn whole(line: &[u8], take: &mut impl FnMut(Line<'_>)) {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if line.trim_ascii_start().is_empty() {
        return;
    }
    // Checking first is several times faster than the lossy conversion alone.
    match str::from_utf8(line) {
        Ok(line) => take(Line::Whole(line)),
        Err(_) => take(Line::Whole(&String::from_utf8_lossy(line))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 3 * END_BYTES;

    fn split(bytes: &[u8], chunk: usize) -> Vec<String> {
        let (mut splitter, mut lines) = (Splitter::new(LIMIT), Vec::new());
        for chunk in bytes.chunks(chunk) {
            splitter.push(chunk, |line| match line {
                Line::Whole(line) => lines.push(line.to_owned()),
                Line::Long { head, tail } => {
                    lines.push(format!("{}..{}", &head[..2], &tail[END_BYTES - 2..]));
                }
            });
            assert!(splitter.partial.len() <= LIMIT);
        }
        lines
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        let (fits, long) = ("f".repeat(LIMIT), format!("<{}>", "x".repeat(LIMIT - 1)));
        let text = format!("é\r\n\n  \n{fits}\n{long}\nlast\n");
        for chunk in [1, 2, 7, END_BYTES, LIMIT, text.len()] {
            assert_eq!(split(text.as_bytes(), chunk), ["é", &fits, "<x..x>", "last"], "{chunk}");
        }
    }

    #[test]
    fn bad_utf8_costs_only_those_bytes() {
        assert_eq!(split(b"a\xffb\n", 9), ["a\u{fffd}b"]);
    }
}
