//! `codex exec --json`: a prompt on stdin, and a line for each item.

use std::ffi::OsString;

use seats_core::{Event, FailureKind, Task, Usage};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::{MOST_CALLS, item_result, tool_call};
use super::failure;
use super::wire::{Error, Item, Tokens};
use crate::codec::{Codec, Output};
use crate::json;

#[derive(Deserialize)]
struct Tag<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
}

#[derive(Deserialize)]
struct Fields<'a> {
    thread_id: Option<String>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    usage: Option<Tokens>,
    error: Option<Error>,
}

pub(super) struct Exec {
    prompt: String,
    model: Option<String>,
    resume: Option<String>,
    reply: String,
    /// The calls under way. Some kinds are shown only once they are complete.
    started: Vec<String>,
}

impl Exec {
    pub(super) fn new(task: &Task, model: Option<String>) -> Self {
        let resume = task.conversation_id().map(str::to_owned);
        let prompt = task.prompt().to_owned();
        Self { prompt, model, resume, reply: String::new(), started: Vec::new() }
    }

    fn decode(&mut self, kind: &str, line: &str, out: &mut Output) -> Option<()> {
        let fields = |out: &mut Output| json::read::<Fields<'_>>(kind, line, out);
        match kind {
            "thread.started" => {
                let id = fields(out)?.thread_id?;
                out.emit(Event::Conversation { id });
            }
            "turn.started" => out.emit(Event::TurnStarted),
            "item.started" | "item.updated" | "item.completed" => {
                let item = json::read(kind, fields(out)?.item?.get(), out)?;
                self.item(item, kind == "item.completed", out);
            }
            "error" => {
                let error: Error = json::read(kind, line, out)?;
                if error.message.starts_with("Reconnecting") {
                    out.emit(failure::retry(&error));
                } else {
                    out.notice(&error.message);
                }
            }
            "turn.completed" => {
                // After a resume the count covers the whole thread, so this run's share is unknown.
                let usage = fields(out).and_then(|fields| fields.usage);
                if let Some(tokens) = usage.filter(|_| self.resume.is_none()) {
                    let usage =
                        Usage::default().with_tokens(tokens.input_tokens, tokens.output_tokens);
                    out.emit(Event::Usage(usage));
                }
                out.emit(Event::Finished { reply: std::mem::take(&mut self.reply) });
            }
            "turn.failed" => {
                let error = json::require::<Fields<'_>>(kind, line, out)?.error.unwrap_or_default();
                out.emit(Event::Failed(failure::name(&error, None)));
            }
            _ => out.unknown(kind, line),
        }
        Some(())
    }

    fn item(&mut self, item: Item<'_>, is_complete: bool, out: &mut Output) {
        let Some(call) = tool_call(&item) else {
            return match item.kind {
                "error" => out.notice(&item.text.unwrap_or_default()),
                "agent_message" if is_complete => {
                    self.reply = item.text.unwrap_or_default();
                    out.emit(Event::Message { text: self.reply.clone() });
                }
                "agent_message" | "reasoning" | "todo_list" => out.emit(Event::Progress),
                kind => out.unknown(kind, &item.id),
            };
        };
        if self.started.extract_if(.., |id| *id == item.id).count() == 0 {
            out.emit(Event::ToolStarted(call));
        }
        if is_complete {
            out.emit(Event::ToolFinished { output: item_result(&item), id: item.id });
        } else {
            self.started.truncate(MOST_CALLS - 1);
            self.started.insert(0, item.id);
        }
    }
}

impl Codec for Exec {
    fn arguments(&self, users: &[OsString]) -> Vec<OsString> {
        let mut arguments: Vec<OsString> = vec!["exec".into(), "--json".into()];
        arguments.extend(self.model.iter().map(|model| format!("--model={model}").into()));
        arguments.extend_from_slice(users);
        // A resumed thread would keep its old folder. codex refuses the flag if it comes twice.
        if self.resume.is_some() && !users.iter().any(sets_folder) {
            arguments.push("--cd=.".into());
        }
        arguments.extend(self.resume.iter().flat_map(|id| ["resume".into(), id.into()]));
        arguments.push("-".into());
        arguments
    }

    fn open(&mut self, out: &mut Output) {
        out.send(std::mem::take(&mut self.prompt));
        out.close_input();
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        match serde_json::from_str(line) {
            Ok(Tag { kind }) => drop(self.decode(kind, line, out)),
            Err(_) => out.notice(line),
        }
    }

    fn long_line(&mut self, head: &str, _tail: &str, out: &mut Output) {
        match (json::find_string(head, "type").as_deref(), json::find_string(head, "id")) {
            (Some("item.completed"), Some(id)) => {
                out.emit(Event::ToolFinished { output: id.clone(), id });
            }
            (Some("turn.completed" | "turn.failed"), _) => {
                out.fail(FailureKind::Protocol, "the agent's final event is longer than 16 MiB");
            }
            _ => {}
        }
    }

    /// A turn that has ended is followed by an exit; one that has not needs a signal.
    fn wind_down(&mut self, out: &mut Output) -> bool {
        out.has_final_event()
    }
}

fn sets_folder(argument: &OsString) -> bool {
    argument.to_str().is_some_and(|text| text.starts_with("-C") || text.starts_with("--cd"))
}
