//! `codex exec --json`: a prompt on stdin, and a line for each item.

mod attachments;
mod repeats;

use std::ffi::OsString;

use seats_core::transcript::{CallStatus, UsageReport};
use seats_core::{Event, Exit, FailureKind, Request, Task, ToolCall, ToolKind};
use serde::Deserialize;
use serde_json::value::RawValue;

pub(super) use self::attachments::Attachments;
use self::repeats::Repeats;
use super::calls::MOST_CALLS;
use super::meanings::{self, ExecLine, ItemKind};
use super::reply::Reply;
use super::transcript::{self, Transcript};
use super::wire::{Error, Item, Tag, Tokens};
use super::{REVIEWER_DENIAL, STOPPED_BY_REVIEW, failure, items};
use crate::codec::{Codec, Output, fail_by_exit};
use crate::json;
use crate::provider::report_usage;

/// exec ends with its first turn, and would leave a goal half met without a word.
const NO_GOALS: &str = "--config=features.goals=false";

/// exec shows no hooks, so this is all that can be said.
const NEVER_ASKED: &str =
    "codex ended the turn without asking the model, as it does when a hook blocks the prompt";

#[derive(Deserialize)]
struct Fields<'a> {
    thread_id: Option<String>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    usage: Option<Tokens>,
    error: Option<Error>,
}

#[derive(Default)]
pub(super) struct Exec {
    prompt: String,
    model: Option<String>,
    resume: Option<String>,
    forks: bool,
    attachments: Attachments,
    reply: Reply,
    transcript: Transcript,
    /// The calls under way. Some kinds are shown only once they are complete.
    started: Vec<(String, ItemKind)>,
    repeats: Repeats,
    has_model_answered: bool,
    was_last_call_declined: bool,
}

impl Exec {
    pub(super) fn new(task: &Task, model: Option<String>, attachments: Attachments) -> Self {
        Self {
            prompt: task.prompt().to_owned(),
            model,
            resume: task.conversation_id().map(str::to_owned),
            forks: task.forks(),
            attachments,
            reply: Reply::for_task(task),
            ..Self::default()
        }
    }

    fn decode(&mut self, kind: &str, line: &str, out: &mut Output) -> Option<()> {
        let fields = |out: &mut Output| json::read::<Fields<'_>>(kind, line, out);
        match meanings::exec_line(kind) {
            Some(ExecLine::ThreadStarted) => {
                // exec does not say which model it uses.
                transcript::name_conversation(&fields(out)?.thread_id?, self.model.clone(), out);
            }
            Some(ExecLine::TurnStarted) => out.emit(Event::TurnStarted),
            Some(meaning @ (ExecLine::ItemUnderway | ExecLine::ItemCompleted)) => {
                let (json, is_complete) = (fields(out)?.item?, meaning == ExecLine::ItemCompleted);
                let item = Item::read(json, out)?;
                self.transcribe(&item, json.get(), is_complete, out);
                self.item(&item, is_complete, out)?;
            }
            Some(ExecLine::Error) => self.error(&json::read(kind, line, out)?, out),
            Some(ExecLine::TurnCompleted) => {
                let usage = fields(out).and_then(|fields| fields.usage);
                self.turn_completed(usage, out);
            }
            Some(ExecLine::TurnFailed) => {
                let error = json::require::<Fields<'_>>(kind, line, out)?.error.unwrap_or_default();
                out.emit(Event::Failed(failure::name(&error, None)));
            }
            None => out.unknown(kind, line),
        }
        Some(())
    }

    fn error(&mut self, error: &Error, out: &mut Output) {
        if !error.message.starts_with("Reconnecting") {
            return out.notice(&error.message);
        }
        // The provider's own calls end with the response that they were part of.
        for (id, _) in self.started.extract_if(.., |(_, kind)| *kind == ItemKind::Search) {
            out.emit(Event::ToolFinished { output: id.clone(), id });
        }
        out.emit(failure::retry(error));
    }

    fn turn_completed(&mut self, usage: Option<Tokens>, out: &mut Output) {
        if usage == Some(Tokens::default()) && !self.has_model_answered {
            return out.fail(FailureKind::Blocked, NEVER_ASKED);
        }
        // After a resume the count covers the whole thread, so this run's share is unknown.
        if let Some(tokens) = usage.filter(|_| self.resume.is_none()) {
            report_usage(UsageReport::new(tokens.usage()), out);
        }
        out.emit(Event::Finished { reply: self.reply.text() });
    }

