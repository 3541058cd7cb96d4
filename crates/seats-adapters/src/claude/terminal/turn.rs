//! One turn, pieced together from claude's hooks, its status and its transcript.

use std::time::{Duration, Instant};

use seats_core::{Approval, Event, FailureKind, Request, ToolCall};

use super::hooks::Hook;
use super::notification;
use super::session::Status;
use crate::bounded::push_bounded;
use crate::claude::answers::{self, PLAN_TOOL, QUESTION_TOOL};
use crate::claude::calls::Calls;
use crate::claude::goal::Goal;
use crate::claude::halt::Halt;
use crate::claude::tools::Returned;
use crate::claude::{failure, tools};
use crate::codec::Output;
use crate::json;

/// How long claude must be idle for a turn to be over: a queued message starts the next at once.
const SETTLE: Duration = Duration::from_millis(300);

/// How long it must be idle if the transcript does not say that the turn has ended.
const ABANDONED: Duration = Duration::from_secs(2);

const MOST_OPEN: usize = 256;

/// claude marks these `requires_user_interaction` when it is headless, but does not tell a hook.
///
/// A hook's approval of them counts only with their input. Any other is better without: claude
/// takes an input for a changed one, and applies the user's `ask` rules to it again.
const NEED_A_PERSON: [&str; 2] = [PLAN_TOOL, QUESTION_TOOL];

#[derive(Default)]
pub(super) struct TurnTracker {
    /// Without hooks, the transcript has to tell it all.
    pub(super) has_hooks: bool,
    pub(super) submissions: u64,
    pub(super) questions: Vec<Question>,
    /// Requests that were withdrawn, whose hooks may still be waiting.
    pub(super) withdrawn: Vec<String>,
    pub(super) is_running: bool,
    /// The reply with which claude means to stop. A hook of the user's may yet overrule it.
    pub(super) reply: Option<String>,
    pub(super) halt: Halt,
    pub(super) goal: Goal,
    /// The transcript is written late, and has now caught up with the turn's end.
    pub(super) is_end_written: bool,
    pub(super) calls: Calls,
    /// The calls that have not returned.
    open: Vec<OpenCall>,
    /// The batch that each agent is in, named by its first call.
    batches: Vec<(Option<String>, String)>,
    idle_since: Option<Instant>,
}

struct OpenCall {
    id: String,
    subagent: Option<String>,
}

pub(super) struct Question {
    pub(super) id: String,
    pub(super) call: Option<String>,
    /// What an approval hands back, if anything.
    pub(super) input: String,
    pub(super) is_plan: bool,
    pub(super) shown_since: Option<Instant>,
}

impl TurnTracker {
    pub(super) fn hook(&mut self, hook: Hook, out: &mut Output) {
        let (id, name) = (hook.tool_use_id.unwrap_or_default(), hook.tool_name.unwrap_or_default());
        let input = json::text(hook.tool_input.as_deref());
        let message = hook.last_assistant_message.unwrap_or_default();
        match hook.hook_event_name.as_str() {
            "UserPromptSubmit" => self.prompted(&hook.prompt.unwrap_or_default(), out),
            "PreToolUse" => {
                let mut call = tools::call(id, name, input);
                call.batch = Some(self.batch_of(&hook.agent_id, &call.id));
                call.subagent = hook.agent_id;
                self.call(call, out);
            }
            "PermissionRequest" => {
                let approval = answers::approval(hook.id, &name, &input, &self.calls.items);
                let handed_back = NEED_A_PERSON.contains(&&*name).then_some(input);
                self.ask(approval, handed_back.unwrap_or_default(), out);
            }
            "PostToolUse" => {
                let details = hook.tool_response.as_deref();
                let result = Returned { details, ..Returned::of(details) };
                self.returned(id, result, out);
            }
            "PostToolUseFailure" => {
                let output = hook.error.unwrap_or_default();
                self.returned(id, Returned { output, is_error: true, ..Returned::default() }, out);
            }
            "PostToolBatch" | "SubagentStop" => self.batch_ended(&hook.agent_id, out),
            "PreCompact" => self.calls.set_compacting(true, out),
            "PostCompact" => self.calls.set_compacting(false, out),
            _ if hook.agent_id.is_some() => {}
            "Stop" => {
                let tasks = hook.background_tasks.into_iter().flatten();
                self.calls.background_changed(tasks.map(|task| task.id).collect(), out);
                self.stopped(message, out);
            }
            "StopFailure" => failed(hook.error.as_deref(), &message, out),
            _ => {}
        }
    }

