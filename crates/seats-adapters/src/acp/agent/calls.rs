//! The calls that are open, and when each starts, prints and ends.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use seats_core::transcript::{self, CallKind, CallStatus, Item, ToolFinished, ToolStarted};
use seats_core::{Event, ToolCall, ToolKind};

use super::call::{Call, is_over};
use super::printed::{Printed, output_in};
use super::quirks::Quirks;
use crate::acp::wire::{CallFields, Status};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::json;

/// Past either of these, the oldest open call is given up.
const MOST_CALLS: usize = 256;
const MOST_BYTES: usize = 64 << 20;

/// Where agents put a command's exit status: in `rawOutput`, or else in `_meta`.
const EXIT_CODES: [&str; 4] =
    ["/exit_code", "/exitCode", "/metadata/exit", "/terminal_exit/exit_code"];

#[derive(Default)]
pub(super) struct Calls {
    pub(super) quirks: Quirks,
    /// The conversation's folder.
    pub(super) folder: PathBuf,
    /// Whether the prompt is being cancelled. A call that this ends may claim to be complete.
    pub(super) are_interrupted: bool,
    /// Whether a file has been written without asking.
    pub(super) has_unasked_write: bool,
    open: Vec<OpenCall>,
    /// Digests of the latest ids to end, so that a late update starts no call.
    ended: Vec<u64>,
    hasher: RandomState,
    started: u64,
}

#[derive(Default)]
pub(super) struct OpenCall {
    pub(super) call: Call,
    /// False while the model is still writing its arguments.
    pub(super) has_started: bool,
    /// Whether more arguments may follow.
    may_be_incomplete: bool,
    is_subagent: bool,
    /// What its latest permission request got.
    pub(super) was_allowed: Option<bool>,
    printed: Printed,
    /// The longest line that has told of it.
    bytes: usize,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub(super) fn find(&mut self, id: &str) -> Option<&mut OpenCall> {
        self.open.iter_mut().find(|open| open.call.id == id)
    }

    /// Whether this update, or a `tool_call` if `is_first`, tells of a call that was not known.
    pub(super) fn is_new(&self, id: &str, is_first: bool) -> bool {
        self.open.iter().all(|open| open.call.id != id)
            && (is_first || !self.ended.contains(&self.hasher.hash_one(id)))
    }

    /// Opens a call, for [`update`](Self::update) to take further.
    pub(super) fn add(&mut self, fields: &CallFields) {
        let call = Call::new(fields, &self.quirks, &self.folder);
        self.open.push(OpenCall { call, ..OpenCall::default() });
    }

    /// `bytes` is the length of the update's line.
    pub(super) fn update(&mut self, fields: &CallFields, bytes: usize, out: &mut Output) {
        let Some(at) = self.position(&fields.tool_call_id) else { return };
        let open = &mut self.open[at];
        let has_new_input = !fields.raw_input.is_null() && fields.raw_input != open.call.input;
        open.call.update(fields);
        open.bytes = open.bytes.max(bytes);
        // A status does not tell whether a tool runs, but empty arguments tell that it cannot yet.
        open.may_be_incomplete =
            self.quirks.announces_early && matches!(fields.status, None | Some(Status::Pending));
        let is_being_written = open.may_be_incomplete && !open.call.has_arguments();
        if open.has_started && !is_over(fields) {
            self.print(at, fields, has_new_input, out);
        } else if !is_being_written {
            self.start(at, out);
        }
        if is_over(fields) {
            self.finish(at, Some(fields), out);
        }
        let size = |open: &[OpenCall]| open.iter().map(|open| open.bytes).sum::<usize>();
        while self.open.len() > MOST_CALLS || size(&self.open) > MOST_BYTES {
            self.finish(0, None, out);
        }
    }

    /// The model's response is over, so its calls are all written.
    pub(super) fn start_all(&mut self, out: &mut Output) {
        (0..self.open.len()).for_each(|at| self.start(at, out));
    }

    pub(super) fn start_one(&mut self, id: &str, out: &mut Output) {
        if let Some(at) = self.position(id) {
            self.start(at, out);
        }
    }

    /// Forgets the calls with no word of their end, so that the record lists them as abandoned.
    pub(super) fn abandon_all(&mut self) {
        for open in self.open.drain(..) {
            push_bounded(&mut self.ended, MOST_CALLS, self.hasher.hash_one(&open.call.id));
        }
    }

    pub(super) fn interrupt_all(&mut self, out: &mut Output) {
        while !self.open.is_empty() {
            self.finish(0, None, out);
        }
    }

    /// Another conversation has spoken, which is the work of a call in this one.
    pub(super) fn show_life(&self, out: &mut Output) {
        out.emit(match self.open.iter().rfind(|open| open.has_started) {
            Some(open) => Event::ToolOutput { id: open.call.id.clone(), text: String::new() },
            None => Event::Progress,
        });
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.open.iter().position(|open| open.call.id == id)
    }

