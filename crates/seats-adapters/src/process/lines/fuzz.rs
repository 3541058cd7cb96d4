//! Framing, against a model that has all the bytes at once.

use seats_fuzz::{Fuzzer, chunks};

use super::*;

const LIMIT: usize = 2 * END_BYTES + 100;

fn model(bytes: &[u8]) -> Vec<(String, Option<String>)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let read = |line: &[u8]| match line.len() {
        ..=LIMIT if line.iter().all(u8::is_ascii_whitespace) => None,
        ..=LIMIT => Some((text(line.strip_suffix(b"\r").unwrap_or(line)), None)),
        length => Some((text(&line[..END_BYTES]), Some(text(&line[length - END_BYTES..])))),
    };
    bytes.split(|byte| *byte == b'\n').filter_map(read).collect()
}

#[test]
fn lines_do_not_depend_on_the_chunks() {
    let transcript = include_str!("../../../tests/golden/recorded/codex_exec/tool_call.jsonl");
    let at_the_limit = format!("é\r\n{}\n \n🦀", "0123".repeat(LIMIT / 4));
    Fuzzer::new("line framing", [transcript, &at_the_limit]).run(400, |bytes, rng| {
        let (mut splitter, mut lines) = (Splitter::new(LIMIT), Vec::new());
        for chunk in chunks(bytes, rng).into_iter().chain([&b"\n"[..]]) {
            splitter.push(chunk, |line| match line {
                Line::Whole(line) => lines.push((line.to_owned(), None)),
                Line::Long { head, tail } => lines.push((head.to_owned(), Some(tail.to_owned()))),
            });
            assert!(splitter.partial.len() <= LIMIT);
        }
        assert_eq!(lines, model(bytes));
        !lines.is_empty()
    });
}
