//! codex's tool calls, pieced together from two views of them.
//!
//! *Items* follow a command until its process ends, but leave out some calls altogether. *Raw*
//! events show every call and result as the model sees it, including the moment when codex stops
//! waiting for a long command and the calls with which it polls that command. A resumed thread has
//! no raw events.

use std::path::PathBuf;

use seats_core::{Event, ToolCall, ToolKind, Warning};
use serde_json::Value;

use super::items;
use super::meanings::ItemKind;
use super::raw::{self, RawResult};
use super::sandbox::Sandbox;
use super::wire::{Item, RawItem, result_text};
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::json;

/// Past this many, the oldest call is forgotten.
pub(super) const MOST_CALLS: usize = 256;

/// codex's answer to the model's question outside plan mode, where no client is asked.
const NOBODY_ASKED: &str = "request_user_input is unavailable";

/// The calls of one thread.
#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Call>,
    /// The id of each poll under way, and of the call that it polls.
    polls: Vec<(String, String)>,
    has_raw_events: bool,
    response_made_a_call: bool,
    subagent: Option<String>,
    /// Counts the responses. It is `None` until codex shows where one ends, which it may never do.
    batch: Option<u64>,
    pub(super) sandbox: Sandbox,
}

#[derive(Default)]
struct Call {
    id: String,
    /// The script that started it, in code mode.
    parent: Option<String>,
    /// The session or cell by which the model polls it.
    handle: Option<String>,
    batch: Option<u64>,
    subject: Subject,
    has_failed: bool,
    is_command: bool,
    /// The provider runs it, within a response.
    is_hosted: bool,
    names_the_sandbox: bool,
    is_awaited: bool,
    /// Its raw result is yet to come, and will say how it ended.
    expects_raw_result: bool,
    is_script: bool,
    has_process_ended: bool,
    outlived_a_response: bool,
    /// A poll of it has returned during the current response.
    was_polled: bool,
    /// An earlier task of a warm process left it running, and the supervisor does not know of it.
    is_left_over: bool,
}

/// Which calls are stopped with a turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Awaited,
    /// Those in the background too, unless an earlier task left them.
    OfThisTask,
}

/// What a call's item says that it will do, which a request to approve it may leave out.
#[derive(Clone, Default)]
pub(super) struct Subject {
    /// A patch's changes, as JSON.
    pub(super) changes: String,
    pub(super) command: Option<String>,
    pub(super) cwd: Option<PathBuf>,
    /// An MCP tool's name, and its arguments as JSON.
    mcp_call: Option<(String, String)>,
}

impl Calls {
    pub(super) fn of_subagent(thread_id: &str) -> Self {
        Self { subagent: Some(thread_id.to_owned()), batch: Some(0), ..Self::default() }
    }

    pub(super) fn raw(&mut self, item: RawItem<'_>, out: &mut Output) {
        self.has_raw_events = true;
        self.batch.get_or_insert(0);
        match (item.kind, item.call_id) {
            ("function_call" | "custom_tool_call", Some(id)) => {
                let (name, input) = (item.name.unwrap_or_default(), json::text(item.arguments));
                let namespace = item.namespace.unwrap_or_default();
                self.raw_call(raw::tool_call(id, &namespace, name, input), out);
            }
            ("function_call_output" | "custom_tool_call_output", Some(id)) => {
                self.next_batch();
                self.raw_result(id, &result_text(item.output), out);
            }
            _ => {}
        }
    }

