//! The diffs of claude's edits. Its own `structuredPatch` has spaces for tabs, and would not apply.

use seats_core::transcript::{CallKind, FileChange, ToolStarted};
use serde_json::Value;

use crate::diff;

/// A short input that replaces many times can stand for a file of any size.
const MOST_ADDED_BYTES: usize = 16 << 20;

/// What an edit would do, as far as its input says: the text that is replaced, with its lines
/// counted from 1, or the whole of a file's new text.
pub(in crate::claude) fn proposed(input: &Value) -> Option<FileChange> {
    let path = input["file_path"].as_str().or(input["notebook_path"].as_str())?;
    let new =
        ["content", "new_string", "new_source"].into_iter().find_map(|key| input[key].as_str());
    let as_lines = |text: &str| match text {
        text if text.is_empty() || text.ends_with('\n') => text.to_owned(),
        text => format!("{text}\n"),
    };
    let old = as_lines(input["old_string"].as_str().unwrap_or_default());
    let diff = new.map(|new| diff::between(path, Some(&old), Some(&as_lines(new))));
    Some(FileChange::new(path, diff.unwrap_or_default()))
}

/// What an edit did. The result of a subagent's call has no details.
pub(super) fn made(
    call: &ToolStarted,
    input: &Value,
    details: &Value,
    output: &str,
) -> Option<FileChange> {
    // A staged edit waits for a review, and has changed nothing.
    if call.kind != CallKind::Edit || details["staged"] == true {
        return None;
    }
    let path = details["filePath"].as_str().or(call.paths.first()?.to_str())?;
    let is_new = details["type"] == "create" || output.starts_with("File created");
    let before = details["originalFile"].as_str().or(details["original_file"].as_str());
    let written = [&details["content"], &details["updated_file"], &input["content"]];
    let after = written.into_iter().find_map(Value::as_str).map(str::to_owned);
    let diff = match after.or_else(|| edited(before?, details)) {
        Some(after) if is_new => diff::between(path, None, Some(&after)),
        Some(after) if before.is_some() => diff::between(path, before, Some(&after)),
        _ => proposed(input)?.diff,
    };
    let mut change = FileChange::new(path, diff);
    change.call = Some(call.id.clone());
    Some(change)
}

fn edited(before: &str, details: &Value) -> Option<String> {
    let (old, new) = (details["oldString"].as_str()?, details["newString"].as_str()?);
    if old.is_empty() {
        return Some(new.to_owned());
    }
    // claude deletes a text with the newline that follows it.
    let whole_line = format!("{old}\n");
    let takes_newline = new.is_empty() && !old.ends_with('\n') && before.contains(&whole_line);
    let old = if takes_newline { &whole_line } else { old };
    let times = if details["replaceAll"] == true { before.matches(old).count() } else { 1 };
    let is_modest = times.saturating_mul(new.len()) <= MOST_ADDED_BYTES;
    is_modest.then(|| before.replacen(old, new, times))
}
