//! codex's tool calls, pieced together from two views of them.
//!
//! *Items* follow a command until its process ends, but leave out some calls altogether. *Raw*
//! events show every call and result as the model sees it, including the moment when codex stops
//! waiting for a long command and the calls with which it polls that command. A resumed thread has
//! no raw events.

use std::path::PathBuf;

use seats_core::{Event, ToolCall, ToolKind};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::wire::{Change, Item, RawItem};
use crate::codec::Output;
use crate::json;

/// Past this many, the oldest call is forgotten.
pub(super) const MOST_CALLS: usize = 256;

/// How a result's header says that the command or script goes on, and under which handle.
const STILL_RUNNING: [&str; 2] =
    ["Process running with session ID ", "Script running with cell ID "];

/// Header lines that differ from one call to the next.
const VOLATILE: [&str; 2] = ["Chunk ID", "Wall time"];

/// The same, in a command's result that a script prints whole.
const VOLATILE_FIELDS: [&str; 2] = [r#""chunk_id":"#, r#""wall_time_seconds":"#];

/// The calls of one thread.
#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    /// The id of each poll under way, and of the call that it polls.
    polls: Vec<(String, String)>,
    has_raw_events: bool,
    response_made_a_call: bool,
}

#[derive(Default)]
struct Call {
    id: String,
    /// The script that started it, in code mode.
    parent: Option<String>,
    /// The session or cell by which the model polls it.
    handle: Option<String>,
    paths: Vec<PathBuf>,
    is_awaited: bool,
    /// Its raw result is yet to come, and will say how it ended.
    expects_raw_result: bool,
    is_script: bool,
    has_process_ended: bool,
    outlived_a_response: bool,
    /// A poll of it has returned during the current response.
    was_polled: bool,
}

impl Calls {
    pub(super) fn raw(&mut self, item: RawItem<'_>, out: &mut Output) {
        self.has_raw_events = true;
        match (item.kind, item.call_id) {
            ("function_call" | "custom_tool_call", Some(id)) => {
                self.raw_call(id, item.name.unwrap_or_default(), json::text(item.arguments), out);
            }
            ("function_call_output" | "custom_tool_call_output", Some(id)) => {
                self.raw_result(id, &result_text(item.output), out);
            }
            _ => {}
        }
    }

    pub(super) fn item_started(&mut self, item: &Item<'_>, out: &mut Output) {
        let Some(call) = tool_call(item) else { return };
        if item.waits_for_subagents() {
            return self.move_on(out);
        }
        if self.find(&call.id).is_none() {
            self.move_on(out);
            // A script runs on, and starts commands, while the model is not waiting for it.
            let scripts = self.open.iter().filter(|call| call.is_script);
            let script = scripts
                .max_by_key(|script| script.is_awaited)
                .filter(|script| script.is_awaited || call.kind != ToolKind::Compaction);
            let is_in_background = script.is_some_and(|script| !script.is_awaited);
            let parent = script.map(|script| script.id.clone());
            self.begin(call, Call { parent, ..Call::default() }, out);
            self.set_awaited(false, |call| is_in_background && call.id == item.id, out);
        }
        if let Some(call) = self.find(&item.id) {
            call.handle = item.process_id.clone().or(call.handle.take());
            call.paths = changed_paths(item);
        }
    }

    pub(super) fn item_completed(&mut self, item: &Item<'_>, out: &mut Output) {
        match self.find(&item.id) {
            // Always taking the raw result keeps repeated calls comparable.
            Some(call) if call.expects_raw_result => {
                call.has_process_ended = true;
                out.emit(Event::ToolOutput { id: item.id.clone(), text: String::new() });
            }
            Some(_) => self.finish(&item.id, item_result(item), out),
            None => {}
        }
    }

    pub(super) fn poll_returned(&mut self, id: &str) {
        if let Some(call) = self.find(id) {
            call.was_polled = true;
        }
    }

    /// Every call of a response has returned. Without raw events, a response that showed no call
    /// and yet does not end the turn was a poll, and the next is likely to be of the same command.
    pub(super) fn response_ended(&mut self, out: &mut Output) {
        if !std::mem::take(&mut self.response_made_a_call) && !self.has_raw_events {
            if self.open.iter().any(|call| call.was_polled) {
                self.set_awaited(false, |call| !call.was_polled, out);
                self.set_awaited(true, |call| call.was_polled, out);
            } else if !self.open.iter().any(|call| call.is_awaited) {
                // A wait for a script does not say which.
                self.set_awaited(true, |_| true, out);
            }
        }
        for call in &mut self.open {
            (call.outlived_a_response, call.was_polled) = (true, false);
        }
    }

