//! The conversation with `claude -p` in two-way `stream-json`.

mod messages;
mod replies;
mod results;
mod system;
mod turns;

use std::collections::VecDeque;
use std::ffi::OsString;

use seats_core::{Answer, Attempt, Control, Event, Exit, FailureKind, Image, Request};
use serde_json::{Value, json};

use self::turns::Cancelling;
use super::calls::Calls;
use super::failure::FailureHints;
use super::goal::Goal;
use super::inbox::Inbox;
use super::items::figures::KnownLimits;
use super::items::{Items, TaskEnd};
use super::literal::Messages;
use super::meanings::{self, LineType};
use super::meter::UsageMeter;
use super::options::{self, UserArguments};
use super::own_work::OwnWork;
use super::requests::Requests;
use super::tasks::Tasks;
use super::tools::Returned;
use super::wire::{ControlRequest, Line, RateLimitEvent, Tag, TranscriptMirror};
use super::{Claude, arguments, control};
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
    users: UserArguments,
    /// These two are sent as the program starts.
    options: Vec<Value>,
    prompt: (String, Vec<Image>),
    stays_warm: bool,
    plans_first: bool,
    has_schema: bool,
    has_access: bool,
    /// The turn's latest answer to the schema. A result that only reports a task has none.
    structured_output: Option<String>,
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
    limits: KnownLimits,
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
    /// The calls of background commands that have ended, until claude has given their output.
    ended_commands: Vec<(String, TaskEnd)>,
    cancelling: Option<Cancelling>,
    /// Whether claude has been reported ready since the turn began.
    is_released: bool,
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
        let (task, users) = (&attempt.task, UserArguments::of(&attempt.task));
        let resumes = task.conversation_id().is_some()
            || arguments::resume(&users.keep(&claude.program.args));
        let inbox = Inbox::new(messages);
        let may_have_goal = resumes
            || inbox.command_in(task.prompt()) == Some("/goal")
            || attempt.stays_warm && messages == Messages::Typed;
        let mut flags = options::flags(claude, task);
        flags.extend(options::headless_flags(task));
        // Cost is reported only with a result, so claude has to keep to the cap itself.
        flags.extend(attempt.max_cost_usd.map(|cap| format!("--max-budget-usd={cap}")));
        // It doubles the output, so it is only for a process that may have a goal.
        flags.extend(may_have_goal.then(|| "--session-mirror".to_owned()));
        Self {
            flags,
            users,
            options: options::requests(claude, task),
            prompt: (task.prompt().to_owned(), task.images().to_vec()),
            stays_warm: attempt.stays_warm,
            plans_first: task.plans_first(),
            has_schema: task.schema().is_some(),
            has_access: task.access().is_some(),
            calls: Calls::new(Items::new(task)),
            requests: Requests::new(task),
            inbox,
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
                self.requests.ask(json::require(kind, line, out)?, line, &self.calls.items, out)
            }
            Some(LineType::RequestWithdrawn) => {
                let request: ControlRequest<'_> = json::read(kind, line, out)?;
                self.requests.withdraw(request.request_id, out);
            }
            Some(LineType::Response) => self.replied(line, out),
            Some(LineType::Lifecycle) => self.inbox.lifecycle(json::read(kind, line, out)?),
            Some(LineType::RateLimit) => {
                let event: RateLimitEvent = json::read(kind, line, out)?;
                self.limits.update(&event.rate_limit_info, out);
                self.failure_hints.rate_limit = Some(event.rate_limit_info);
            }
            Some(LineType::Transcript) => {
                let mirror: TranscriptMirror<'_> = json::read(kind, line, out)?;
                mirror.entries.into_iter().for_each(|entry| self.goal.read(entry.get()));
            }
            Some(LineType::Notice) => out.notice(line),
            None => out.unknown(kind, line),
        }
        self.follow_cancel(out);
        Some(())
    }

    fn interrupt(&mut self, out: &mut Output) {
        self.was_interrupted = true;
        control::request(&uuid::Uuid::now_v7().to_string(), json!({"subtype": "interrupt"}), out);
    }

    fn answer(&mut self, id: &str, answer: &Answer, out: &mut Output) {
        self.requests.answer(id, answer, &mut self.calls.items, out);
    }
}

impl Codec for StreamJson {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let own = PROTOCOL_FLAGS.into_iter().chain(self.flags.iter().map(String::as_str));
        own.map(OsString::from).chain(self.users.keep(users)).collect()
    }

    fn reports_hooks(&self) -> bool {
        true
    }

    fn open(&mut self, out: &mut Output) {
        self.options.drain(..).for_each(|request| replies::set_option(request, out));
        let (prompt, images) = std::mem::take(&mut self.prompt);
        self.begin_turn(&prompt, &images, out);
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
                self.answer(&id, &Answer::Deny { reason: None }, out);
            }
            Some("user") => match either_end("tool_use_id") {
                Some(id) => {
                    let is_error =
                        [head, tail].iter().any(|end| end.contains(r#""is_error":true"#));
                    self.calls.items.returned(
                        &id,
                        &Returned { is_error, ..Returned::default() },
                        out,
                    );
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
            Control::Answer { id, decision } => self.answer(&id, &decision.into(), out),
            Control::Respond { id, answer } => self.answer(&id, &answer, out),
            Control::HostToolReturned { id, result } => {
                self.requests.host_tools.returned(&id, result, out);
            }
            Control::NextTurn { prompt, images } => self.begin_turn(&prompt, &images, out),
            Control::CancelTurn => self.cancel(out),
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
        self.phase != Phase::BeforeInit || self.calls.items.has_conversation()
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        let usage = self.meter.stream_cut();
        self.meter.report(usage, out);
        match options::refusal_in(stderr).filter(|_| self.has_access && !out.has_started) {
            Some(refusal) => out.emit(Event::Failed(refusal)),
            None => fail_by_exit(exit, stderr, out),
        }
    }
}
