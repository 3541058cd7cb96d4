//! Keeps known credentials out of an item.

use serde_json::Value;

use crate::contract::secrets::Secrets;
use crate::contract::transcript::Item;

/// The keys whose values are the format's own words. A short secret could be part of one.
const FIXED_WORDS: [&str; 12] = [
    "type",
    "kind",
    "status",
    "state",
    "step",
    "warning",
    "outcome",
    "containment",
    "warnings",
    "waiting_for",
    "retry_at",
    "resets_at",
];

/// Conceals every text in it, however deep, so that no field can be forgotten.
pub(super) fn concealed(item: Item, secrets: &Secrets) -> Item {
    let is_clean = match &item {
        // Most lines are these, which have one text.
        Item::Delta(piece) | Item::ReasoningDelta(piece) => !secrets.are_in(&piece.text),
        _ => secrets.is_empty(),
    };
    if is_clean {
        return item;
    }
    let Ok(mut value) = serde_json::to_value(&item) else { return Item::Unknown };
    if conceal(&mut value, secrets, true) {
        serde_json::from_value(value).unwrap_or(Item::Unknown)
    } else {
        item
    }
}

/// Says whether it changed anything. `is_ours` is false inside a value of the agent's own shape.
fn conceal(value: &mut Value, secrets: &Secrets, is_ours: bool) -> bool {
    match value {
        Value::String(text) if secrets.are_in(text) => {
            *text = secrets.conceal(text);
            true
        }
        Value::Array(values) => {
            values.iter_mut().fold(false, |any, value| conceal(value, secrets, is_ours) | any)
        }
        Value::Object(fields) if is_ours => {
            let open = fields.iter_mut().filter(|(key, _)| !FIXED_WORDS.contains(&key.as_str()));
            open.fold(false, |any, (key, value)| {
                let is_free =
                    matches!(&**key, "input" | "output" | "schema" | "values" | "replies");
                conceal(value, secrets, !is_free) | any
            })
        }
        Value::Object(fields) => {
            let mut any = false;
            for (key, mut value) in std::mem::take(fields) {
                any |= conceal(&mut value, secrets, false) | secrets.are_in(&key);
                fields.insert(secrets.conceal(&key), value);
            }
            any
        }
        _ => false,
    }
}
