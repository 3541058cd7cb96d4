//! The conversation with `claude -p` in two-way `stream-json`.

mod messages;
mod system;

use std::collections::VecDeque;
use std::ffi::OsString;

use seats_core::{Attempt, Control, Decision, Event, Exit, FailureKind, Request};
use serde_json::json;

use super::Claude;
use super::arguments::{self, Start};
use super::calls::{Calls, Returned};
use super::failure::{self, FailureHints};
use super::goal::Goal;
use super::inbox::Inbox;
use super::literal::Messages;
use super::meanings::{self, Ending, LineType};
use super::meter::UsageMeter;
use super::own_work::OwnWork;
use super::requests::Requests;
use super::tasks::Tasks;
use super::wire::{ControlRequest, Line, RateLimitEvent, Tag, TranscriptMirror, TurnResult};
use crate::codec::{Codec, Output, fail_by_exit};
use crate::json;

const PROTOCOL_FLAGS: [&str; 7] = [
    "--print",
    "--verbose",
    "--include-partial-messages",
    "--include-hook-events",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--permission-prompt-tool=stdio",
];

/// The call that stands for a prompt such as `/review`, which may do all its work before `init`.
const COMMAND_ID: &str = "command";

#[derive(Default)]
pub(super) struct StreamJson {
    flags: Vec<String>,
    start: Start,
    prompt: String,
    /// The command that the prompt names, until claude is known to be running it.
    command: Option<String>,
    /// What a command printed, which is the reply if its result has none.
    command_output: Option<String>,
    calls: Calls,
    tasks: Tasks,
    own_work: OwnWork,
    requests: Requests,
    inbox: Inbox,
    meter: UsageMeter,
    failure_hints: FailureHints,
    goal: Goal,
    phase: Phase,
    /// The response's reasoning streams as text, so a count of its tokens adds nothing.
    shows_reasoning: bool,
    /// A background task has ended unseen by the model, so claude will start a turn to tell it.
    owes_notification: bool,
    /// Messages that follow once claude has acknowledged their interrupts.
    after_interrupt: VecDeque<String>,
    was_interrupted: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    BeforeInit,
    InTurn,
    /// The last result left work behind, and no turn has begun since.
    BetweenTurns,
    Finished,
}

impl StreamJson {
    pub(super) fn new(claude: &Claude, attempt: &Attempt, messages: Messages) -> Self {
        let (task, start) = (&attempt.task, Start::of(&attempt.task));
        let resumes = task.conversation_id().is_some()
            || arguments::resume(&start.keep(&claude.program.args));
        let is_command = |word: &&str| messages == Messages::Typed && word.rfind('/') == Some(0);
        let command = task.prompt().split_whitespace().next().filter(is_command);
        let flags = [
            claude.model.as_ref().map(|model| format!("--model={model}")),
            task.conversation_id().map(|id| format!("--resume={id}")),
            // Cost is reported only with a result, so claude has to keep to the cap itself.
            attempt.max_cost_usd.map(|cap| format!("--max-budget-usd={cap}")),
            // It doubles the output, so it is only for a turn that may have a goal.
            (resumes || command == Some("/goal")).then(|| "--session-mirror".to_owned()),
        ];
        Self {
            flags: flags.into_iter().flatten().collect(),
            start,
            prompt: task.prompt().to_owned(),
            command: command.map(str::to_owned),
            inbox: Inbox::new(messages),
            meter: UsageMeter::new(resumes),
            ..Self::default()
        }
    }

    fn decode(&mut self, kind: &str, line: &str, out: &mut Output) -> Option<()> {
        match meanings::line_type(kind) {
            Some(LineType::System) => self.system(line, out)?,
            Some(LineType::Assistant) => self.assistant(json::read(kind, line, out)?, line, out),
            Some(LineType::User) => self.user(json::read(kind, line, out)?, line, out),
            Some(LineType::Stream) => self.stream(json::read(kind, line, out)?, line, out),
            Some(LineType::Result) => self.result(json::require(kind, line, out)?, line, out),
            Some(LineType::Request) => {
                self.requests.ask(json::require(kind, line, out)?, line, out)
            }
            Some(LineType::RequestWithdrawn) => {
                let request: ControlRequest<'_> = json::read(kind, line, out)?;
                self.requests.withdraw(request.request_id, out);
            }
            Some(LineType::Response) => self.acknowledged(line, out),
            Some(LineType::Lifecycle) => self.inbox.lifecycle(json::read(kind, line, out)?),
            Some(LineType::RateLimit) => {
                let event: RateLimitEvent = json::read(kind, line, out)?;
                self.failure_hints.rate_limit = Some(event.rate_limit_info);
            }
            Some(LineType::Transcript) => {
                let mirror: TranscriptMirror<'_> = json::read(kind, line, out)?;
                mirror.entries.into_iter().for_each(|entry| self.goal.read(entry.get()));
            }
            Some(LineType::Notice) => out.notice(line),
            None => out.unknown(kind, line),
        }
        Some(())
    }

