//! Keeps a reply within Temporal's payload limit.

/// Half the server's default limit, which leaves room for the rest of the record and for a codec.
const MOST_JSON_BYTES: usize = 1 << 20;

/// The end of the reply, behind a line that says how much was cut.
pub(super) fn bounded(reply: String) -> String {
    let mut json_bytes = 0;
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
    assert_eq!(bounded("a".repeat(MOST_JSON_BYTES)).len(), MOST_JSON_BYTES);
    for piece in ["a", "\"", "\u{1b}", "🦀"] {
        let reply = bounded(piece.repeat(MOST_JSON_BYTES) + "end");
        let json_bytes = serde_json::to_string(&reply).unwrap().len();
        assert!((MOST_JSON_BYTES..MOST_JSON_BYTES + 50).contains(&json_bytes), "{piece}");
        assert!(reply.starts_with("[seats cut the first ") && reply.ends_with("end"));
    }
}