    fn start(&mut self, at: usize, out: &mut Output) {
        let open = &mut self.open[at];
        if std::mem::replace(&mut open.has_started, true) {
            return;
        }
        self.started += 1;
        let (call, subagents) = (&open.call, self.quirks.subagent_tools);
        open.is_subagent = call.kind == CallKind::Subagent
            || call.name.as_deref().is_some_and(|name| subagents.contains(&name));
        let (kind, tool_kind) = match &call.kind {
            _ if open.is_subagent => (CallKind::Subagent, ToolKind::Subagent),
            CallKind::Execute => (CallKind::Execute, ToolKind::Command),
            CallKind::Hook => (CallKind::Hook, ToolKind::Hook),
            kind => (kind.clone(), ToolKind::Other),
        };

        let mut item = ToolStarted::new(&call.id, kind, call.label());
        if tool_kind == ToolKind::Command {
            (item.command, item.folder) = (call.command(), call.folder());
        } else {
            item.paths = call.paths();
            item.input = (call.has_arguments() && !call.edits()).then(|| call.input.clone());
        }
        let mut started = ToolCall::new(&call.id, tool_kind, call.label());
        let arguments = call.has_arguments().then(|| call.input.to_string());
        started.comparable_input = Some(match (&item.command, &arguments) {
            (Some(command), _) => format!("{command} in {:?}", item.folder),
            (_, Some(json)) if !open.may_be_incomplete => {
                json::without(json, &["description"]).unwrap_or_else(|| json.clone())
            }
            // Calls that look alike so far may differ, as two edits of one file do.
            _ => self.started.to_string(),
        });
        started.input = item.command.clone().or(arguments).unwrap_or_else(|| call.title.clone());

        out.item(Item::ToolStarted(item));
        out.emit(Event::ToolStarted(started.clone()));
        // A subagent's model is judged by its traffic, and this call stands for its unseen tools.
        if open.is_subagent {
            (started.id, started.kind) = (tools_of(&call.id), ToolKind::Other);
            out.emit(Event::ToolStarted(started));
        }
    }

    fn print(&mut self, at: usize, fields: &CallFields, has_new_input: bool, out: &mut Output) {
        let OpenCall { call, printed, .. } = &mut self.open[at];
        let news = printed.news_in(fields);
        if let Some(text) = news.as_ref().filter(|text| !text.is_empty()) {
            out.item(Item::ToolOutput(transcript::ToolOutput::new(&call.id, text)));
        }
        // Arguments that grow are the model at work.
        if news.is_some() || has_new_input {
            out.emit(Event::ToolOutput { id: call.id.clone(), text: news.unwrap_or_default() });
        }
    }

    /// `last` is the update that ended it, unless none did.
    fn finish(&mut self, at: usize, last: Option<&CallFields>, out: &mut Output) {
        let open = self.open.remove(at);
        let id = &open.call.id;
        push_bounded(&mut self.ended, MOST_CALLS, self.hasher.hash_one(id));
        if !open.has_started {
            return;
        }
        let exit_code = last.and_then(exit_code);
        let has_failed = last.is_some_and(|last| last.status == Some(Status::Failed));
        let status = match (open.was_allowed, exit_code) {
            (Some(false), _) => CallStatus::Denied,
            (_, Some(0)) if !has_failed => CallStatus::Ok,
            _ if last.is_none() => CallStatus::Interrupted,
            _ if self.are_interrupted && (has_failed || !open.call.edits()) => {
                CallStatus::Interrupted
            }
            (_, None) if !has_failed => CallStatus::Ok,
            _ => CallStatus::Failed,
        };
        let redirects = self.quirks.redirects_unasked
            && exit_code.is_some()
            && open.call.command().is_some_and(|line| line.contains('>'));
        let has_edited = status == CallStatus::Ok && open.call.edits();
        self.has_unasked_write |= (has_edited || redirects) && open.was_allowed.is_none();
        if let Some(last) = last.filter(|_| has_edited) {
            let changes = open.call.changes_made(&last.raw_output);
            changes.into_iter().for_each(|change| out.item(Item::FileChange(change)));
        }
        if matches!(status, CallStatus::Failed | CallStatus::Denied) {
            out.emit(Event::ToolFailed { id: id.clone() });
        }
        let output = last.and_then(output_in).unwrap_or(open.printed.kept);
        let mut item = ToolFinished::new(id, status, &output);
        item.exit_code = exit_code;
        out.item(Item::ToolFinished(item));
        if open.is_subagent {
            out.emit(Event::ToolFinished { id: tools_of(id), output: String::new() });
        }
        out.emit(Event::ToolFinished { id: id.clone(), output });
    }
}

fn tools_of(subagent: &str) -> String {
    format!("{subagent}/tools")
}

fn exit_code(last: &CallFields) -> Option<i32> {
    let find = |path: &&str| last.raw_output.pointer(path).or(last.meta.pointer(path))?.as_i64();
    EXIT_CODES.iter().find_map(find)?.try_into().ok()
}
