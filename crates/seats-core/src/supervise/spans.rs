//! `tracing` spans, with OpenTelemetry's GenAI field names.
//!
//! They carry names and numbers: never a prompt, a reply, a tool's input or a failure's detail.

use tracing::field::Empty;
use tracing::{Span, info_span};

use crate::contract::event::Event;
use crate::contract::failure::Failure;
use crate::contract::record::Record;
use crate::support::text::one_line;

/// Past this many, the oldest tool's span is closed.
const MOST_TOOLS: usize = 256;
const NAME_CHARS: usize = 100;

pub(super) fn run(record: &Record) -> Span {
    info_span!(
        "run",
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = record.agent,
        gen_ai.conversation.id = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        seats.run_id = record.run_id,
        "error.type" = Empty,
    )
}

pub(super) fn attempt(number: u32, agent: &str) -> Span {
    info_span!("attempt", gen_ai.agent.name = agent, seats.attempt = number, "error.type" = Empty)
}

pub(super) fn note_ending(span: &Span, record: &Record) {
    span.record("gen_ai.conversation.id", record.conversation_id.as_deref());
    span.record("gen_ai.usage.input_tokens", record.usage.input_tokens);
    span.record("gen_ai.usage.output_tokens", record.usage.output_tokens);
    note_failure(span, record.failure.as_ref());
}

pub(super) fn note_failure(span: &Span, failure: Option<&Failure>) {
    span.record("error.type", failure.map(|failure| failure.kind().name()));
}

/// The spans of the calls that are running.
#[derive(Default)]
pub(super) struct Tools(Vec<(String, Span)>);

impl Tools {
    pub(super) fn follow(&mut self, event: &Event) {
        match event {
            Event::ToolStarted(call) => {
                let span = info_span!(
                    "tool",
                    gen_ai.operation.name = "execute_tool",
                    gen_ai.tool.name = one_line(&call.name, NAME_CHARS),
                );
                if self.0.len() == MOST_TOOLS {
                    self.0.remove(0);
                }
                self.0.extend((!span.is_disabled()).then(|| (call.id.clone(), span)));
            }
            Event::ToolFinished { id, .. } => self.0.retain(|(open, _)| open != id),
            _ => {}
        }
    }
}
