//! What a run's events add to its status. Nothing that the model or a tool wrote is kept.

use crate::contract::event::{Event, ToolCall, ToolKind};
use crate::contract::record::Record;
use crate::contract::usage::Usage;
use crate::supervise::RunEvent;

const MOST_CALLS: usize = 64;
const LONGEST_ID: usize = 1024;
const LONGEST_NAME: usize = 100;
const LONGEST_ATTACH: usize = 4096;

#[derive(Debug, Clone, Default)]
pub(super) struct Facts {
    pub(super) agent: String,
    pub(super) conversation_id: Option<String>,
    pub(super) attach: Option<String>,
    pub(super) usage: Usage,
    pub(super) has_started: bool,
    calls: Vec<Call>,
}

#[derive(Debug, Clone)]
struct Call {
    id: String,
    name: String,
    is_awaited: bool,
}

impl Facts {
    pub(super) fn new(agent: String, conversation_id: Option<&str>) -> Self {
        Self { agent, conversation_id: conversation_id.and_then(kept), ..Self::default() }
    }

    pub(super) fn begin_attempt(&mut self, record: &Record) {
        let begun = Self::new(record.agent.clone(), record.conversation_id.as_deref());
        *self = Self { usage: record.usage, has_started: self.has_started, ..begun };
    }

    /// Returns whether the list should show it at once.
    pub(super) fn note(&mut self, event: &RunEvent) -> bool {
        let RunEvent::Worker(event) = event else { return matches!(event, RunEvent::State(_)) };
        match event {
            Event::Conversation { id } if id.len() <= LONGEST_ID => self.conversation_id = kept(id),
            Event::Terminal { attach } if attach.len() <= LONGEST_ATTACH => {
                self.attach = Some(attach.clone());
            }
            Event::TurnStarted => self.has_started = true,
            Event::Usage(usage) => self.usage += *usage,
            Event::ToolStarted(call) if call.id.len() <= LONGEST_ID => {
                self.calls.retain(|earlier| earlier.id != call.id);
                self.calls.drain(..(self.calls.len() + 1).saturating_sub(MOST_CALLS));
                let (id, name) = (call.id.clone(), name_of(call).to_owned());
                self.calls.push(Call { id, name, is_awaited: true });
            }
            Event::ToolYielded { id } | Event::ToolPolled { id } => {
                for call in self.calls.iter_mut().filter(|call| call.id == *id) {
                    call.is_awaited = matches!(event, Event::ToolPolled { .. });
                }
            }
            Event::ToolFinished { id, .. } => self.calls.retain(|call| call.id != *id),
            _ => return false,
        }
        true
    }

    /// The newest call that is awaited, or else the newest in the background.
    pub(super) fn tool(&self) -> Option<&str> {
        self.calls.iter().max_by_key(|call| call.is_awaited).map(|call| &*call.name)
    }
}

fn kept(id: &str) -> Option<String> {
    (id.len() <= LONGEST_ID).then(|| id.to_owned())
}

/// Some agents name a call by a title, which may quote its arguments. Such a call goes by its kind.
fn name_of(call: &ToolCall) -> &str {
    let marks = if call.kind == ToolKind::Command { "_-:+." } else { "_-:" };
    let is_plain = (1..=LONGEST_NAME).contains(&call.name.len())
        && call.name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    match call.kind {
        _ if is_plain => &call.name,
        ToolKind::Command => "command",
        ToolKind::Subagent => "subagent",
        ToolKind::Compaction => "compaction",
        ToolKind::Hook => "hook",
        ToolKind::Other => "tool",
    }
}