    /// Draws conclusions from the status, which is `None` where claude keeps none.
    pub(super) fn status(&mut self, status: Option<Status>, out: &mut Output) {
        if status == Some(Status::Waiting) {
            // With several calls open, there is no telling which of them the dialog is about.
            if let ([call], []) = (&self.open[..], &self.questions[..])
                && let Some(request) = self.calls.request(&call.id).filter(|_| !self.has_hooks)
            {
                self.ask(Approval::new(&call.id, request.clone()), String::new(), out);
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
        let settle = if self.has_hooks && self.is_end_written { SETTLE } else { ABANDONED };
        let failure = self.halt.failure().or_else(|| self.goal.failure());
        if let Some(failure) = failure.filter(|_| idle_for >= settle) {
            self.abort(out);
            self.goal = Goal::default();
            out.emit(Event::Failed(failure));
        } else if let Some(reply) = self.reply.take_if(|_| idle_for >= settle) {
            self.abort(out);
            out.emit(Event::Finished { reply });
        } else if self.is_running && status.is_some() && idle_for >= ABANDONED {
            // No hook marks a person's Escape. They may yet type, so the turn is left to its window.
            self.abort(out);
        }
    }

    /// Whether claude has just become idle, and time alone may yet end the turn.
    pub(super) fn is_settling(&self) -> bool {
        self.idle_since.is_some_and(|since| since.elapsed() < ABANDONED)
    }

    /// Closes what an aborted turn leaves open.
    pub(super) fn abort(&mut self, out: &mut Output) {
        self.withdraw(|_| true, out);
        self.calls.finish_foreground(out);
        self.open.clear();
        self.batches.clear();
        (self.is_running, self.reply, self.halt) = (false, None, Halt::default());
    }

    pub(super) fn prompted(&mut self, prompt: &str, out: &mut Output) {
        if prompt.starts_with(notification::OPENING) {
            notification::read(prompt, &mut self.calls.items, out);
        } else {
            self.submissions += 1;
        }
        // A message that is only queued is no progress.
        if !self.is_running || self.has_hooks && self.reply.is_some() {
            out.emit(Event::TurnStarted);
            self.calls.turn_started(out);
        }
        (self.reply, self.idle_since, self.halt) = (None, None, Halt::default());
        (self.is_running, self.is_end_written) = (true, false);
    }

    pub(super) fn call(&mut self, call: ToolCall, out: &mut Output) {
        self.reply = None;
        push_bounded(
            &mut self.open,
            MOST_OPEN,
            OpenCall { id: call.id.clone(), subagent: call.subagent.clone() },
        );
        self.calls.start(call, None, out);
    }

    pub(super) fn denied(&self, id: &str, out: &mut Output) {
        if let Some(request) = self.calls.request(id) {
            out.emit(Event::Denied(request.clone()));
        }
    }

    pub(super) fn returned(&mut self, id: String, result: Returned<'_>, out: &mut Output) {
        let Some(index) = self.open.iter().position(|call| call.id == id) else { return };
        self.open.remove(index);
        self.withdraw(|question| question.call.as_ref() == Some(&id), out);
        self.calls.returned(id, result, out);
    }

    fn stopped(&mut self, reply: String, out: &mut Output) {
        self.idle_since = None;
        self.is_running = !self.calls.has_background_work();
        if self.is_running {
            self.reply = Some(reply);
        } else {
            out.emit(Event::Interim { reply });
            self.calls.await_background(out);
        }
    }

    fn batch_of(&mut self, agent: &Option<String>, call: &str) -> String {
        if let Some((_, batch)) = self.batches.iter().find(|(owner, _)| owner == agent) {
            return batch.clone();
        }
        push_bounded(&mut self.batches, MOST_OPEN, (agent.clone(), call.to_owned()));
        call.to_owned()
    }

    fn batch_ended(&mut self, agent: &Option<String>, out: &mut Output) {
        self.batches.retain(|(owner, _)| owner != agent);
        // No hook marks the end of a denied call, and a subagent's is not in the transcript.
        for call in self.open.extract_if(.., |call| agent.is_some() && call.subagent == *agent) {
            self.calls.finish(&call.id, out);
        }
    }

    fn ask(&mut self, mut approval: Approval, input: String, out: &mut Output) {
        let is_taken = |call| self.questions.iter().any(|asked| asked.call.as_ref() == Some(call));
        let mut open = self.open.iter().map(|call| &call.id);
        let request = &approval.request;
        let call =
            open.find(|id| self.calls.request(id) == Some(request) && !is_taken(id)).cloned();
        let is_of = |tool| matches!(request, Request::Tool { name, .. } if name == tool);
        let is_plan = is_of(PLAN_TOOL);
        approval.needs_a_person = NEED_A_PERSON.into_iter().any(is_of);
        approval.call.clone_from(&call);
        let id = approval.id.clone();
        self.questions.push(Question { id, call, input, is_plan, shown_since: None });
        answers::ask(approval, out);
    }

    fn withdraw(&mut self, is_moot: impl Fn(&Question) -> bool, out: &mut Output) {
        for Question { id, .. } in self.questions.extract_if(.., |question| is_moot(question)) {
            self.withdrawn.push(id.clone());
            out.emit(Event::ApprovalWithdrawn { id });
        }
    }
}

pub(super) fn failed(error: Option<&str>, message: &str, out: &mut Output) {
    let detail = if message.is_empty() { error.unwrap_or("the turn failed") } else { message };
    let error = error.map(|name| failure::read_error(name, message, out));
    let kind = failure::kind_of(error, None, message).unwrap_or(FailureKind::ProviderUnavailable);
    out.emit(Event::Failed(failure::worded(kind, detail)));
}