    pub(super) fn item_started(&mut self, item: &Item<'_>, out: &mut Output) {
        let Some(call) = items::tool_call(item) else { return };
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
            let state = Call {
                parent: script.map(|script| script.id.clone()),
                batch: script.and_then(|script| script.batch),
                is_hosted: script.is_none() && item.meaning() == Some(ItemKind::Search),
                ..Call::default()
            };
            self.begin(call, state, out);
            self.set_awaited(false, |call| is_in_background && call.id == item.id, out);
        }
        if let Some(call) = self.find(&item.id) {
            call.handle = item.process_id.clone().or(call.handle.take());
            call.subject = Subject {
                changes: json::text(item.changes),
                command: item.command.map(|command| json::text(Some(command))),
                cwd: item.cwd.as_ref().map(PathBuf::from),
                mcp_call: item.mcp_name().map(|name| (name, json::text(item.arguments))),
            };
        }
    }

    pub(super) fn item_completed(&mut self, item: &Item<'_>, out: &mut Output) {
        let Some(call) = self.find(&item.id) else { return };
        (call.has_process_ended, call.has_failed) = (true, items::has_failed(item));
        // Always taking the raw result keeps repeated calls comparable.
        if call.expects_raw_result {
            return out.emit(Event::ToolOutput { id: item.id.clone(), text: String::new() });
        }
        self.note_exit(&item.id, item.exit_code, &json::text(item.aggregated_output));
        self.finish(&item.id, items::result(item), out);
    }

    /// The model's next calls come after it has seen some results.
    pub(super) fn next_batch(&mut self) {
        self.batch = Some(self.batch.map_or(0, |batch| batch + 1));
    }

    /// The provider's own calls end with the response that they were part of.
    pub(super) fn stream_broke(&mut self, out: &mut Output) {
        for call in self.open.extract_if(.., |call| call.is_hosted) {
            out.emit(Event::ToolFinished { output: call.id.clone(), id: call.id });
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
        self.stream_broke(out);
        out.hints.is_wait_assumed = self.response_made_a_call
            && !self.has_raw_events
            && self.open.iter().any(|call| call.is_awaited);
        if !std::mem::take(&mut self.response_made_a_call) && !self.has_raw_events {
            if self.open.iter().any(|call| call.was_polled) {
                self.set_awaited(false, |call| !call.was_polled, out);
                self.set_awaited(true, |call| call.was_polled, out);
            } else if !self.open.iter().any(|call| call.is_awaited) {
                // A wait for a script does not say which.
                self.set_awaited(true, |call| !call.is_left_over, out);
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

    /// A warm process is given another task, with a watchdog of its own.
    pub(super) fn next_task(&mut self) {
        for call in &mut self.open {
            (call.is_left_over, call.is_awaited, call.was_polled) = (true, false, false);
        }
        self.polls.clear();
        (self.response_made_a_call, self.sandbox) = (false, Sandbox::default());
    }

    /// The id of each call, and of its process if it has one.
    pub(super) fn running(&self, scope: Scope) -> Vec<(String, Option<String>)> {
        let calls = self.open.iter().filter(|call| call.is_in(scope) && !call.is_script);
        calls.map(|call| (call.id.clone(), call.handle.clone())).collect()
    }

    /// Closes the calls of an interrupted turn.
    pub(super) fn abort(&mut self, scope: Scope, out: &mut Output) {
        self.polls.clear();
        for call in self.open.extract_if(.., |call| call.is_in(scope)) {
            out.emit(Event::ToolFinished { output: call.id.clone(), id: call.id });
        }
    }

    pub(super) fn subject_of(&self, id: &str) -> Subject {
        let call = self.open.iter().find(|call| call.id == id);
        call.map(|call| call.subject.clone()).unwrap_or_default()
    }

    /// The latest call of this tool with these arguments. A request to approve one has no id of it.
    pub(super) fn mcp_call(&self, name: &str, input: Option<&Value>) -> Option<String> {
        let is_it = |(tool, arguments): &(String, String)| {
            let is_same = |input| serde_json::from_str::<Value>(arguments).ok().as_ref() == input;
            tool == name && (input.is_none() || is_same(input))
        };
        let call = self.open.iter().rfind(|call| call.subject.mcp_call.as_ref().is_some_and(is_it));
        call.map(|call| call.id.clone())
    }

    pub(super) fn finish(&mut self, id: &str, output: String, out: &mut Output) {
        let Some(call) = self.open.extract_if(.., |call| call.id == id).next() else { return };
        // A command that a script leaves running is no longer waited for.
        self.set_awaited(false, |call| call.parent.as_deref() == Some(id), out);
        if call.has_failed {
            out.emit(Event::ToolFailed { id: call.id.clone() });
            // The script's result will hold this one, with its timings.
            if let Some(script) = call.parent.as_deref().and_then(|id| self.find(id)) {
                script.has_failed = true;
            }
        }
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
        (self.response_made_a_call, out.hints.is_wait_assumed) = (true, false);
        if !self.has_raw_events {
            self.set_awaited(false, |call| call.outlived_a_response, out);
        }
    }

    fn raw_call(&mut self, call: ToolCall, out: &mut Output) {
        if let Some(polled) = self.polled_by(&call.name, &call.input) {
            // The hint is of the newest command.
            if self.open.iter().rfind(|call| call.is_command).is_some_and(|it| it.id != polled) {
                out.hints.early_output = None;
            }
            self.set_awaited(true, |call| call.belongs_to(&polled), out);
            self.polls.truncate(MOST_CALLS);
            self.polls.push((call.id, polled));
        } else if let Some(open) = self.find(&call.id) {
            open.expects_raw_result = true;
        } else if call.name != "wait_agent" {
            let is_script = call.name == "exec";
            self.begin(call, Call { expects_raw_result: true, is_script, ..Call::default() }, out);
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
        if text.starts_with(NOBODY_ASKED) {
            out.warn(Warning::QuestionUnanswered, "the model asked a question outside plan mode");
        }
        let result = RawResult::new(text);
        let handle = result.handle();
        let poll = self.polls.extract_if(.., |(poll, _)| *poll == id).next();
        let is_poll = poll.is_some();
        let id = poll.map_or(id, |(_, polled)| polled);
        let Some(call) = self.find(&id) else { return };
        call.expects_raw_result = false;
        if !is_poll {
            out.hints.early_output = result.output_so_far(call.is_script);
        }

        // A polled command's end is known from its item, whatever the poll's result looks like.
        if !call.has_process_ended && (handle.is_some() || is_poll && !call.is_script) {
            call.handle = call.handle.take().or(handle.map(str::to_owned));
            if call.is_command {
                self.sandbox.command_ran();
            }
            return self.set_awaited(false, |call| call.belongs_to(&id), out);
        }
        let is_script = call.is_script;
        if is_script {
            call.has_failed |= result.is_of_a_failed_script();
            if !call.names_the_sandbox {
                self.sandbox.script_printed(result.body);
            }
        } else if call.is_command && !call.has_process_ended {
            call.has_failed = result.exit_code() != Some(0);
        }
        self.note_exit(&id, result.exit_code(), result.body);
        self.finish(&id, result.comparable(is_script), out);
    }

    fn note_exit(&mut self, id: &str, code: Option<i64>, output: &str) {
        let Some(call) = self.find(id).filter(|call| call.is_command) else { return };
        match code {
            Some(1..) if !call.names_the_sandbox => self.sandbox.command_failed(output),
            Some(_) => self.sandbox.command_ran(),
            None => {}
        }
    }

    fn begin(&mut self, mut call: ToolCall, state: Call, out: &mut Output) {
        out.hints.early_output = None;
        let batch = state.batch.or(self.batch);
        (call.subagent, call.batch) = (self.subagent.clone(), batch.map(|batch| batch.to_string()));
        push_bounded(
            &mut self.open,
            MOST_CALLS,
            Call {
                id: call.id.clone(),
                batch,
                is_awaited: true,
                is_command: call.kind == ToolKind::Command,
                names_the_sandbox: Sandbox::is_named_in(&call.input),
                ..state
            },
        );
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
            } else if std::mem::take(&mut call.is_left_over) {
                // Not a command, since its processes are older than this call.
                let mut poll = ToolCall::new(&id, ToolKind::Other, "write_stdin");
                (poll.comparable_input, poll.subagent) = (Some(id), self.subagent.clone());
                out.emit(Event::ToolStarted(poll));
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
        result: Option<&serde_json::value::RawValue>,
        out: &mut Output,
    ) -> bool {
        let Some(script) = self.find(id).filter(|call| call.is_script) else { return false };
        let text = result_text(result);
        let session = json::find(&text, "session_id").filter(|id| id.parse::<u64>().is_ok());
        let Some(session) = session.filter(|_| text.starts_with("Script completed")) else {
            return false;
        };
        *script = Call { id: id.to_owned(), handle: Some(session.to_owned()), ..Call::default() };
        self.sandbox.command_ran();
        out.emit(Event::ToolYielded { id: id.to_owned() });
        true
    }

    /// Starts the call of a command that is already over, if a script that is awaited ran it.
    pub(super) fn catch_up_with(&mut self, item: &Item<'_>, out: &mut Output) {
        if item.meaning() == Some(ItemKind::Command)
            && self.find(&item.id).is_none()
            && self.open.iter().any(|call| call.is_script && call.is_awaited)
        {
            self.item_started(item, out);
        }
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
    fn is_in(&self, scope: Scope) -> bool {
        self.is_awaited || scope == Scope::OfThisTask && !self.is_left_over
    }

    fn belongs_to(&self, id: &str) -> bool {
        self.id == id || self.parent.as_deref() == Some(id)
    }
}
