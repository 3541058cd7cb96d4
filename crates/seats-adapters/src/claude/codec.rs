//! The conversation with `claude -p` in two-way `stream-json`.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::time::Duration;

use seats_core::{
    Approval, Attempt, Control, Decision, DeltaKind, Event, Failure, FailureKind, Request,
    RetryCause,
};
use serde_json::{Value, json};

use super::calls::{self, Calls};
use super::failure::FailureHints;
use super::meter::UsageMeter;
use super::wire::{
    Block, ControlRequest, Delta, Lifecycle, Line, MessageLine, RateLimitEvent, StreamEvent,
    System, Tag, TurnResult,
};
use crate::codec::{Codec, Output};
use crate::json;

const PROTOCOL_FLAGS: [&str; 6] = [
    "--print",
    "--verbose",
    "--include-partial-messages",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--permission-prompt-tool=stdio",
];

#[derive(Default)]
pub(super) struct StreamJson {
    flags: Vec<String>,
    prompt: String,
    calls: Calls,
    meter: UsageMeter,
    failure_hints: FailureHints,
    turn_began: bool,
    /// The last result left work behind, and no turn has begun since.
    is_between_turns: bool,
    /// A background task has ended unseen by the model, so claude will start a turn to tell it.
    owes_notification: bool,
    /// Messages that follow once claude has acknowledged their interrupts.
    after_interrupt: VecDeque<String>,
    was_interrupted: bool,
    /// The ids of messages that were sent, and have yet to be taken up.
    unstarted: Vec<String>,
}

impl StreamJson {
    pub(super) fn new(attempt: &Attempt, model: Option<&str>) -> Self {
        let flags = [
            model.map(|model| format!("--model={model}")),
            attempt.task.conversation_id().map(|id| format!("--resume={id}")),
            // Cost is reported only with a result, so claude has to keep to the cap itself.
            attempt.max_cost_usd.map(|cap| format!("--max-budget-usd={cap}")),
        ];
        let flags = flags.into_iter().flatten().collect();
        Self { flags, prompt: attempt.task.prompt().to_owned(), ..Self::default() }
    }

