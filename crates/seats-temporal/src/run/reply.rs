//! Keeps a record within Temporal's payload limit.

use seats_core::{Diagnosis, Failure, FailureKind, Record};
use serde::Serialize;

/// Half the server's default limit, which leaves room for the rest of the record and for a codec.
const MOST_JSON_BYTES: usize = 1 << 20;

const MOST_PATH_BYTES: usize = 256 << 10;

const MOST_STOPPED_TOOL_BYTES: usize = 128 << 10;

/// The reply and the output share one limit. Only the reply can be cut and still be of use.
pub(super) fn within_limit(mut record: Record) -> Record {
    let mut path_bytes = 0;
    record.changed_files.retain(|path| {
        path_bytes += json_size(path);
        path_bytes <= MOST_PATH_BYTES
    });
    keep_within_limit(&mut record.stopped_tools);
    let output_bytes = record.output.as_ref().map_or(0, json_size);
    if output_bytes > MOST_JSON_BYTES {
        let detail = "the answer is over 1 MiB of JSON; have the agent write a file instead";
        return record.with_failure(Failure::new(FailureKind::BadOutput, detail));
    }
    record.reply = record.reply.map(|reply| bounded(reply, output_bytes));
    record
}

/// Those past the limit keep only their cause. None is dropped, since later attempts count them.
pub(super) fn keep_within_limit(stopped_tools: &mut [Diagnosis]) {
    let mut bytes = 0;
    for diagnosis in stopped_tools {
        bytes += json_size(diagnosis);
        if bytes > MOST_STOPPED_TOOL_BYTES {
            diagnosis.cause = std::mem::take(diagnosis).cause;
        }
    }
}

fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// The end of the reply, behind a line that says how much was cut. `json_bytes` are already used.
fn bounded(reply: String, mut json_bytes: usize) -> String {
    let first_too_many = reply.char_indices().rev().find(|(_, character)| {
        json_bytes += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => "\\u0000".len(),
            _ => character.len_utf8(),
        };
        json_bytes > MOST_JSON_BYTES
    });
    match first_too_many.map(|(at, character)| at + character.len_utf8()) {
        Some(cut) => format!("[seats cut the first {cut} bytes]\n{}", &reply[cut..]),
        None => reply,
    }
}

#[test]
fn the_bound_is_on_the_json_and_keeps_whole_characters() {
    assert_eq!(bounded("a".repeat(MOST_JSON_BYTES), 0).len(), MOST_JSON_BYTES);
    for piece in ["a", "\"", "\u{1b}", "🦀"] {
        let reply = bounded(piece.repeat(MOST_JSON_BYTES) + "end", 0);
        let json_bytes = serde_json::to_string(&reply).unwrap().len();
        assert!((MOST_JSON_BYTES..MOST_JSON_BYTES + 50).contains(&json_bytes), "{piece}");
        assert!(reply.starts_with("[seats cut the first ") && reply.ends_with("end"));
    }
}

#[test]
fn an_output_is_whole_or_the_run_fails() {
    let with_output = |bytes: usize| {
        let mut record = Record::of_failure("id", "agent", Failure::new(FailureKind::Setup, ""));
        let text = "a".repeat(bytes);
        (record.failure, record.reply, record.output) =
            (None, Some(text.clone()), Some(text.into()));
        record.changed_files = vec!["a".repeat(4000).into(); 1000];
        within_limit(record)
    };
    let large = with_output(900_000);
    assert_eq!(large.output.as_ref().map(json_size), Some(900_002));
    assert!(json_size(&large) < 3 << 19 && large.reply.unwrap().starts_with("[seats cut "));
    let too_large = with_output(MOST_JSON_BYTES);
    assert_eq!((too_large.failure_kind(), too_large.output), (Some(FailureKind::BadOutput), None));
}

#[test]
fn stopped_tools_past_the_limit_keep_their_place_and_cause() {
    let mut large = Diagnosis::default();
    (large.cause, large.last_output) = (seats_core::Cause::Lock, Some("\u{1b}".repeat(2000)));
    let mut record = Record::of_failure("id", "agent", Failure::new(FailureKind::Stuck, ""));
    record.stopped_tools = vec![large.clone(); 200];
    let kept = within_limit(record).stopped_tools;
    assert!(json_size(&kept) < 2 * MOST_STOPPED_TOOL_BYTES);
    assert_eq!((kept.len(), &kept[0], kept[199].cause), (200, &large, large.cause));
}
