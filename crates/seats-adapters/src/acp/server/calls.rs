//! Describes a turn's tool calls in the protocol's terms.

use std::path::{Path, PathBuf};

use seats_core::transcript::{CallKind, CallStatus, FileChange, ToolFinished, ToolStarted};
use serde_json::{Value, json};

use super::hunks;
use crate::acp::wire::{Block, CallContent, CallFields, Location, Status, Update};
use crate::bounded::push_bounded;

const MOST_OPEN: usize = 256;
const TITLE_CHARS: usize = 200;

/// An update replaces a call's content, so a running call shows only the end of its output.
const RUNNING_BYTES: usize = 16 << 10;
const FINISHED_BYTES: usize = 1 << 20;
const STORED_BYTES: usize = 8 << 10;

pub(super) struct Calls {
    folder: PathBuf,
    open: Vec<OpenCall>,
}

struct OpenCall {
    started: CallFields,
    diffs: Vec<CallContent>,
    output: String,
    has_new_output: bool,
}

/// An agent's id is unique only in its attempt, and the protocol's must be so in the session.
pub(super) fn call_id(run_id: &str, attempt: u32, call: &str) -> String {
    format!("{}-{attempt}-{call}", run_id.rsplit('-').next().unwrap_or_default())
}

/// The text's last bytes, after an ellipsis if that is not all of it.
pub(super) fn tail(text: &str, bytes: usize) -> String {
    match text.len().checked_sub(bytes) {
        Some(excess @ 1..) => {
            let rest = (excess..text.len()).find_map(|start| text.get(start..));
            format!("…{}", rest.unwrap_or_default())
        }
        _ => text.to_owned(),
    }
}

pub(super) fn title(text: &str) -> Option<String> {
    let mut title: String = text.chars().take(TITLE_CHARS).collect();
    title.extend((title.len() < text.len()).then_some('…'));
    Some(title)
}

pub(super) fn locations(paths: &[PathBuf], folder: &Path) -> Option<Vec<Location>> {
    let location = |path| Location { path: folder.join(path).display().to_string() };
    (!paths.is_empty()).then(|| paths.iter().map(location).collect())
}

pub(super) fn command_input(command: &str, cwd: Option<&Path>, folder: &Path) -> Value {
    let mut input = json!({"command": command});
    if let Some(cwd) = cwd {
        input["cwd"] = folder.join(cwd).display().to_string().into();
    }
    input
}

pub(super) fn text_content(text: impl Into<String>) -> CallContent {
    CallContent::Content { content: Block::text(text) }
}

impl Calls {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, open: Vec::new() }
    }

    pub(super) fn start(
        &mut self,
        id: String,
        parent: Option<String>,
        call: &ToolStarted,
    ) -> Update {
        let named = match call.paths.first() {
            Some(path) => {
                format!(
                    "{} {}",
                    call.name,
                    path.strip_prefix(&self.folder).unwrap_or(path).display()
                )
            }
            None => call.name.clone(),
        };
        let raw_input = match &call.command {
            Some(command) => command_input(command, call.folder.as_deref(), &self.folder),
            None => call.input.clone().unwrap_or_default(),
        };
        let is_ours = matches!(call.kind, CallKind::Subagent | CallKind::Hook);
        let has_more = is_ours || parent.is_some();
        let meta = has_more.then(|| json!({"seats": {"kind": call.kind, "parent": parent}}));
        let started = CallFields {
            tool_call_id: id,
            title: title(call.command.as_ref().unwrap_or(&named)),
            name: Some(call.name.clone()),
            kind: Some(if is_ours { CallKind::Other } else { call.kind.clone() }),
            status: Some(Status::InProgress),
            locations: locations(&call.paths, &self.folder),
            raw_input,
            meta: meta.unwrap_or_default(),
            ..CallFields::default()
        };
        let (diffs, output, has_new_output) = Default::default();
        let open = OpenCall { started: started.clone(), diffs, output, has_new_output };
        push_bounded(&mut self.open, MOST_OPEN, open);
        Update::ToolCall(started)
    }

    pub(super) fn add_output(&mut self, id: &str, output: &str) {
        if let Some(call) = self.find(id) {
            call.output.push_str(output);
            if call.output.len() > RUNNING_BYTES {
                call.output = tail(&call.output, RUNNING_BYTES / 2);
            }
            call.has_new_output = true;
        }
    }

    /// One update for each call that has printed something since the last time.
    pub(super) fn new_output(&mut self) -> Vec<Update> {
        let update = |call: &mut OpenCall| {
            std::mem::take(&mut call.has_new_output).then(|| {
                Update::ToolCallUpdate(CallFields {
                    tool_call_id: call.started.tool_call_id.clone(),
                    content: Some(vec![text_content(&call.output)]),
                    ..CallFields::default()
                })
            })
        };
        self.open.iter_mut().filter_map(update).collect()
    }

    /// A change is shown when its call ends. One with no open call is a call of its own.
    pub(super) fn add_change(
        &mut self,
        call: Option<&str>,
        own_id: String,
        change: &FileChange,
    ) -> Option<Update> {
        let diffs = hunks::of(change, &self.folder);
        if let Some(call) =
            call.and_then(|id| self.find(id)).filter(|it| it.diffs.len() < MOST_OPEN)
        {
            call.diffs.extend(diffs);
            return None;
        }
        Some(Update::ToolCall(CallFields {
            tool_call_id: own_id,
            title: title(&format!("Edit {}", change.path.display())),
            kind: Some(CallKind::Edit),
            status: Some(Status::Completed),
            content: Some(diffs),
            locations: locations(std::slice::from_ref(&change.path), &self.folder),
            ..CallFields::default()
        }))
    }

    /// The update that ends the call, and the whole call in brief, for the history.
    pub(super) fn finish(&mut self, id: &str, end: &ToolFinished) -> Option<(Update, Update)> {
        let index = self.open.iter().position(|call| call.started.tool_call_id == id)?;
        let OpenCall { started, diffs, output, .. } = self.open.remove(index);
        let output = if end.output.is_empty() { &output } else { &end.output };
        let ended = |call: CallFields, bytes| {
            let output = (!output.is_empty()).then(|| text_content(tail(output, bytes)));
            let is_ok = end.status == CallStatus::Ok;
            let mut call = CallFields {
                status: Some(if is_ok { Status::Completed } else { Status::Failed }),
                content: Some(diffs.iter().cloned().chain(output).collect()),
                raw_output: end.exit_code.map_or(Value::Null, |code| json!({"exit_code": code})),
                ..call
            };
            if !is_ok {
                call.meta["seats"]["status"] = json!(end.status);
            }
            call
        };
        let update = CallFields { tool_call_id: id.to_owned(), ..CallFields::default() };
        let update = Update::ToolCallUpdate(ended(update, FINISHED_BYTES));
        Some((update, Update::ToolCall(ended(started, STORED_BYTES))))
    }

    fn find(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|call| call.started.tool_call_id == id)
    }
}
