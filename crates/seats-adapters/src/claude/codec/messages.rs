//! The model's responses, streamed and whole, and what claude tells the model.

use std::time::Duration;

use seats_core::{DeltaKind, Event, Failure, FailureKind, RetryCause};

use super::StreamJson;
use crate::claude::meanings::{self, BlockType, StreamType};
use crate::claude::tools::Returned;
use crate::claude::wire::{Block, Delta, Line, MessageLine};
use crate::claude::{failure, tools};
use crate::codec::Output;
use crate::json;

/// How the parent's id begins in the messages of a command that ran as a subagent.
const FORKED_COMMAND: &str = "forked-command-";

impl StreamJson {
    pub(super) fn stream(&mut self, read: Line<'_>, line: &str, out: &mut Output) {
        let Some(event) = read.event else { return };
        let Some(meaning) = meanings::stream_type(event.kind) else {
            return out.unknown(&format!("stream_event/{}", event.kind), line);
        };
        if let Some(id) = read.parent_tool_use_id {
            if meaning == StreamType::Delta {
                out.emit(Event::ToolOutput { id: id.to_owned(), text: String::new() });
            }
            return;
        }
        match meaning {
            StreamType::Delta => {
                let delta = event.delta.map_or(Event::Progress, delta_event);
                self.shows_reasoning =
                    matches!(delta, Event::Delta { kind: DeltaKind::Reasoning, .. });
                out.emit(delta);
            }
            StreamType::Ping => out.emit(Event::Ping),
            StreamType::Began => {
                self.response_began(out);
                let message = event.message.and_then(|raw| json::read("message", raw.get(), out));
                message.inspect(|message| self.meter.stream_started(message));
            }
            StreamType::Ending => {
                let usage = self.meter.stream_ended(event.usage.unwrap_or_default());
                self.meter.report(Some(usage), out);
            }
            // claude gave up on the stream and is asking again, not always with a retry notice.
            StreamType::Ended if read.abandoned_blocks.is_some() => {
                out.emit(Event::Retry { cause: RetryCause::Unstated, delay: Duration::ZERO });
            }
            StreamType::Ended | StreamType::Redundant => {}
        }
    }

    pub(super) fn assistant(&mut self, said: MessageLine<'_>, line: &str, out: &mut Output) {
        let parent = said.parent_tool_use_id.as_ref();
        if parent.is_none() && (said.error.is_some() || !said.is_from_model()) {
            self.note_failure(&said, line, out);
        }
        if !said.is_from_model() {
            let texts = said.blocks().into_iter().filter_map(|block| block.text);
            return texts.for_each(|text| out.notice(&text));
        }
        let usage = self.meter.message(&said.message, parent.is_none());
        if usage.is_some() && parent.is_none() {
            self.response_began(out);
        }
        // A forked command's messages all come once it has ended, so they are only counted.
        if !parent.is_some_and(|id| id.starts_with(FORKED_COMMAND)) {
            said.blocks().into_iter().for_each(|block| self.model_wrote(block, &said, line, out));
        }
        self.meter.report(usage, out);
    }

    pub(super) fn user(&mut self, said: MessageLine<'_>, line: &str, out: &mut Output) {
        let is_main = said.parent_tool_use_id.is_none();
        if said.refusal_retry && is_main {
            let refusal = Failure::new(FailureKind::Refusal, "the model refused the request");
            out.emit(Event::Retry { cause: RetryCause::Error(refusal), delay: Duration::ZERO });
        }
        if let Some(text) = said.plain_text().filter(|_| is_main) {
            self.model_was_told(&text);
        }
        for block in said.blocks() {
            match meaning_of(&block, line, out) {
                BlockType::CallResult => {
                    let result = Returned {
                        is_error: block.is_error == Some(true),
                        details: said.tool_use_result,
                        meta: said.tool_result_meta,
                        ..Returned::of(block.content)
                    };
                    self.calls.returned(block.id.unwrap_or_default(), result, out);
                }
                BlockType::Text if is_main => self.model_was_told(&block.text.unwrap_or_default()),
                BlockType::Text | BlockType::Call | BlockType::Other => {}
            }
        }
    }

    fn response_began(&mut self, out: &mut Output) {
        self.own_work.finish_all(out);
        self.shows_reasoning = false;
        self.failure_hints.halt.model_responded();
        (self.failure_hints.command_failure, self.command_output) = (None, None);
    }

    fn note_failure(&mut self, said: &MessageLine<'_>, line: &str, out: &mut Output) {
        let hints = &mut self.failure_hints;
        hints.error = said.error.as_ref().map(|name| failure::read_error(name, line, out));
        let outcome = said.local_command_outcome.and_then(|it| json::find_string(it.get(), "kind"));
        if outcome.as_deref() == Some("failed") {
            hints.command_failure.get_or_insert(FailureKind::Setup);
        }
    }

    fn model_wrote(
        &mut self,
        block: Block<'_>,
        said: &MessageLine<'_>,
        line: &str,
        out: &mut Output,
    ) {
        let (meaning, parent) = (meaning_of(&block, line, out), said.parent_tool_use_id.clone());
        if let Some(call) = &parent {
            self.tasks.spoke(call, meaning == BlockType::Text);
        }
        let text = block.text.unwrap_or_default();
        if meaning == BlockType::Text {
            self.calls.items.message(&text, parent.as_deref(), out);
        } else if let Some(reasoning) = &block.thinking {
            self.calls.items.reasoning(reasoning, parent.as_deref(), out);
        }
        match (meaning, block.id.zip(block.name), parent) {
            (BlockType::Call, Some((id, name)), parent) => {
                let mut call = tools::call(id, name, json::text(block.content));
                (call.subagent, call.batch) = (parent.clone(), said.message.id.clone());
                self.calls.start(call, parent, out);
            }
            (_, _, Some(id)) => out.emit(Event::ToolOutput { id, text }),
            (BlockType::Text, ..) => out.emit(Event::Message { text }),
            _ => out.emit(Event::Progress),
        }
    }

    fn model_was_told(&mut self, text: &str) {
        self.failure_hints.halt.model_was_told(text);
        if let Some(rest) = text.strip_prefix("<local-command-stdout>") {
            let output = rest.trim_end_matches("</local-command-stdout>");
            self.command_output = Some(output.trim().to_owned());
        }
    }
}

fn meaning_of(block: &Block<'_>, line: &str, out: &mut Output) -> BlockType {
    meanings::block_type(block.kind).unwrap_or_else(|| {
        out.unknown(&format!("block/{}", block.kind), line);
        BlockType::Other
    })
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