    fn decode(&mut self, kind: &str, line: &str, out: &mut Output) -> Option<()> {
        match kind {
            "system" => self.system(json::read(kind, line, out)?, line, out),
            "assistant" => self.assistant(json::read(kind, line, out)?, out),
            "user" => self.user(json::read(kind, line, out)?, out),
            "result" => self.result(json::require(kind, line, out)?, out),
            "control_request" => ask(json::require(kind, line, out)?, line, out),
            "control_cancel_request" => {
                let request: ControlRequest<'_> = json::read(kind, line, out)?;
                out.emit(Event::ApprovalWithdrawn { id: request.request_id });
            }
            "control_response" => {
                let message = self.after_interrupt.pop_front()?;
                self.follow_up(&message, out);
            }
            "command_lifecycle" => {
                let Lifecycle { command_uuid, state } = json::read(kind, line, out)?;
                self.unstarted.retain(|id| *id != command_uuid || state == "queued");
            }
            "rate_limit_event" => {
                let event: RateLimitEvent = json::read(kind, line, out)?;
                self.failure_hints.rate_limit = Some(event.rate_limit_info);
            }
            "stream_event" => drop(json::read::<Line<'_>>(kind, line, out)),
            "tool_progress" | "keep_alive" | "conversation_reset" => out.notice(line),
            _ => out.unknown(kind, line),
        }
        Some(())
    }

    fn stream(&mut self, event: StreamEvent<'_>, is_abandoned: bool, out: &mut Output) {
        match (event.kind, event.delta) {
            ("content_block_delta", Some(delta)) => out.emit(delta_event(delta)),
            ("ping", _) => out.emit(Event::Ping),
            ("message_start", _) => {
                let message = event.message.and_then(|raw| json::read("message", raw.get(), out));
                message.inspect(|message| self.meter.stream_started(message));
            }
            ("message_delta", _) => {
                out.emit(Event::Usage(self.meter.stream_ended(event.usage.unwrap_or_default())));
            }
            // claude gave up on the stream and is asking again, not always with a retry notice.
            ("message_stop", _) if is_abandoned => {
                out.emit(Event::Retry { cause: RetryCause::Unstated, delay: Duration::ZERO });
            }
            _ => {}
        }
    }

    fn system(&mut self, system: System<'_>, line: &str, out: &mut Output) {
        match system.subtype {
            "init" => {
                (self.turn_began, self.is_between_turns) = (true, false);
                self.failure_hints = FailureHints::default();
                if let Some(id) = system.session_id {
                    out.emit(Event::Conversation { id });
                }
                out.emit(Event::TurnStarted);
                self.calls.await_subagents(false, out);
            }
            "status" => {
                let status = json::text(system.status);
                self.owes_notification &= status != "requesting";
                self.calls.set_compacting(status == "compacting", out);
            }
            "compact_boundary" => self.calls.set_compacting(false, out),
            "api_retry" => out.emit(self.failure_hints.retry(&system)),
            "task_started" => {
                if let Some((call_id, task_id)) = system.tool_use_id.zip(system.task_id) {
                    self.calls.task_started(&call_id, task_id);
                }
            }
            "background_tasks_changed" => {
                let live = system.tasks.into_iter().flatten().map(|task| task.task_id).collect();
                self.owes_notification |= self.calls.background_changed(live, out);
                // Stdin stays open: the turn that reports the task usually follows at once.
                if self.is_between_turns && !self.has_work_left() {
                    out.emit(Event::Finished { reply: String::new() });
                }
            }
            "permission_denied" => {
                let name = system.tool_name.unwrap_or_default();
                out.emit(Event::Denied(Request::Tool { name, input: String::new() }));
            }
            "task_updated" | "task_progress" | "task_notification" => {}
            _ => out.notice(line),
        }
    }

    fn assistant(&mut self, said: MessageLine<'_>, out: &mut Output) {
        let is_from_model = said.message.model.as_deref() != Some("<synthetic>");
        let parent = said.parent_tool_use_id.as_ref();
        if !is_from_model && parent.is_none() {
            self.failure_hints.error.clone_from(&said.error);
        }
        for block in blocks(&said) {
            match (block.kind, block.id.zip(block.name), parent) {
                _ if !is_from_model => out.notice(&block.text.unwrap_or_default()),
                ("tool_use", Some((id, name)), _) => {
                    self.calls.start(id, name, json::text(block.content), parent, out);
                }
                (_, _, Some(id)) => {
                    let text = block.text.unwrap_or_default();
                    out.emit(Event::ToolOutput { id: id.clone(), text });
                }
                ("text", ..) => out.emit(Event::Message { text: block.text.unwrap_or_default() }),
                _ => out.emit(Event::Progress),
            }
        }
        if is_from_model && let Some(usage) = self.meter.message(&said.message) {
            out.emit(Event::Usage(if parent.is_none() { usage.with_turns(1) } else { usage }));
        }
    }

    fn user(&mut self, said: MessageLine<'_>, out: &mut Output) {
        if said.refusal_retry && said.parent_tool_use_id.is_none() {
            let refusal = Failure::new(FailureKind::Refusal, "the model refused the request");
            out.emit(Event::Retry { cause: RetryCause::Error(refusal), delay: Duration::ZERO });
        }
        for block in blocks(&said).into_iter().filter(|block| block.kind == "tool_result") {
            self.calls.returned(block.id.unwrap_or_default(), json::text(block.content), out);
        }
    }

    fn result(&mut self, mut result: TurnResult, out: &mut Output) {
        if let Some(models) = result.model_usage_since_last_result.take() {
            out.emit(Event::Usage(self.meter.settle(models.into_values())));
        }
        let reason = result.terminal_reason.as_deref().unwrap_or_default();
        if reason.starts_with("aborted") {
            self.calls.finish_foreground(out);
            if !self.was_interrupted && self.unstarted.is_empty() {
                out.fail(FailureKind::Exited, "something other than seats interrupted the turn");
            }
        } else if result.is_error {
            out.emit(Event::Failed(self.failure_hints.failure_of(&result, self.turn_began)));
            out.close_input();
        } else if self.has_work_left() || result.queued_turn_count.unwrap_or(0) > 0 {
            self.is_between_turns = true;
            out.emit(Event::Interim { reply: result.result.unwrap_or_default() });
            self.calls.await_subagents(true, out);
        } else {
            self.calls.finish_foreground(out);
            out.emit(Event::Finished { reply: result.result.unwrap_or_default() });
            if !self.owes_notification {
                out.close_input();
            }
        }
        self.was_interrupted = !self.after_interrupt.is_empty();
    }

    fn has_work_left(&self) -> bool {
        self.calls.has_background_work()
            || !self.unstarted.is_empty()
            || !self.after_interrupt.is_empty()
    }

    /// With an id, claude says when it takes the message up.
    fn follow_up(&mut self, text: &str, out: &mut Output) {
        let id = uuid::Uuid::now_v7().to_string();
        let mut message = user_message(text);
        message["uuid"] = id.as_str().into();
        out.send_line(message);
        self.unstarted.push(id);
    }

    fn interrupt(&mut self, out: &mut Output) {
        self.was_interrupted = true;
        let (id, request) = (uuid::Uuid::now_v7().to_string(), json!({"subtype": "interrupt"}));
        out.send_line(json!({"type": "control_request", "request_id": id, "request": request}));
    }
}

impl Codec for StreamJson {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let own = PROTOCOL_FLAGS.into_iter().chain(self.flags.iter().map(String::as_str));
        own.map(OsString::from).chain(users.iter().cloned()).collect()
    }

