//! claude's replies to what seats has asked of it, each known by how its id begins.

use seats_core::FailureKind;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{COMMAND_ID, StreamJson};
use crate::claude::control;
use crate::claude::items::TaskEnd;
use crate::claude::wire::{ControlResponse, Response, ServersSet, System};
use crate::codec::Output;
use crate::json;

const OPTION_ID: &str = "option";
pub(super) const CANCEL_ID: &str = "cancel";
const OUTPUT_ID: &str = "output";

/// Past this many at once, a command ends without its output.
const MOST_AWAITED: usize = 256;

/// If claude refuses it, the turn fails.
pub(super) fn set_option(request: Value, out: &mut Output) {
    control::request_as(OPTION_ID, request, out);
}

fn option_set(error: Option<String>, response: Option<&RawValue>, out: &mut Output) {
    if let Some(error) = error {
        out.fail(FailureKind::Setup, format!("claude refused the task's options: {error}"));
    }
    let servers = response.and_then(|raw| serde_json::from_str::<ServersSet>(raw.get()).ok());
    for (name, error) in servers.into_iter().flat_map(|servers| servers.errors) {
        out.fail(FailureKind::Setup, format!("the MCP server `{name}` did not start: {error}"));
    }
}

impl StreamJson {
    pub(super) fn replied(&mut self, line: &str, out: &mut Output) {
        let read = serde_json::from_str::<ControlResponse<'_>>(line);
        let Response { request_id, error, response } =
            read.map(|it| it.response).unwrap_or_default();
        match request_id.split_once(':').unwrap_or((&request_id, "")) {
            (COMMAND_ID, _) => {
                if let Some(name) = self.command.take() {
                    self.own_work.start(COMMAND_ID, &name, out);
                }
            }
            (OPTION_ID, _) => option_set(error, response, out),
            (CANCEL_ID, _) => {
                if let Some(cancelling) = &mut self.cancelling {
                    cancelling.unanswered = cancelling.unanswered.saturating_sub(1);
                }
            }
            (OUTPUT_ID, call) => {
                let output = response.and_then(|it| json::find_string(it.get(), "output"));
                self.command_ended(call, output, out);
            }
            _ => {
                if let Some(message) = self.after_interrupt.pop_front() {
                    self.inbox.follow_up(&message, out);
                }
            }
        }
    }

    /// Ends a task's call in the transcript. For a command, claude is first asked what it printed.
    pub(super) fn note_task_end(&mut self, task: &System<'_>, out: &mut Output) {
        let Some(call) = &task.tool_use_id else { return };
        let (status, summary) = (json::text(task.status), json::text(task.summary));
        let end = TaskEnd { status, summary, output: None };
        let may_ask = !out.is_input_closed() && self.ended_commands.len() < MOST_AWAITED;
        if may_ask && self.calls.items.is_background_command(call) {
            let request = json!({"subtype": "get_task_output", "task_id": task.task_id});
            control::request(&format!("{OUTPUT_ID}:{call}"), request, out);
            self.ended_commands.push((call.clone(), end));
        } else {
            self.calls.items.task_ended(call, end, out);
        }
    }

    fn command_ended(&mut self, call: &str, output: Option<String>, out: &mut Output) {
        if let Some((_, end)) = self.ended_commands.extract_if(.., |(id, _)| id == call).last() {
            self.calls.items.task_ended(call, TaskEnd { output, ..end }, out);
        }
        if self.cancelling.is_none() {
            self.release(out);
        }
    }
}