    fn acknowledged(&mut self, line: &str, out: &mut Output) {
        if json::find_string(line, "request_id").as_deref() == Some(COMMAND_ID) {
            if let Some(name) = self.command.take() {
                self.own_work.start(COMMAND_ID, &name, out);
            }
        } else if let Some(message) = self.after_interrupt.pop_front() {
            self.inbox.follow_up(&message, out);
        }
    }

    fn result(&mut self, result: TurnResult<'_>, line: &str, out: &mut Output) {
        self.own_work.finish_all(out);
        self.requests.turn_ended(result.permission_denials.as_deref().unwrap_or_default(), out);
        if let Some(usage) = self.meter.settle(&result) {
            out.emit(Event::Usage(usage));
        }
        let ending = failure::ending_of(&result, line, out);
        // A cap or a provider's error says more than an earlier denial does.
        let by_review = failure::stopped_by_review(&result).filter(|_| {
            !self.was_interrupted && !matches!(ending, Ending::Failed(_) | Ending::ProviderError)
        });
        let is_interrupted = ending == Ending::Interrupted && by_review.is_none();
        let turn_began = self.phase != Phase::BeforeInit;
        let failure = by_review
            .or_else(|| self.failure_hints.failure_of(&result, ending, turn_began))
            .or_else(|| self.goal.failure());
        self.failure_hints = FailureHints::default();
        let is_accepted = self.inbox.accepts(&result);
        let command_output = self.command_output.take();
        let reply = result.result.filter(|text| !text.is_empty()).or(command_output);

        if is_interrupted {
            self.calls.finish_foreground(out);
            if !self.was_interrupted && !self.inbox.may_have_waiting() {
                out.fail(FailureKind::Exited, "something other than seats interrupted the turn");
            }
        } else if let Some(failure) = failure.filter(|_| is_accepted || result.is_error) {
            out.emit(Event::Failed(failure));
            out.close_input();
        } else if is_accepted {
            let has_queue = result.queued_turn_count.unwrap_or(0) > 0;
            self.succeeded(reply.unwrap_or_default(), has_queue, out);
        }
        self.was_interrupted = !self.after_interrupt.is_empty();
    }

    fn succeeded(&mut self, reply: String, has_queue: bool, out: &mut Output) {
        if has_queue || self.has_work_left() {
            self.phase = Phase::BetweenTurns;
            out.emit(Event::Interim { reply });
            self.calls.await_background(out);
            return;
        }
        self.phase = Phase::Finished;
        self.calls.finish_foreground(out);
        out.emit(Event::Finished { reply });
        if !self.owes_notification && !self.inbox.may_have_waiting() {
            out.close_input();
        }
    }

    fn has_work_left(&self) -> bool {
        self.calls.has_background_work()
            || self.inbox.has_waiting()
            || !self.after_interrupt.is_empty()
    }

    fn interrupt(&mut self, out: &mut Output) {
        self.was_interrupted = true;
        request(&uuid::Uuid::now_v7().to_string(), "interrupt", out);
    }
}

impl Codec for StreamJson {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let own = PROTOCOL_FLAGS.into_iter().chain(self.flags.iter().map(String::as_str));
        own.map(OsString::from).chain(self.start.keep(users)).collect()
    }

    fn reports_hooks(&self) -> bool {
        true
    }

    fn open(&mut self, out: &mut Output) {
        self.inbox.send_prompt(&std::mem::take(&mut self.prompt), out);
        if self.command.is_some() {
            // Some versions print nothing while a command works. Any answer shows that claude is up.
            request(COMMAND_ID, "mcp_status", out);
        }
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let line = &*json::replace_lone_surrogates(json::message(line, out));
        match serde_json::from_str::<Line<'_>>(line) {
            Ok(read) if meanings::line_type(read.kind) == Some(LineType::Stream) => {
                self.stream(read, line, out);
            }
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
                let id = either_end("request_id").unwrap_or_default();
                self.requests.answer(&id, Decision::Deny, out);
            }
            Some("user") => match either_end("tool_use_id") {
                Some(id) => {
                    let result = Returned { output: id.clone(), ..Returned::default() };
                    self.calls.returned(id, result, out);
                }
                None => self.calls.finish_foreground(out),
            },
            Some("assistant") => out.emit(Event::Progress),
            Some("transcript_mirror") => {}
            _ if [head, tail].iter().any(|end| end.contains(r#""type":"result""#)) => {
                out.fail(FailureKind::Protocol, "the agent's result is longer than 16 MiB");
            }
            _ => {}
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match control {
            Control::Answer { id, decision } => self.requests.answer(&id, decision, out),
            Control::Nudge(text) => self.inbox.follow_up(&text, out),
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
        self.phase != Phase::BeforeInit
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        if let Some(usage) = self.meter.stream_cut() {
            out.emit(Event::Usage(usage));
        }
        fail_by_exit(exit, stderr, out);
    }
}

fn request(id: &str, subtype: &str, out: &mut Output) {
    let request = json!({"subtype": subtype});
    out.send_line(json!({"type": "control_request", "request_id": id, "request": request}));
}
