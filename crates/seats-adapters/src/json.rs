//! Reading JSON lines as the CLIs really print them.

use std::borrow::Cow;

use seats_core::{FailureKind, Warning};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::codec::Output;

/// How many of a line's braces are tried as the start of its message, each at the cost of a parse.
const MOST_STARTS: usize = 16;

/// The message on a line, without what a wrapper printed in front of it and did not end with a
/// newline: a window title, a banner or a byte-order mark. Any other line is returned whole.
///
/// Once the turn has begun, only an escape sequence is cut off: a log line may quote a message.
pub(crate) fn message<'a>(line: &'a str, out: &mut Output) -> &'a str {
    if out.has_started && !line.starts_with('\u{1b}') {
        return line;
    }
    let is_whole = |start: &usize| serde_json::from_str::<&RawValue>(&line[*start..]).is_ok();
    let starts = line.match_indices('{').map(|(start, _)| start);
    let Some(start) = starts.take(MOST_STARTS).find(is_whole) else { return line };
    let (noise, message) = line.split_at(start);
    if !noise.trim().is_empty() {
        out.notice(noise);
    }
    message
}

/// Reads a message of a known type. One that has changed its shape is warned of.
pub(crate) fn read<'a, T: Deserialize<'a>>(
    kind: &str,
    json: &'a str,
    out: &mut Output,
) -> Option<T> {
    or_warn(kind, serde_json::from_str(json), out)
}

/// The same, for a message that has been read some other way.
pub(crate) fn or_warn<T>(kind: &str, read: serde_json::Result<T>, out: &mut Output) -> Option<T> {
    let warn = |error: &_| {
        out.warn(Warning::ProtocolDrift, &format!("could not read a `{kind}` message: {error}"));
    };
    read.inspect_err(warn).ok()
}

/// Reads a message that the turn cannot go on without.
pub(crate) fn require<'a, T: Deserialize<'a>>(
    kind: &str,
    json: &'a str,
    out: &mut Output,
) -> Option<T> {
    let fail = |error: &_| {
        let detail = format!("could not read the agent's `{kind}` message: {error}");
        out.fail(FailureKind::Protocol, detail + "; this version may be unsupported");
    };
    serde_json::from_str(json).inspect_err(fail).ok()
}

/// A string's contents, or any other value as it was written.
pub(crate) fn text(value: Option<&RawValue>) -> String {
    let json = value.map_or("", RawValue::get);
    serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())
}

/// The first string or number under `key` in a fragment of JSON, still as JSON.
pub(crate) fn find<'a>(fragment: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = fragment.split_once(&format!("\"{key}\":"))?;
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest));
    value.ok().map(RawValue::get)
}

pub(crate) fn find_string(fragment: &str, key: &str) -> Option<String> {
    serde_json::from_str(find(fragment, key)?).ok()
}

/// An object without these keys, and with the rest in a fixed order, so that two can be compared.
pub(crate) fn without(object: &str, keys: &[&str]) -> Option<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(object).ok()?;
    fields.retain(|key, _| !keys.contains(&key.as_str()));
    fields.sort_keys();
    Some(Value::Object(fields).to_string())
}

/// Replaces half a surrogate pair, which JavaScript writes when it cuts a string inside an emoji
/// and which would otherwise cost the whole line.
#[cfg_attr(not(any(feature = "acp", feature = "claude")), allow(dead_code, reason = "not codex"))]
pub(crate) fn replace_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| {
        let digits = line.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = Cow::Borrowed(line);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', line.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit_at(at) {
            Some(0xd800..0xdc00) if matches!(unit_at(at + 6), Some(0xdc00..0xe000)) => {
                next = at + 12
            }
            Some(0xd800..0xe000) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let line = r#""\ud83e\udd80 \ud83e \\ud83e \udd80\n""#;
        let text: String = serde_json::from_str(&replace_lone_surrogates(line)).unwrap();
        assert_eq!(text, "🦀 \u{fffd} \\ud83e \u{fffd}\n");
    }

    #[test]
    fn a_message_is_found_behind_a_wrappers_bytes() {
        let json = r#"{"id":1,"result":{"a":{}}}"#;
        for noise in ["", "\u{feff}", "\u{1b}]0;{title}\u{7}", "Loading... ", r#"{"log":1}"#] {
            assert_eq!(message(&format!("{noise}{json}"), &mut Output::default()), json);
        }
    }

    #[test]
    fn a_message_that_is_quoted_in_mid_turn_is_not_taken() {
        let mut out = Output::default();
        out.emit(seats_core::Event::TurnStarted);
        let quote = r#"debug: {"type":"result"}"#;
        assert_eq!(message(quote, &mut out), quote);
        assert_eq!(message("\u{1b}[0m{}", &mut out), "{}");
    }

    #[test]
    fn values_are_found_in_a_cut_line() {
        let head = r#"{"id":7,"params":{"itemId": "a\"b","text":"unfinis"#;
        assert_eq!(find(head, "id"), Some("7"));
        assert_eq!(find_string(head, "itemId").as_deref(), Some("a\"b"));
        assert_eq!(find(head, "text"), None);
    }
}
