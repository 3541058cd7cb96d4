//! A file that is read while it is written.

use std::io::Write;

use seats_fuzz::{Fuzzer, chunks};

use super::*;

#[test]
fn lines_do_not_depend_on_when_the_file_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let rollout = include_str!("../../../tests/golden/panes/codex/failure.jsonl");
    Fuzzer::new("file tail", [rollout, "é\r\n\n🦀\nunfinished"]).run(200, |bytes, rng| {
        let path = folder.path().join("file");
        let (mut file, mut tail) = (File::create(&path).unwrap(), Tail::from_start(path));
        let mut lines = Vec::new();
        for chunk in chunks(bytes, rng) {
            file.write_all(chunk).unwrap();
            lines.extend(tail.lines());
        }
        let text = String::from_utf8_lossy(bytes);
        let finished = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        assert_eq!(lines, finished.map(str::trim_ascii_end).collect::<Vec<_>>());
        !lines.is_empty()
    });
}
