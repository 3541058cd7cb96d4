//! Makes items of a run's events, and sees that each call and request has an end.

use std::collections::VecDeque;

use crate::contract::event::{DeltaKind, Event, RetryCause, ToolCall, ToolKind};
use crate::contract::failure::Failure;
use crate::contract::transcript::{
    Answered, CallKind, CallStatus, ConversationInfo, Item, Recovery, RecoveryStep, StateChange,
    Text, ToolFinished, ToolOutput, ToolStarted, UsageReport, Warned,
};
use crate::supervise::events::RunEvent;

/// Past this many, the oldest is forgotten.
const MOST_OPEN: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Items {
    /// Whether the worker reports items of its own.
    pub(super) are_reported: bool,
    /// Each open call, and the status that its end must have if that is known already.
    calls: VecDeque<(String, Option<CallStatus>)>,
    requests: VecDeque<String>,
    last_failure: Option<Failure>,
}

impl Items {
    pub(super) fn of(&mut self, event: &RunEvent) -> Option<Item> {
        Some(match event {
            RunEvent::Worker(event) => return self.of_worker(event),
            RunEvent::State(state) => Item::State(StateChange { state: *state }),
            RunEvent::Answered { approval, answer, .. } => {
                if let Some(call) = approval.call.as_ref().filter(|_| answer.is_refusal()) {
                    self.will_end_as(call, CallStatus::Denied);
                }
                Item::Answer(Answered { id: approval.id.clone(), answer: Some(answer.clone()) })
            }
            RunEvent::Warned { warning, detail } => {
                Item::Warning(Warned { warning: warning.clone(), detail: detail.clone() })
            }
            RunEvent::Nudged | RunEvent::NudgedForRepeating => {
                Item::Recovery(recovery(RecoveryStep::Nudge, None))
            }
            RunEvent::ToolStopped(diagnosis) => Item::Recovery(Recovery {
                diagnosis: Some(diagnosis.clone()),
                ..recovery(RecoveryStep::StopTool, None)
            }),
            RunEvent::Retrying { after } => Item::Recovery(Recovery {
                after: Some(*after),
                ..recovery(RecoveryStep::Retry, self.last_failure.take())
            }),
            RunEvent::HandingOff { agent, failure } => Item::Recovery(Recovery {
                agent: Some(agent.clone()),
                ..recovery(RecoveryStep::HandOff, Some(failure.clone()))
            }),
            RunEvent::Queued { failure } => {
                Item::Recovery(recovery(RecoveryStep::Wait, failure.clone()))
            }
            RunEvent::Stopping { failure } => {
                self.last_failure.clone_from(failure);
                return None;
            }
            RunEvent::Started { .. } | RunEvent::Missed(_) => return None,
        })
    }

    fn of_worker(&mut self, event: &Event) -> Option<Item> {
        let text = |text: &str| Text::new(text, None);
        Some(match event {
            Event::Delta { text: piece, .. } if piece.is_empty() => return None,
            Event::Delta { kind: DeltaKind::Text, text: piece } => Item::Delta(text(piece)),
            Event::Delta { kind: DeltaKind::Reasoning, text: piece } => {
                Item::ReasoningDelta(text(piece))
            }
            Event::ApprovalRequested(approval) => Item::Request(Box::new(approval.clone())),
            Event::ApprovalWithdrawn { id } if self.requests.contains(id) => {
                Item::Answer(Answered { id: id.clone(), answer: None })
            }
            Event::Notice { text: notice } | Event::Undelivered { reason: notice } => {
                Item::Notice(text(notice))
            }
            Event::Denied(request) => {
                Item::Notice(text(&format!("the agent's own settings refused: {request}")))
            }
            Event::Retry { cause, delay } => {
                let failure = match cause {
                    RetryCause::Error(failure) => Some(failure.clone()),
                    RetryCause::Silence | RetryCause::Unstated => None,
                };
                let retry = recovery(RecoveryStep::ProviderRetry, failure);
                Item::Recovery(Recovery { after: Some(*delay), ..retry })
            }
            _ if self.are_reported => return None,
            Event::Conversation { id } => Item::Conversation(ConversationInfo::new(id, None)),
            Event::Message { text: message } => Item::Message(text(message)),
            Event::ToolStarted(call) => Item::ToolStarted(started(call)),
            Event::ToolOutput { id, text } if !text.is_empty() => {
                Item::ToolOutput(ToolOutput::new(id, text))
            }
            Event::ToolFailed { id } => {
                self.will_end_as(id, CallStatus::Failed);
                return None;
            }
            Event::ToolFinished { id, output } => {
                Item::ToolFinished(ToolFinished::new(id, CallStatus::Ok, output))
            }
            Event::Usage(usage) => Item::Usage(UsageReport::new(*usage)),
            _ => return None,
        })
    }

    /// Notes what an item opens or closes. A call that was refused ends as denied, whatever the
    /// agent calls it.
    pub(super) fn follow(&mut self, item: &mut Item) {
        match item {
            Item::ToolStarted(call) => remember(&mut self.calls, (call.id.clone(), None)),
            Item::ToolFinished(call) => {
                let index = self.calls.iter().position(|(id, _)| *id == call.id);
                if let Some((_, Some(status))) = index.and_then(|index| self.calls.remove(index)) {
                    call.status = status;
                }
            }
            Item::Request(approval) => remember(&mut self.requests, approval.id.clone()),
            Item::Answer(answered) => self.requests.retain(|id| *id != answered.id),
            _ => {}
        }
    }

    /// The ends of all that is still open.
    pub(super) fn endings(&self) -> Vec<Item> {
        let unanswered = |id: &String| Item::Answer(Answered { id: id.clone(), answer: None });
        let calls =
            self.calls.iter().map(|(id, _)| ToolFinished::new(id, CallStatus::Interrupted, ""));
        self.requests.iter().map(unanswered).chain(calls.map(Item::ToolFinished)).collect()
    }

    fn will_end_as(&mut self, call: &str, status: CallStatus) {
        if let Some((_, known)) = self.calls.iter_mut().find(|(id, _)| id == call) {
            known.get_or_insert(status);
        }
    }
}

fn recovery(step: RecoveryStep, failure: Option<Failure>) -> Recovery {
    Recovery { step, failure, after: None, agent: None, diagnosis: None }
}

fn started(call: &ToolCall) -> ToolStarted {
    let kind = match call.kind {
        ToolKind::Command => CallKind::Execute,
        ToolKind::Subagent => CallKind::Subagent,
        ToolKind::Compaction => CallKind::Think,
        ToolKind::Hook => CallKind::Hook,
        ToolKind::Other => CallKind::Other,
    };
    let mut started = ToolStarted::new(&call.id, kind, &call.name);
    started.parent.clone_from(&call.subagent);
    match serde_json::from_str::<serde_json::Value>(&call.input) {
        Ok(input) if input.is_object() => started.input = Some(input),
        _ if call.input.is_empty() => {}
        _ if call.kind == ToolKind::Command => started.command = Some(call.input.clone()),
        _ => started.input = Some(call.input.as_str().into()),
    }
    started
}

fn remember<T>(open: &mut VecDeque<T>, entry: T) {
    if open.len() == MOST_OPEN {
        open.pop_front();
    }
    open.push_back(entry);
}
