//! What claude's `task_*` lines add to its calls: the work of agents whose messages are not shown.

use seats_core::{Event, ToolCall, ToolKind, Usage};

use super::calls::Calls;
use super::items::figures::{self, Context};
use super::wire::System;
use crate::bounded::push_bounded;
use crate::codec::Output;
use crate::json;

/// Past this many, the oldest task is forgotten.
const MOST_TASKS: usize = 256;

#[derive(Default)]
pub(super) struct Tasks(Vec<Task>);

struct Task {
    id: String,
    call: String,
    role: Role,
    /// How many calls its agents have made.
    calls: u64,
}

enum Role {
    /// The last response of one in the foreground is shown only as its call's result.
    Subagent { has_answered: bool },
    /// Only a count shows its agents' calls.
    Workflow,
    /// A long command of an agent whose calls are not shown. As a call of its own, it is probed.
    HiddenCommand,
}

impl Tasks {
    pub(super) fn started(&mut self, line: System<'_>, calls: &mut Calls, out: &mut Output) {
        let Some((call, id)) = line.tool_use_id.zip(line.task_id) else { return };
        let is_hidden = calls.request(&call).is_none() && line.is_backgrounded != Some(true);
        calls.task_started(&call, id.clone());
        let role = match line.task_type.as_deref() {
            Some("local_agent") => Role::Subagent { has_answered: false },
            Some("local_workflow") => Role::Workflow,
            Some("local_bash") if is_hidden && !self.0.is_empty() => {
                let mut command = ToolCall::new(&call, ToolKind::Command, "Bash");
                command.subagent = Some(id.clone());
                calls.start(command, None, out);
                Role::HiddenCommand
            }
            _ => return,
        };
        push_bounded(&mut self.0, MOST_TASKS, Task { id, call, role, calls: 0 });
    }

    /// A subagent's latest block was, or was not, text.
    pub(super) fn spoke(&mut self, call: &str, is_text: bool) {
        for task in self.0.iter_mut().filter(|task| task.call == call) {
            if let Role::Subagent { has_answered } = &mut task.role {
                *has_answered = is_text;
            }
        }
    }

    pub(super) fn progressed(&mut self, line: System<'_>, out: &mut Output) {
        let stated =
            line.usage.and_then(|usage| json::find(usage.get(), "tool_uses")?.parse().ok());
        let mut call = line.tool_use_id;
        if let Some(task) = self.0.iter_mut().find(|task| Some(&task.id) == line.task_id.as_ref()) {
            let has_called = stated.is_some_and(|stated| stated > task.calls);
            task.calls = task.calls.max(stated.unwrap_or(0));
            match task.role {
                Role::Workflow if has_called => count_response(out),
                // These lines also carry a subagent's summary, which is written on a timer.
                Role::Subagent { .. } if !has_called && line.summary.is_some() => return,
                _ => {}
            }
            call = Some(task.call.clone());
        }
        if let Some(id) = call {
            out.emit(Event::ToolOutput { id, text: String::new() });
        }
    }

    pub(super) fn ended(&mut self, line: &System<'_>, calls: &mut Calls, out: &mut Output) {
        for task in self.0.extract_if(.., |task| Some(&task.id) == line.task_id.as_ref()) {
            match task.role {
                Role::Subagent { has_answered: false }
                    if json::text(line.status) == "completed" =>
                {
                    count_response(out);
                }
                Role::HiddenCommand => calls.finish(&task.call, out),
                Role::Subagent { .. } | Role::Workflow => {}
            }
        }
    }
}

fn count_response(out: &mut Output) {
    figures::report(Usage::default().with_turns(1), Context::default(), out);
}
