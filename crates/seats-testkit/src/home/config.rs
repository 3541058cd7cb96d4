//! Configuration as JSON values, whatever the format of the file.

use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use serde_json::{Map, Value};

/// Applies a JSON merge patch (RFC 7396).
pub(super) fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), change);
        }
    }
    *target = Value::Object(fields);
}

/// Leaves a file with `content`, or no file. JSON is indented.
pub(super) fn write_or_remove(path: &Path, content: Option<impl Display>) -> io::Result<()> {
    match content {
        Some(content) => fs::write(path, format!("{content:#}\n")),
        None if path.exists() => fs::remove_file(path),
        None => Ok(()),
    }
}

/// Writes the object `config` as a TOML document.
///
/// Nested objects become `[sections]`, which unlike inline tables can be added to later.
pub(super) fn to_toml(config: &Value) -> String {
    section(&[], config)
}

fn section(path: &[String], table: &Value) -> String {
    let mut own = if path.is_empty() { String::new() } else { format!("\n[{}]\n", path.join(".")) };
    let mut nested = String::new();
    for (key, value) in entries(table) {
        if value.is_object() {
            nested += &section(&[path, &[key]].concat(), value);
        } else {
            own += &format!("{key} = {}\n", inline(value));
        }
    }
    own + &nested
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(values) => {
            format!("[{}]", Vec::from_iter(values.iter().map(inline)).join(", "))
        }
        Value::Object(_) => {
            let pairs = entries(value).map(|(key, value)| format!("{key} = {}", inline(value)));
            format!("{{ {} }}", Vec::from_iter(pairs).join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// The fields of `table` with their keys quoted, less the nulls, which TOML has no word for.
fn entries(table: &Value) -> impl Iterator<Item = (String, &Value)> {
    let fields = table.as_object().into_iter().flatten();
    fields.filter(|(_, value)| !value.is_null()).map(|(key, value)| (quoted(key), value))
}

/// A JSON string is a TOML string, except that TOML also wants DEL escaped.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
