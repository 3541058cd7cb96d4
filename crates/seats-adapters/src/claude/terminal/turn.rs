//! One turn, pieced together from claude's hooks, its status and its transcript.

use std::time::{Duration, Instant};

use seats_core::{Approval, Event, FailureKind, Request};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::hooks::Hook;
use super::session::Status;
use crate::claude::calls::{self, Calls};
use crate::claude::codec::blocks;
use crate::claude::failure::kind_of;
use crate::claude::wire::MessageLine;
use crate::codec::Output;
use crate::json;

/// How long claude must be idle for a turn to be over: a queued message starts the next at once.
const SETTLE: Duration = Duration::from_millis(300);

/// How long it must be idle for a turn that has no ending to have been aborted.
const ABANDONED: Duration = Duration::from_secs(2);

const MOST_OPEN: usize = 256;

#[derive(Default)]
pub(super) struct TurnTracker {
    /// Without hooks, the transcript has to tell it all.
    pub(super) has_hooks: bool,
    pub(super) submissions: u64,
    pub(super) questions: Vec<Question>,
    /// Requests that were withdrawn, whose hooks may still be waiting.
    pub(super) withdrawn: Vec<String>,
    pub(super) is_running: bool,
    calls: Calls,
    /// The calls that have not returned, and what each would ask permission for.
    open: Vec<(String, Request)>,
    background: Vec<String>,
    /// The reply with which claude means to stop.
    reply: Option<String>,
    idle_since: Option<Instant>,
}

pub(super) struct Question {
    pub(super) id: String,
    call: Option<String>,
    pub(super) shown_since: Option<Instant>,
}

/// The parts of a tool's result that say it runs on.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BackgroundLaunch {
    background_task_id: Option<String>,
    agent_id: Option<String>,
    is_async: bool,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    operation: Option<&'a str>,
    #[serde(rename = "toolUseResult")]
    result: Option<&'a RawValue>,
}

impl TurnTracker {
    pub(super) fn hook(&mut self, hook: Hook, out: &mut Output) {
        let (call, name) =
            (hook.tool_use_id.unwrap_or_default(), hook.tool_name.unwrap_or_default());
        let input = json::text(hook.tool_input.as_deref());
        let message = hook.last_assistant_message.unwrap_or_default();
        match hook.hook_event_name.as_str() {
            "UserPromptSubmit" => self.prompted(&hook.prompt.unwrap_or_default(), out),
            "PreToolUse" => self.call(call, name, input, out),
            "PermissionRequest" => self.ask(hook.id, calls::request(name, &input), out),
            "PostToolUse" => {
                let result = hook.tool_response.as_deref();
                self.returned(call, json::text(result), result, out);
            }
            "PostToolUseFailure" => self.returned(call, hook.error.unwrap_or_default(), None, out),
            "PreCompact" => self.calls.set_compacting(true, out),
            "PostCompact" => self.calls.set_compacting(false, out),
            _ if hook.agent_id.is_some() => {}
            "Stop" => {
                let tasks = hook.background_tasks.into_iter().flatten();
                self.background = tasks.map(|task| task.id).collect();
                self.calls.background_changed(self.background.clone(), out);
                self.stopped(message, out);
            }
            "StopFailure" => failed(hook.error.as_deref(), &message, out),
            _ => {}
        }
    }

    /// A line of the transcript. It alone shows messages, and the end of a call that was denied.
    pub(super) fn entry(&mut self, line: &str, out: &mut Output) {
        let Ok(entry) = serde_json::from_str::<Entry<'_>>(line) else { return };
        if !self.has_hooks && entry.operation == Some("enqueue") {
            self.prompted(&json::find_string(line, "content").unwrap_or_default(), out);
        }
        let Ok(said) = serde_json::from_str::<MessageLine<'_>>(line) else { return };
        let blocks = blocks(&said);
        if !self.has_hooks && entry.kind == "user" && blocks.is_empty() {
            self.prompted(&json::text(said.message.content), out);
        }
        let is_from_model = said.message.model.as_deref() != Some("<synthetic>");
        for block in blocks {
            let (id, text) = (block.id.unwrap_or_default(), block.text.unwrap_or_default());
            match (entry.kind, block.kind) {
                ("user", "tool_result") => {
                    self.returned(id, json::text(block.content), entry.result, out);
                }
                _ if self.submissions == 0 => {}
                ("assistant", "text") if is_from_model => {
                    if self.is_running {
                        out.emit(Event::Message { text: text.clone() });
                    }
                    if !self.has_hooks {
                        self.reply = Some(text);
                    }
                }
                _ if self.has_hooks => {}
                ("assistant", "text") if said.error.is_some() => {
                    failed(said.error.as_deref(), &text, out);
                }
                ("assistant", "tool_use") => {
                    self.call(id, block.name.unwrap_or_default(), json::text(block.content), out);
                }
                _ => {}
            }
        }
    }

