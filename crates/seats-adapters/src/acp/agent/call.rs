//! What is known of one tool call, gathered from its updates.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use seats_core::transcript::{CallKind, FileChange};
use serde::Deserialize;
use serde_json::Value;

use super::quirks::{NameIn, Quirks};
use crate::acp::wire::{CallContent, CallFields, Status};
use crate::diff;

/// The arguments that name a command's folder.
pub(super) const FOLDER_KEYS: [&str; 4] = ["workdir", "directory", "dir_path", "cwd"];

/// Each diff takes the supervisor's time, so an update's other files get none.
const MOST_DIFFS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Call {
    pub(super) id: String,
    /// The conversation's folder, where relative paths start.
    pub(super) base: PathBuf,
    pub(super) name: Option<String>,
    pub(super) title: String,
    pub(super) kind: CallKind,
    pub(super) input: Value,
    pub(super) locations: Vec<PathBuf>,
    /// The edits that it means to make.
    pub(super) changes: Vec<FileChange>,
    /// Set if the title is the literal command.
    pub(super) titled: Option<TitledCommand>,
}

/// Where a command that is known by its title runs.
#[derive(Clone)]
pub(super) enum TitledCommand {
    InOwnFolder,
    In(String),
    InUnknownFolder,
}

impl Call {
    /// What only a call's first update tells. [`update`](Self::update) reads the rest.
    pub(super) fn new(fields: &CallFields, quirks: &Quirks, base: &Path) -> Self {
        let name = match quirks.tool_name {
            NameIn::Nowhere => None,
            NameIn::Id => fields.tool_call_id.split_once("__").map(|(name, _)| name),
            NameIn::FirstTitle => fields.title.as_deref(),
            NameIn::Meta => fields.meta["toolName"].as_str(),
        };
        let is_titled = name.is_some() && name == quirks.command_in_title_of;
        Self {
            id: fields.tool_call_id.clone(),
            base: base.to_owned(),
            name: name.map(str::to_owned),
            titled: is_titled.then(|| folder_in_prose(&text_of(fields).unwrap_or_default())),
            ..Self::default()
        }
    }

    pub(super) fn update(&mut self, fields: &CallFields) {
        let mcp = &fields.meta["gemini-cli"]["mcp"];
        let mcp = mcp["server_name"].as_str().zip(mcp["tool_name"].as_str());
        let mcp = mcp.map(|(server, tool)| format!("mcp__{server}__{tool}"));
        self.name = mcp.or_else(|| fields.name.clone()).or(self.name.take());
        if let Some(title) = &fields.title {
            self.title.clone_from(title);
        }
        // seats has two kinds that the protocol lacks.
        let kind = CallKind::deserialize(&fields.meta["seats"]["kind"]).ok();
        if let Some(kind) = kind.or_else(|| fields.kind.clone()) {
            self.kind = kind;
        }
        if !fields.raw_input.is_null() {
            self.input.clone_from(&fields.raw_input);
        }
        if let Some(locations) = fields.locations.as_ref().filter(|all| !all.is_empty()) {
            self.locations =
                locations.iter().map(|location| self.base.join(&location.path)).collect();
        }
        // At its end, a call may show only the part that it replaced.
        if self.changes.is_empty() || !is_over(fields) {
            let changes = self.changes_in(fields);
            if !changes.is_empty() {
                self.changes = changes;
            }
        }
    }

    /// What to call it, in a transcript or a failure.
    pub(super) fn label(&self) -> &str {
        match &self.name {
            Some(name) => name,
            None if self.kind == CallKind::Execute => "shell",
            None if self.title.is_empty() => "tool",
            None => &self.title,
        }
    }

    pub(super) fn edits(&self) -> bool {
        matches!(self.kind, CallKind::Edit | CallKind::Delete | CallKind::Move)
    }

    /// Whether it has arguments of the model's. An agent may fill in the folder by itself.
    pub(super) fn has_arguments(&self) -> bool {
        match &self.input {
            Value::Object(input) => input.keys().any(|key| key != "cwd"),
            input => !input.is_null(),
        }
    }

