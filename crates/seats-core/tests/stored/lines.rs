//! The turn log and the record.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use seats_core::transcript;
use seats_core::turns::{TurnLog, TurnOutcome};
use seats_core::{FailureKind, Record, Wait};
use serde_json::{Value, to_value};

use crate::stored;

/// Every stored field was read and is written again. New ones may have joined them.
#[track_caller]
pub(crate) fn assert_keeps(now: &Value, then: &Value) {
    match then {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, then)| assert_keeps(&now[key], then))
        }
        Value::Array(values) => {
            assert_eq!(now.as_array().map(Vec::len), Some(values.len()));
            values.iter().enumerate().for_each(|(index, then)| assert_keeps(&now[index], then));
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn the_turn_log_is_read_whole() {
    let mut lines = Vec::new();
    let skipped = TurnLog::new(stored("turns")).read(None, |line| lines.push(line)).unwrap();

    let outcomes: Vec<_> = lines.iter().map(|line| line.outcome.clone()).collect();
    assert_eq!(outcomes, [TurnOutcome::Delivered, TurnOutcome::ReplyLost, TurnOutcome::Failed]);
    assert_eq!((skipped, lines[2].waiting_for), (0, Some(Wait::Tool)));
    assert_eq!(lines[0].ts, UNIX_EPOCH + Duration::from_millis(1_798_189_541_417));
    assert_eq!(lines[0].quiet.tool, Some(Duration::from_secs(40)));
    let text = fs::read_to_string(stored("turns/reviewer.jsonl")).unwrap();
    for (line, written) in lines.iter().zip(text.lines()) {
        assert_keeps(&to_value(line).unwrap(), &written.parse().unwrap());
    }
}

#[test]
fn the_record_is_read_whole() {
    let text = fs::read_to_string(stored("record.json")).unwrap();
    let record: Record = serde_json::from_str(&text).unwrap();

    assert_eq!(record.failure_kind(), Some(FailureKind::Stuck));
    assert_eq!((record.duration.as_secs(), record.usage.cost_usd), (900, Some(0.25)));
    let mut written: Value = text.parse().unwrap();
    // The turn's own fields, which a record does not have.
    written.as_object_mut().unwrap().retain(|key, _| key != "seat" && key != "trigger");
    assert_keeps(&to_value(&record).unwrap(), &written);
}

#[test]
fn a_transcript_with_every_type_is_read_whole() {
    let text = include_str!("transcript-1/transcript.jsonl");
    let lines: Vec<_> = transcript::read(text.as_bytes()).map(Result::unwrap).collect();

    let mut types = BTreeSet::new();
    for (line, written) in lines.iter().zip(text.lines()) {
        let now = to_value(line).unwrap();
        assert_keeps(&now, &written.parse().unwrap());
        types.insert(now["type"].to_string());
    }
    assert_eq!((lines.len(), types.len()), (text.lines().count(), 21));
}
