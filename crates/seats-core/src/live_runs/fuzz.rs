//! An entry, as a crash or another program might leave it.

use std::fs;
use std::time::SystemTime;

use seats_fuzz::Fuzzer;

use super::files::Files;

const ID: &str = "01b8d3c2-5f10-7a42-9c3e-7d1f0b6a84e5";
const STORED: &str =
    include_str!("../../tests/stored/runs-1/01b8d3c2-5f10-7a42-9c3e-7d1f0b6a84e5.json");

#[test]
fn a_damaged_entry_is_skipped_or_can_be_shown() {
    let folder = tempfile::tempdir().unwrap();
    let files = Files::of(folder.path(), ID).unwrap();
    let words =
        ["9999-12-30T22:00:00Z", "-009999-01-02T01:59:59Z", "18446744073709551615", "1e308"];
    Fuzzer::new("live runs", [STORED]).words(words).run(300, |damaged, _| {
        fs::write(folder.path().join(format!("{ID}.json")), damaged).unwrap();
        let Some(entry) = files.find().unwrap().entry else { return false };
        let run = entry.run_at(SystemTime::now());
        assert_eq!(run.run_id, ID);
        assert!(run.quiet_for >= entry.run.quiet_for && run.time_left <= entry.run.time_left);
        serde_json::to_string(&run).unwrap();
        true
    });
}
