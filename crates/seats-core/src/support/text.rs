//! Turns bytes into text, and makes a worker's text fit to keep and to show.

use std::io;

use serde::Serialize;
use unicode_bom::Bom;

/// Some bytes are not UTF-8.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TextError {
    /// They begin with the byte-order mark of UTF-16.
    #[error("it is UTF-16; save it as UTF-8")]
    Utf16,
    /// They are in another encoding, or are not text.
    #[error("it is not UTF-8 (at byte {at}); save it as UTF-8")]
    NotUtf8 {
        /// The offset of the first byte that is wrong.
        at: usize,
    },
}

/// The text in a file's bytes: UTF-8, without the byte-order mark that some editors put first.
///
/// ```
/// # use seats_core::{TextError, decode_text};
/// assert_eq!(decode_text(b"\xef\xbb\xbfhello"), Ok("hello"));
/// assert_eq!(decode_text(b"\xef\xbb\xbfcaf\xe9"), Err(TextError::NotUtf8 { at: 6 }));
/// assert_eq!(decode_text(b"\xff\xfeh\0i\0"), Err(TextError::Utf16));
/// ```
pub fn decode_text(bytes: &[u8]) -> Result<&str, TextError> {
    let mark = match Bom::from(bytes) {
        mark @ Bom::Utf8 => mark.len(),
        Bom::Utf16Le | Bom::Utf16Be => return Err(TextError::Utf16),
        _ => 0,
    };
    str::from_utf8(&bytes[mark..])
        .map_err(|error| TextError::NotUtf8 { at: mark + error.valid_up_to() })
}

/// A message without its middle, if it has over about 600 characters. It is for a parser's errors,
/// which may quote any amount of their input.
pub fn abridged(message: &str) -> String {
    const KEPT_CHARS: usize = 300;
    let starts = || message.char_indices().map(|(at, _)| at);
    match (starts().nth(KEPT_CHARS), starts().nth_back(KEPT_CHARS)) {
        (Some(head), Some(tail)) if head < tail => {
            format!("{}…{}", &message[..head], &message[tail..])
        }
        _ => message.to_owned(),
    }
}

/// One line of at most `limit` characters and an ellipsis, with nothing that a terminal acts on.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let is_plain = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    if is_plain && text.len() <= limit && text.trim().len() == text.len() && !text.contains("  ") {
        return text.to_owned();
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// The first whole characters that fit in this many bytes.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or("")
}

/// The last whole characters that fit in this many bytes.
pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    (text.len().saturating_sub(bytes)..=text.len())
        .find_map(|start| text.get(start..))
        .unwrap_or("")
}

/// How many bytes a value takes as JSON, which is roughly what it keeps on the heap.
pub(crate) fn json_size(value: &impl Serialize) -> usize {
    struct Count(usize);

    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).ok();
    count.0
}

#[test]
fn one_line_drops_control_characters_and_clips() {
    assert_eq!(one_line(" a\r\n\tb\x1b[2Jc ", 20), "a b [2Jc");
    assert_eq!(one_line("ééé", 3), "ééé");
    assert_eq!(one_line("éééé", 3), "ééé…");
}
