//! claude's `system` lines.

use seats_core::{Event, FailureKind, ToolCall, ToolKind};

use super::{COMMAND_ID, Phase, StreamJson};
use crate::claude::RELEASES;
use crate::claude::meanings::{self, HookEvent, SystemType};
use crate::claude::wire::{Subtype, System};
use crate::codec::Output;
use crate::{Version, json};

const PLUGINS_ID: &str = "plugins";

/// The tool through which the model answers to a schema. claude offers none for a schema that it
/// cannot compile, and says nothing.
const ANSWER_TOOL: &str = "\"StructuredOutput\"";

impl StreamJson {
    pub(super) fn system(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let Subtype { subtype } = json::read("system", line, out)?;
        // Only a line that matters is read, since others may use a field's name for something else.
        let read = |out: &mut Output| json::read::<System<'_>>("system", line, out);
        let is_early = self.phase == Phase::BeforeInit;
        match meanings::system_type(subtype) {
            Some(SystemType::TurnStarted) => self.turn_started(read(out)?, out),
            Some(SystemType::Status) => self.status(&json::text(read(out)?.status), out),
            Some(SystemType::Compacted) => {
                self.calls.set_compacting(false, out);
                self.meter.compacted();
            }
            Some(SystemType::Retry) => self.failure_hints.retry(&read(out)?, line, out),
            // Outside a turn it is a subagent's, and must not reopen the turn.
            Some(SystemType::Reasoning) if self.phase == Phase::InTurn && !self.shows_reasoning => {
                out.emit(Event::Progress)
            }
            Some(SystemType::HookStarted) => self.hook_started(read(out)?, line, out),
            Some(SystemType::HookOutput) => {
                let hook = read(out)?;
                let id = hook.hook_id?;
                self.calls.items.hook_printed(&id, json::text(hook.output), out);
                self.own_work.output(&id, out);
            }
            Some(SystemType::HookEnded) => {
                let hook = read(out)?;
                self.calls.items.hook_ended(&hook, out);
                let (name, stdout) = (hook.hook_name.unwrap_or_default(), json::text(hook.stdout));
                self.failure_hints.halt.hook_printed(&name, &stdout);
                self.own_work.finish(&hook.hook_id?, out);
            }
            Some(SystemType::PluginInstall) => match json::text(read(out)?.status).as_str() {
                "started" if is_early => self.own_work.start(PLUGINS_ID, "plugin install", out),
                "completed" => self.own_work.finish(PLUGINS_ID, out),
                _ => self.own_work.output(PLUGINS_ID, out),
            },
            Some(SystemType::TaskStarted | SystemType::TaskProgress) if is_early => {
                self.command_worked(read(out)?, out);
            }
            Some(SystemType::TaskStarted) => {
                self.own_work.tool_is_running(out);
                self.tasks.started(read(out)?, &mut self.calls, out);
            }
            Some(SystemType::TaskProgress) => self.tasks.progressed(read(out)?, out),
            Some(SystemType::TaskEnded) => self.task_ended(read(out)?, out),
            Some(SystemType::TaskList) => {
                let tasks = read(out)?.tasks.into_iter().flatten();
                let live = tasks.filter(|task| task.ambient != Some(true)).map(|task| task.task_id);
                self.calls.has_task_lists = true;
                if self.calls.background_changed(live.collect(), out) {
                    self.background_task_ended(out);
                }
            }
            Some(SystemType::Denied) => self.requests.denied(read(out)?, &self.calls, out),
            Some(SystemType::Banner) => {
                let banner = read(out)?;
                if banner.prevent_continuation == Some(true) {
                    self.failure_hints.halt.announced(&json::text(banner.content));
                }
                out.notice(line);
            }
            Some(SystemType::ModelChanged) => {
                // A subagent's fallback is local, and leaves the conversation's model as it is.
                let is_local = json::find_string(line, "scope").as_deref() == Some("local");
                if let Some(model) = json::find_string(line, "fallback_model").filter(|_| !is_local)
                {
                    self.calls.items.set_model(&model, out);
                }
                out.notice(line);
            }
            Some(SystemType::Notice) => out.notice(line),
            Some(SystemType::Reasoning | SystemType::Redundant) => {}
            None => out.unknown(&format!("system/{subtype}"), line),
        }
        Some(())
    }

    fn turn_started(&mut self, init: System<'_>, out: &mut Output) {
        if let Some(words) = init.claude_code_version.filter(|_| self.phase == Phase::BeforeInit) {
            RELEASES.warning(&words).into_iter().for_each(|warning| out.emit(warning));
            Version::named_in(&words).inspect(|version| self.meter.set_version(*version));
        }
        (self.phase, self.command) = (Phase::InTurn, None);
        self.own_work.finish_all(out);
        self.inbox.turn_started();
        if let Some(id) = init.session_id {
            self.calls.items.conversation(&id, init.model, out);
            out.emit(Event::Conversation { id });
        }
        out.emit(Event::TurnStarted);
        self.calls.turn_started(out);
        let lacks_answer_tool = init.tools.is_some_and(|all| !all.get().contains(ANSWER_TOOL));
        if self.has_schema && lacks_answer_tool {
            let detail =
                "claude cannot use this schema; keep to the keywords of JSON Schema draft 7";
            out.fail(FailureKind::Unsupported, detail);
        } else if self.cancelling.is_some() {
            self.cancel(out);
        }
    }

    fn status(&mut self, status: &str, out: &mut Output) {
        if status == "requesting" && self.phase != Phase::BeforeInit {
            self.owes_notification = false;
            self.own_work.finish_all(out);
        }
        self.calls.set_compacting(status == "compacting", out);
    }

    fn hook_started(&mut self, hook: System<'_>, line: &str, out: &mut Output) {
        let event = hook.hook_event.unwrap_or_default();
        let meaning = meanings::hook_event(&event);
        if meaning.is_none() && !event.is_empty() {
            out.unknown(&format!("hook/{event}"), line);
        }
        let Some(id) = hook.hook_id else { return out.notice(line) };
        let name = hook.hook_name.unwrap_or(event);
        self.calls.items.started(&ToolCall::new(&id, ToolKind::Hook, &name), None, out);
        if meaning == Some(HookEvent::Detached) {
            out.notice(line);
        } else {
            self.own_work.start(&id, &name, out);
        }
    }

    /// Before `init`, a task is a command that runs as a subagent, or one of that subagent's calls.
    fn command_worked(&mut self, task: System<'_>, out: &mut Output) {
        let name = self.command.take().or(task.description).unwrap_or_default();
        self.own_work.start(COMMAND_ID, &name, out);
        self.own_work.output(COMMAND_ID, out);
    }

    fn task_ended(&mut self, task: System<'_>, out: &mut Output) {
        if self.phase == Phase::BeforeInit {
            self.own_work.output(COMMAND_ID, out);
            // The result will be a success, with the provider's error as its text.
            if task.tool_use_id.is_none() && json::text(task.status) == "failed" {
                self.failure_hints.command_failure = Some(FailureKind::ProviderUnavailable);
            }
        }
        self.note_task_end(&task, out);
        self.tasks.ended(&task, &mut self.calls, out);
        if task.task_id.is_some_and(|id| self.calls.task_ended(&id, out)) {
            self.background_task_ended(out);
        }
    }

    fn background_task_ended(&mut self, out: &mut Output) {
        self.owes_notification = true;
        // Stdin stays open: the turn that reports the task usually follows at once.
        if self.phase == Phase::BetweenTurns && !self.has_work_left() && self.cancelling.is_none() {
            out.emit(Event::Finished { reply: String::new() });
        }
    }
}