    fn transcribe(&mut self, item: &Item<'_>, json: &str, is_complete: bool, out: &mut Output) {
        if is_complete {
            self.transcript.item_completed(item, None, out);
            // exec shows nothing more of a subagent.
            if let Some(thread_id) = item.spawned_thread() {
                self.transcript.subagent_ended(thread_id, CallStatus::Ok, out);
            }
        } else if item.kind == "todo_list" {
            // Its completion, at the turn's end, only repeats it.
            transcript::checklist(json).into_iter().for_each(|plan| out.item(plan));
        } else {
            self.transcript.item_started(item, None, out);
        }
    }

    fn item(&mut self, item: &Item<'_>, is_complete: bool, out: &mut Output) -> Option<()> {
        let meaning = item.meaning()?;
        if meaning != ItemKind::Notice {
            self.has_model_answered = true;
            self.was_last_call_declined = items::was_declined(item);
        }
        match (meaning, items::tool_call(item)) {
            (_, Some(call)) if is_complete => self.call_completed(call, item, out),
            (_, Some(call)) if !self.started.iter().any(|(id, _)| *id == call.id) => {
                self.started.truncate(MOST_CALLS - 1);
                self.started.insert(0, (call.id.clone(), meaning));
                out.emit(Event::ToolStarted(self.repeats.mark(call)));
            }
            (ItemKind::Notice, _) => out.notice(&item.message_text()),
            (ItemKind::Message, _) if is_complete => self.reply.message(item, out),
            (ItemKind::Message | ItemKind::Step, _) => out.emit(Event::Progress),
            _ => {}
        }
        Some(())
    }

    fn call_completed(&mut self, call: ToolCall, item: &Item<'_>, out: &mut Output) {
        let (id, is_command) = (call.id.clone(), call.kind == ToolKind::Command);
        let failed_line = items::has_failed(item).then(|| call.input.clone());
        if items::was_declined(item) {
            let (name, input) = (call.name.clone(), call.input.clone());
            out.emit(Event::Denied(match is_command {
                true => Request::Command { line: input, cwd: None },
                false => Request::Tool { name, input },
            }));
        }
        if self.started.extract_if(.., |(started, _)| *started == id).count() == 0 {
            out.emit(Event::ToolStarted(self.repeats.mark(call)));
        }
        if let Some(line) = failed_line {
            self.repeats.failed(&line);
            out.emit(Event::ToolFailed { id: id.clone() });
        }
        out.emit(Event::ToolFinished { id, output: items::result(item) });
    }
}

impl Codec for Exec {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = vec!["exec".into(), "--json".into(), NO_GOALS.into()];
        arguments.extend(self.model.iter().map(|model| format!("--model={model}").into()));
        arguments.extend_from_slice(users);
        arguments.extend_from_slice(&self.attachments.arguments);
        // A resumed thread would keep its old folder. codex refuses the flag if it comes twice.
        if self.resume.is_some() && !users.iter().any(sets_folder) {
            arguments.push("--cd=.".into());
        }
        let subcommand = if self.forks { "fork" } else { "resume" };
        arguments.extend(self.resume.iter().flat_map(|id| [subcommand.into(), id.into()]));
        arguments.push("-".into());
        arguments
    }

    fn open(&mut self, out: &mut Output) {
        out.send(std::mem::take(&mut self.prompt));
        out.close_input();
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let line = json::message(line, out);
        match serde_json::from_str(line) {
            Ok(Tag { kind }) => drop(self.decode(kind, line, out)),
            Err(_) => out.notice(line),
        }
    }

    fn long_line(&mut self, head: &str, tail: &str, out: &mut Output) {
        let meaning = json::find_string(head, "type").and_then(|kind| meanings::exec_line(&kind));
        match (meaning, json::find_string(head, "id")) {
            (Some(ExecLine::ItemCompleted), Some(id)) => {
                self.transcript.finish(transcript::too_long(id.clone(), head, tail), out);
                out.emit(Event::ToolFinished { output: id.clone(), id });
            }
            (Some(ExecLine::TurnCompleted | ExecLine::TurnFailed), _) => {
                out.fail(FailureKind::Protocol, "the agent's final event is longer than 16 MiB");
            }
            _ => {}
        }
    }

    /// A turn that has ended is followed by an exit; one that has not needs a signal.
    fn wind_down(&mut self, out: &mut Output) -> bool {
        out.end_commands_first();
        out.has_final_event()
    }

    /// An interrupted turn has no final event.
    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        if exit.code == Some(1) && self.was_last_call_declined && stderr.contains(REVIEWER_DENIAL) {
            return out.fail(FailureKind::Blocked, STOPPED_BY_REVIEW);
        }
        fail_by_exit(exit, stderr, out);
    }
}

fn sets_folder(argument: &OsString) -> bool {
    argument.to_str().is_some_and(|text| text.starts_with("-C") || text.starts_with("--cd"))
}