    /// Draws conclusions from the status, which is `None` where claude keeps none.
    pub(super) fn status(&mut self, status: Option<Status>, out: &mut Output) {
        if status == Some(Status::Waiting) {
            // With several calls open, there is no telling which of them the dialog is about.
            if let ([(call, request)], []) = (&self.open[..], &self.questions[..])
                && !self.has_hooks
            {
                self.ask(call.clone(), request.clone(), out);
            }
            for question in &mut self.questions {
                question.shown_since.get_or_insert_with(Instant::now);
            }
        } else if status.is_some() {
            self.withdraw(|question| question.shown_since.is_some(), out);
        }
        if matches!(status, Some(Status::Busy | Status::Waiting)) {
            self.idle_since = None;
            return;
        }
        let idle_for = self.idle_since.get_or_insert_with(Instant::now).elapsed();
        let settle = if self.has_hooks { SETTLE } else { ABANDONED };
        if let Some(reply) = self.reply.take_if(|_| idle_for >= settle) {
            self.abort(out);
            out.emit(Event::Finished { reply });
        } else if self.is_running && status.is_some() && idle_for >= ABANDONED {
            // No hook marks a person's Escape. They may yet type, so the turn is left to its window.
            self.abort(out);
        }
    }

    /// Closes what an aborted turn leaves open.
    pub(super) fn abort(&mut self, out: &mut Output) {
        self.withdraw(|_| true, out);
        self.calls.finish_foreground(out);
        self.open.clear();
        (self.is_running, self.reply) = (false, None);
    }

    fn prompted(&mut self, prompt: &str, out: &mut Output) {
        if !prompt.starts_with("<task-notification>") {
            self.submissions += 1;
        }
        (self.reply, self.idle_since) = (None, None);
        // A message that is only queued is no progress.
        if !std::mem::replace(&mut self.is_running, true) {
            out.emit(Event::TurnStarted);
            self.calls.await_subagents(false, out);
        }
    }

    fn stopped(&mut self, reply: String, out: &mut Output) {
        (self.is_running, self.idle_since) = (false, None);
        if self.background.is_empty() {
            self.reply = Some(reply);
        } else {
            out.emit(Event::Interim { reply });
            self.calls.await_subagents(true, out);
        }
    }

    fn call(&mut self, id: String, name: String, input: String, out: &mut Output) {
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.reply = None;
        self.open.push((id.clone(), calls::request(name.clone(), &input)));
        self.calls.start(id, name, input, None, out);
    }

    fn returned(
        &mut self,
        id: String,
        output: String,
        result: Option<&RawValue>,
        out: &mut Output,
    ) {
        let Some(index) = self.open.iter().position(|(open, _)| *open == id) else { return };
        self.open.remove(index);
        self.withdraw(|question| question.call.as_ref() == Some(&id), out);
        let launched = result.and_then(|result| serde_json::from_str(result.get()).ok());
        let BackgroundLaunch { background_task_id, agent_id, is_async } =
            launched.unwrap_or_default();
        if let Some(task) = background_task_id.or(agent_id.filter(|_| is_async))
            && self.has_hooks
        {
            self.calls.task_started(&id, task.clone());
            self.background.push(task);
            self.calls.background_changed(self.background.clone(), out);
        }
        self.calls.returned(id, output, out);
    }

    fn ask(&mut self, id: String, request: Request, out: &mut Output) {
        let is_taken = |call| self.questions.iter().any(|asked| asked.call.as_ref() == Some(call));
        let call = self.open.iter().find(|(call, open)| *open == request && !is_taken(call));
        let call = call.map(|(call, _)| call.clone());
        self.questions.push(Question { id: id.clone(), call, shown_since: None });
        out.emit(Event::ApprovalRequested(Approval::new(id, request)));
    }

    fn withdraw(&mut self, is_moot: impl Fn(&Question) -> bool, out: &mut Output) {
        for Question { id, .. } in self.questions.extract_if(.., |question| is_moot(question)) {
            self.withdrawn.push(id.clone());
            out.emit(Event::ApprovalWithdrawn { id });
        }
    }
}

fn failed(error: Option<&str>, message: &str, out: &mut Output) {
    let status = message.strip_prefix("API Error: ").and_then(|rest| rest.get(..3)?.parse().ok());
    let detail = if message.is_empty() { error.unwrap_or("the turn failed") } else { message };
    let kind = if message.starts_with("Prompt is too long") {
        FailureKind::MaxTokens
    } else {
        kind_of(error, status).unwrap_or(FailureKind::Exited)
    };
    out.fail(kind, detail);
}
