//! A short line for each call and each changed file.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use seats_core::transcript::{CallStatus, FileChange, Item, ToolFinished, ToolStarted};

const LABEL_CHARS: usize = 100;

/// Past this many, the oldest is forgotten.
const MOST_RUNNING: usize = 256;

#[derive(Default)]
pub(super) struct Calls {
    /// Paths within this are shown from there.
    folder: PathBuf,
    /// The id and label of each call that has not ended, oldest first.
    running: VecDeque<(String, String)>,
}

impl Calls {
    pub(super) fn new(folder: Option<&Path>) -> Self {
        let folder = folder.unwrap_or(Path::new(".")).canonicalize().unwrap_or_default();
        Self { folder, running: VecDeque::new() }
    }

    /// The latest call that is still running.
    pub(super) fn current(&self) -> Option<&str> {
        self.running.back().map(|(_, label)| label.as_str())
    }

    /// The line for this item, if it deserves one.
    pub(super) fn follow(&mut self, item: &Item) -> Option<String> {
        match item {
            Item::ToolStarted(call) => Some(self.started(call)),
            Item::ToolFinished(call) => self.finished(call),
            Item::FileChange(change) => Some(self.changed(change)),
            Item::Missed { .. } => {
                // Their ends may be among the lines that were missed.
                self.running.clear();
                Some("… the terminal fell behind, and some lines are left out".to_owned())
            }
            _ => None,
        }
    }

    fn started(&mut self, call: &ToolStarted) -> String {
        let paths: Vec<_> = call.paths.iter().map(|path| self.short(path)).collect();
        let named = || format!("{} {}", call.name, paths.join(", "));
        let label = clipped(&call.command.clone().unwrap_or_else(named), LABEL_CHARS);
        if self.running.len() == MOST_RUNNING {
            self.running.pop_front();
        }
        self.running.push_back((call.id.clone(), label.clone()));
        let indent = if call.parent.is_some() { "  " } else { "" };
        let mark = if call.command.is_some() { '$' } else { '>' };
        format!("{indent}{mark} {label}")
    }

    fn finished(&mut self, call: &ToolFinished) -> Option<String> {
        let index = self.running.iter().position(|(id, _)| *id == call.id);
        let label = index.and_then(|index| self.running.remove(index)).map(|(_, label)| label);
        let how = match (&call.status, call.exit_code) {
            (CallStatus::Ok, _) => return None,
            (CallStatus::Denied, _) => "denied".to_owned(),
            (CallStatus::Interrupted, _) => "interrupted".to_owned(),
            (_, Some(code)) => format!("exit code {code}"),
            (_, None) => "failed".to_owned(),
        };
        Some(format!("! {how}: {}", label.as_deref().unwrap_or("a call")))
    }

    fn changed(&self, change: &FileChange) -> String {
        let hunks = change.diff.lines().skip_while(|line| !line.starts_with("@@"));
        let count = |sign| hunks.clone().filter(|line| line.starts_with(sign)).count();
        let path = clipped(&self.short(&change.path), LABEL_CHARS);
        match (count('+'), count('-')) {
            (0, 0) => format!("~ {path}"),
            (added, removed) => format!("~ {path} (+{added} -{removed})"),
        }
    }

    fn short(&self, path: &Path) -> String {
        path.strip_prefix(&self.folder).unwrap_or(path).display().to_string()
    }
}

/// One line of at most this many characters and an ellipsis.
pub(super) fn clipped(text: &str, most_chars: usize) -> String {
    let mut chars =
        text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let line: String = chars.by_ref().take(most_chars).collect();
    if chars.next().is_some() { line + "…" } else { line }
}