    fn open(&mut self, out: &mut Output) {
        out.send_line(user_message(&std::mem::take(&mut self.prompt)));
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let line = &*json::replace_lone_surrogates(line);
        match serde_json::from_str(line) {
            Ok(Line {
                kind: "stream_event",
                event: Some(event),
                parent_tool_use_id,
                abandoned_blocks,
            }) => match parent_tool_use_id {
                None => self.stream(event, abandoned_blocks.is_some(), out),
                Some(id) if event.kind == "content_block_delta" => {
                    out.emit(Event::ToolOutput { id: id.to_owned(), text: String::new() });
                }
                Some(_) => {}
            },
            Ok(Line { kind, .. }) => drop(self.decode(kind, line, out)),
            Err(_) => match serde_json::from_str(line) {
                Ok(Tag { kind }) => drop(self.decode(&kind, line, out)),
                Err(_) => out.notice(line),
            },
        }
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        let either_end =
            |key| json::find_string(head, key).or_else(|| json::find_string(tail, key));
        match either_end("type").as_deref() {
            Some("control_request") => {
                let description = "a request of more than 16 MiB".to_owned();
                out.emit(Event::Denied(Request::Other { description }));
                answer(&either_end("request_id").unwrap_or_default(), Decision::Deny, out);
            }
            Some("user") => match either_end("tool_use_id") {
                Some(id) => self.calls.returned(id.clone(), id, out),
                None => self.calls.finish_foreground(out),
            },
            Some("assistant") => out.emit(Event::Progress),
            _ if [head, tail].iter().any(|end| end.contains(r#""type":"result""#)) => {
                out.fail(FailureKind::Protocol, "the agent's result is longer than 16 MiB");
            }
            _ => {}
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match control {
            Control::Answer { id, decision } => answer(&id, decision, out),
            Control::Nudge(text) => self.follow_up(&text, out),
            Control::Interrupt(text) => {
                self.after_interrupt.push_back(text);
                self.interrupt(out);
            }
            _ => {}
        }
    }

    fn wind_down(&mut self, out: &mut Output) -> bool {
        self.after_interrupt.clear();
        self.interrupt(out);
        out.close_input();
        self.turn_began
    }
}

fn delta_event(delta: Delta) -> Event {
    let (kind, text) = match delta {
        Delta { text: Some(text), .. } => (DeltaKind::Text, text),
        Delta { partial_json: Some(text), .. } => (DeltaKind::ToolInput, text),
        Delta { thinking: Some(text), .. } if !text.is_empty() => (DeltaKind::Reasoning, text),
        // Hidden reasoning, a signature or a citation.
        _ => return Event::Progress,
    };
    Event::Delta { kind, text }
}

pub(super) fn blocks<'a>(said: &MessageLine<'a>) -> Vec<Block<'a>> {
    said.message.content.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

fn user_message(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}})
}

fn ask(request: ControlRequest<'_>, line: &str, out: &mut Output) {
    let id = request.request_id;
    match request.request.filter(|question| question.subtype == "can_use_tool") {
        Some(question) => {
            let name = question.tool_name.unwrap_or_default();
            let request = calls::request(name, question.input.map_or("", |input| input.get()));
            out.emit(Event::ApprovalRequested(Approval::new(id, request)));
        }
        None => {
            out.unknown("control_request", line);
            respond(json!({"subtype": "error", "request_id": id, "error": "unsupported"}), out);
        }
    }
}

pub(super) fn verdict(decision: Decision) -> Value {
    match decision {
        Decision::Allow => json!({"behavior": "allow"}),
        _ => json!({"behavior": "deny", "message": "This run is not permitted to do that."}),
    }
}

fn answer(id: &str, decision: Decision, out: &mut Output) {
    respond(json!({"subtype": "success", "request_id": id, "response": verdict(decision)}), out);
}

fn respond(response: Value, out: &mut Output) {
    out.send_line(json!({"type": "control_response", "response": response}));
}