    /// The turn is over, so nothing waits for what it started.
    pub(super) fn leave_running(&mut self, out: &mut Output) {
        self.set_awaited(false, |_| true, out);
    }

    /// The processes that the turn is waiting for.
    pub(super) fn awaited_processes(&self) -> impl Iterator<Item = &str> {
        let commands = self.open.iter().filter(|call| call.is_awaited && !call.is_script);
        commands.filter_map(|call| call.handle.as_deref())
    }

    /// Closes the calls that an interrupted turn was waiting for.
    pub(super) fn abort(&mut self, out: &mut Output) {
        self.polls.clear();
        for call in self.open.extract_if(.., |call| call.is_awaited) {
            out.emit(Event::ToolFinished { output: call.id.clone(), id: call.id });
        }
    }

    pub(super) fn paths_of(&mut self, id: &str) -> Vec<PathBuf> {
        self.find(id).map(|call| call.paths.clone()).unwrap_or_default()
    }

    pub(super) fn finish(&mut self, id: &str, output: String, out: &mut Output) {
        let Some(call) = self.open.extract_if(.., |call| call.id == id).next() else { return };
        // A command that a script leaves running is no longer waited for.
        self.set_awaited(false, |call| call.parent.as_deref() == Some(id), out);
        out.emit(Event::ToolFinished { id: call.id, output });

        // With its last call over, the wait is for the script itself.
        if let Some(id) = call.parent
            && !self.open.iter().any(|other| other.parent.as_ref() == Some(&id))
            && self.find(&id).is_some_and(|script| script.is_awaited)
        {
            out.emit(Event::ToolPolled { id });
        }
    }

    /// The model made a new call. Without raw events, only that shows it has left the older ones.
    fn move_on(&mut self, out: &mut Output) {
        self.response_made_a_call = true;
        if !self.has_raw_events {
            self.set_awaited(false, |call| call.outlived_a_response, out);
        }
    }

    fn raw_call(&mut self, id: String, name: String, input: String, out: &mut Output) {
        if let Some(polled) = self.polled_by(&name, &input) {
            self.set_awaited(true, |call| call.belongs_to(&polled), out);
            self.polls.truncate(MOST_CALLS);
            self.polls.push((id, polled));
        } else if let Some(call) = self.find(&id) {
            call.expects_raw_result = true;
        } else if name != "wait_agent" {
            let kind = match name.as_str() {
                "exec_command" | "shell_command" | "shell" => ToolKind::Command,
                _ => ToolKind::Other,
            };
            let state =
                Call { expects_raw_result: true, is_script: name == "exec", ..Call::default() };
            self.begin(ToolCall::new(id, kind, name).with_input(input), state, out);
        }
    }

    /// The running call that this one merely checks on.
    fn polled_by(&self, name: &str, input: &str) -> Option<String> {
        let polls_script = name == "wait";
        let is_poll = polls_script
            || name == "write_stdin"
            || name == "exec" && input.contains("write_stdin") && !input.contains("exec_command");
        let (_, rest) = input.split_once(if polls_script { "cell_id" } else { "session_id" })?;
        let handle = rest.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
        let mut running = self.open.iter().filter(|call| is_poll && call.is_script == polls_script);
        running
            .find(|call| handle.is_some() && call.handle.as_deref() == handle)
            .map(|c| c.id.clone())
    }

    fn raw_result(&mut self, id: String, text: &str, out: &mut Output) {
        let (header, body) = text.split_once("Output:\n").unwrap_or((text, ""));
        let handle =
            header.lines().find_map(|line| STILL_RUNNING.iter().find_map(|s| line.strip_prefix(s)));
        let poll = self.polls.extract_if(.., |(poll, _)| *poll == id).next();
        let is_poll = poll.is_some();
        let id = poll.map_or(id, |(_, polled)| polled);
        let Some(call) = self.find(&id) else { return };
        call.expects_raw_result = false;

        // A polled command's end is known from its item, whatever the poll's result looks like.
        if !call.has_process_ended && (handle.is_some() || is_poll && !call.is_script) {
            call.handle = call.handle.take().or(handle.map(|handle| handle.trim().to_owned()));
            return self.set_awaited(false, |call| call.belongs_to(&id), out);
        }
        let stable = header.lines().filter(|line| !VOLATILE.iter().any(|s| line.starts_with(s)));
        let body = if call.is_script { &without_volatile_fields(body) } else { body };
        self.finish(&id, stable.chain([body]).collect::<Vec<_>>().join("\n"), out);
    }

    fn begin(&mut self, call: ToolCall, state: Call, out: &mut Output) {
        if self.open.len() == MOST_CALLS {
            self.open.remove(0);
        }
        self.open.push(Call { id: call.id.clone(), is_awaited: true, ..state });
        out.emit(Event::ToolStarted(call));
    }