    /// The command line, if it is known word for word.
    pub(super) fn command(&self) -> Option<String> {
        match &self.input["command"] {
            _ if self.kind != CallKind::Execute => None,
            Value::String(line) => Some(line.clone()),
            Value::Array(words) => {
                let words: Option<Vec<_>> = words.iter().map(Value::as_str).collect();
                shlex::try_join(words?).ok()
            }
            _ => self.titled.as_ref().map(|_| self.title.clone()),
        }
    }

    /// Where its command runs, if the agent says.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        let stated = |key: &&str| self.input[key].as_str().filter(|folder| !folder.is_empty());
        match &self.titled {
            Some(TitledCommand::InOwnFolder) => Some(self.base.clone()),
            Some(TitledCommand::In(folder)) => Some(self.base.join(folder)),
            _ => FOLDER_KEYS.iter().find_map(stated).map(|folder| self.base.join(folder)),
        }
    }

    /// The files that it reads or changes.
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        let changed = self.changes.iter().map(|change| &change.path);
        let mut paths: Vec<_> = self.locations.iter().chain(changed).cloned().collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// What an edit changed, given its `rawOutput`. A file whose diff is not known has an empty one.
    pub(super) fn changes_made(&self, output: &Value) -> Vec<FileChange> {
        if let [path] = &self.locations[..]
            && let Some(diff) = self.diff_in(output, &path.to_string_lossy())
        {
            return vec![self.change(path.clone(), diff)];
        }
        let known: HashSet<_> = self.changes.iter().map(|change| &change.path).collect();
        let rest = self.locations.iter().filter(|path| !known.contains(path));
        let rest = rest.map(|path| self.change(path.clone(), String::new()));
        self.changes.iter().cloned().chain(rest).collect()
    }

    /// opencode's own diff of a single file, or the text of one that it has made.
    fn diff_in(&self, output: &Value, path: &str) -> Option<String> {
        let metadata = output.get("metadata")?;
        if metadata["exists"] == false {
            return Some(diff::between(path, None, Some(self.input["content"].as_str()?)));
        }
        let (_, hunks) = metadata["diff"].as_str()?.split_once("\n@@")?;
        Some(format!("{}@@{hunks}", diff::header(Some(path), Some(path))))
    }

    fn changes_in(&self, fields: &CallFields) -> Vec<FileChange> {
        let mut changes = Vec::new();
        for content in fields.content.iter().flatten() {
            if let CallContent::Diff { path, old_text, new_text } = content
                && !path.is_empty()
            {
                let before = old_text.as_deref().filter(|text| !text.is_empty());
                let diff = (changes.len() < MOST_DIFFS)
                    .then(|| diff::between(path, before, Some(new_text)));
                changes.push(self.change(self.base.join(path), diff.unwrap_or_default()));
            }
        }
        changes
    }

    fn change(&self, path: PathBuf, diff: String) -> FileChange {
        let mut change = FileChange::new(path, diff);
        change.call = Some(self.id.clone());
        change
    }
}

pub(super) fn is_over(fields: &CallFields) -> bool {
    matches!(fields.status, Some(Status::Completed | Status::Failed))
}

/// The text in an update's content, if it has any.
pub(super) fn text_of(fields: &CallFields) -> Option<String> {
    let texts = fields.content.iter().flatten().filter_map(|content| match content {
        CallContent::Content { content } => content.as_text(),
        _ => None,
    });
    Some(texts.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

/// Reads gemini's `[in FOLDER] (description)`. The model writes both, so a second bracket leaves the
/// folder's end in doubt.
fn folder_in_prose(prose: &str) -> TitledCommand {
    if prose.starts_with("[current working directory ") {
        return TitledCommand::InOwnFolder;
    }
    let prose = prose.strip_suffix(" [background]").unwrap_or(prose);
    match prose.strip_prefix("[in ").and_then(|rest| rest.split_once(']')) {
        Some((folder, rest)) if !rest.contains(']') => TitledCommand::In(folder.to_owned()),
        _ => TitledCommand::InUnknownFolder,
    }
}
