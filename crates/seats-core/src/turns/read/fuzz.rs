//! The turn log, as crashes and other writers might leave it.

use seats_fuzz::Fuzzer;

use super::*;
use crate::turns::Summary;

const BOM: &[u8] = "\u{feff}".as_bytes();
const STORED: &str = include_str!("../../../tests/stored/v1/turns/reviewer.jsonl");

#[test]
fn a_damaged_line_costs_only_itself() {
    let folder = tempfile::tempdir().unwrap();
    let read = |bytes: &[u8]| {
        fs::write(folder.path().join("reviewer.jsonl"), bytes).unwrap();
        let mut lines = Vec::new();
        let skipped = TurnLog::new(folder.path()).read(None, |line| lines.push(line)).unwrap();
        (lines, skipped)
    };
    let (whole, _) = read(STORED.as_bytes());
    let first = STORED.split_inclusive('\n').next().unwrap().as_bytes();
    let fuzzer = Fuzzer::new("turn log", [STORED]).words_quoted_in(include_str!("../line.rs"));
    let words = ["9999-12-30T22:00:00Z", "-009999-01-02T01:59:59Z", "../x", "stuck", "silent"];
    fuzzer.words(words).run(300, |damaged, _| {
        let bytes = [first, damaged, b"\n", first].concat();
        let (lines, skipped) = read(&bytes);

        let written = || bytes.split(|byte| *byte == b'\n');
        let is_blank =
            |line: &&[u8]| line.strip_prefix(BOM).unwrap_or(line).trim_ascii().is_empty();
        assert_eq!(lines.len() + skipped as usize, written().filter(|l| !is_blank(l)).count());
        let mut rest = lines.iter();
        for line in written() {
            if let Some(index) = STORED.lines().position(|intact| intact.as_bytes() == line) {
                assert!(rest.any(|read| *read == whole[index]), "an intact line was lost");
            }
        }

        let mut summary = Summary::default();
        for line in &lines {
            assert!(serde_json::to_string(line).unwrap().len() < 1500);
            summary.add(line);
        }
        assert!(summary.overall.cost_usd.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
        let durations = &summary.overall.durations;
        assert!(durations.percentile(50) <= durations.longest());
        for advice in summary.windows() {
            assert!(advice.suggested().is_none_or(|window| !window.is_zero()));
        }
        lines.len() > 2
    });
}