    fn set_awaited(&mut self, awaited: bool, which: impl Fn(&Call) -> bool, out: &mut Output) {
        let parents: Vec<_> = self.open.iter().filter_map(|call| call.parent.clone()).collect();
        for call in self.open.iter_mut().filter(|call| call.is_awaited != awaited && which(call)) {
            call.is_awaited = awaited;
            let id = call.id.clone();
            // A script is judged by its open calls: every poll makes its own host look busy.
            if !awaited {
                out.emit(Event::ToolYielded { id });
            } else if !parents.contains(&id) {
                out.emit(Event::ToolPolled { id });
            }
        }
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        self.open.iter_mut().find(|call| call.id == id)
    }
}

/// The rollout does not show the start of a command that a script runs.
#[cfg(feature = "tmux")]
impl Calls {
    /// Whether this result is of a script that left a command running. The script's call then
    /// stands for that command, since the command's processes began during it.
    pub(super) fn continues_as_command(
        &mut self,
        id: &str,
        result: Option<&RawValue>,
        out: &mut Output,
    ) -> bool {
        let Some(script) = self.find(id).filter(|call| call.is_script) else { return false };
        let text = result_text(result);
        let session = json::find(&text, "session_id").filter(|id| id.parse::<u64>().is_ok());
        let Some(session) = session.filter(|_| text.starts_with("Script completed")) else {
            return false;
        };
        *script = Call { id: id.to_owned(), handle: Some(session.to_owned()), ..Call::default() };
        out.emit(Event::ToolYielded { id: id.to_owned() });
        true
    }

    pub(super) fn has_script_in_background(&self) -> bool {
        self.open.iter().any(|call| call.is_script && !call.is_awaited)
    }

    /// The call whose command is this process.
    pub(super) fn running_as(&self, process_id: &str) -> Option<String> {
        let mut commands = self.open.iter().filter(|call| !call.is_script);
        commands.find(|call| call.handle.as_deref() == Some(process_id)).map(|call| call.id.clone())
    }
}

impl Call {
    fn belongs_to(&self, id: &str) -> bool {
        self.id == id || self.parent.as_deref() == Some(id)
    }
}

/// The call that an item stands for, if any.
pub(super) fn tool_call(item: &Item<'_>) -> Option<ToolCall> {
    let (kind, name) = match item.kind {
        "commandExecution" | "command_execution" => (ToolKind::Command, "exec_command"),
        "fileChange" | "file_change" => (ToolKind::Other, "apply_patch"),
        "webSearch" | "web_search" => (ToolKind::Other, "web_search"),
        "collabAgentToolCall" | "collab_tool_call" => (ToolKind::Subagent, "agent"),
        "contextCompaction" => (ToolKind::Compaction, "compaction"),
        "mcpToolCall" | "mcp_tool_call" | "dynamicToolCall" | "imageGeneration" | "sleep" => {
            (ToolKind::Other, item.kind)
        }
        _ => return None,
    };
    let input = json::text(item.command.or(item.arguments).or(item.changes).or(item.query));
    Some(ToolCall::new(&item.id, kind, item.tool.as_deref().unwrap_or(name)).with_input(input))
}

/// Where an item shows no result, its id stands in, so that such calls never look like a loop.
pub(super) fn item_result(item: &Item<'_>) -> String {
    match (item.exit_code, item.result.or(item.error).or(item.changes)) {
        (Some(code), _) => format!("status {code}\n{}", json::text(item.aggregated_output)),
        (None, Some(result)) => result.get().to_owned(),
        (None, None) if item.command.is_some() => "not run".to_owned(),
        (None, None) => item.id.clone(),
    }
}

fn changed_paths(item: &Item<'_>) -> Vec<PathBuf> {
    let changes = item.changes.and_then(|raw| serde_json::from_str::<Vec<Change>>(raw.get()).ok());
    let paths =
        changes.into_iter().flatten().map(|change| [Some(change.path), change.kind.move_path]);
    paths.flatten().flatten().collect()
}

fn without_volatile_fields(text: &str) -> String {
    let is_stable =
        |piece: &&str| !VOLATILE_FIELDS.iter().any(|key| piece.trim_start().starts_with(key));
    text.split_inclusive(['{', ',']).filter(is_stable).collect()
}

/// A raw result is a string, or a list of parts.
fn result_text(output: Option<&RawValue>) -> String {
    #[derive(Deserialize)]
    struct Part {
        text: String,
    }

    let parts = output.and_then(|raw| serde_json::from_str::<Vec<Part>>(raw.get()).ok());
    parts.map_or_else(|| json::text(output), |parts| parts.into_iter().map(|p| p.text).collect())
}
