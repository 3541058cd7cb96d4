//! A patch's changes, as unified diffs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use seats_core::transcript::FileChange;
use serde::Deserialize;

use crate::diff;

/// One file's change, in the rollout's shape. The others are put into it.
#[derive(Default, Deserialize)]
struct Change {
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "movePath")]
    move_path: Option<String>,
    /// The hunks of an update, or else the whole file. `exec` shows neither.
    #[serde(alias = "content", alias = "unified_diff")]
    text: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    path: String,
    kind: ListedKind,
    diff: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ListedKind {
    OfExec(String),
    OfAppServer(Change),
}

/// What the call changes, from the JSON of its item's `changes`.
pub(in crate::codex) fn file_changes(call: &str, changes: &str) -> Vec<FileChange> {
    let file_change = |(before, change): (String, Change)| {
        let after = change.move_path.as_ref().unwrap_or(&before);
        let diff = change.text.map(|text| match change.kind.as_str() {
            "add" => diff::between(after, None, Some(&text)),
            "delete" => diff::between(after, Some(&text), None),
            _ => {
                let hunks = text.strip_suffix(&format!("\n\nMoved to: {after}")).unwrap_or(&text);
                diff::header(Some(&before), Some(after)) + hunks
            }
        });
        let mut change = FileChange::new(after, diff.unwrap_or_default());
        change.call = Some(call.to_owned());
        change
    };
    read(changes).into_iter().map(file_change).collect()
}

/// Each file that is changed. One that moves has two paths.
pub(in crate::codex) fn changed_paths(changes: &str) -> Vec<PathBuf> {
    let paths = read(changes).into_iter().flat_map(|(path, change)| [Some(path), change.move_path]);
    paths.flatten().map(PathBuf::from).collect()
}

fn read(changes: &str) -> BTreeMap<String, Change> {
    let Ok(listed) = serde_json::from_str::<Vec<Listed>>(changes) else {
        return serde_json::from_str(changes).unwrap_or_default();
    };
    let by_path = |Listed { path, kind, diff }| match kind {
        ListedKind::OfExec(kind) => (path, Change { kind, ..Change::default() }),
        ListedKind::OfAppServer(change) => (path, Change { text: diff, ..change }),
    };
    listed.into_iter().map(by_path).collect()
}
