//! What a run's attempts tell each other. It is the heartbeat's details, so Temporal stores it.

use std::time::{Duration, SystemTime};

use seats_core::{Event, Record, RunEvent, State, Usage};
use serde::{Deserialize, Serialize};

use crate::request::RunRequest;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub(super) host: String,
    pub(super) state: Option<State>,
    pub(super) conversation_id: Option<String>,
    /// Whether that conversation holds work that is worth resuming.
    pub(super) model_spoke: bool,
    /// When the first attempt began, on the server's clock.
    pub(super) began: Option<SystemTime>,
    #[serde(flatten)]
    pub(super) spent: Spent,
}

impl Progress {
    /// A conversation is in its host's files, so no other can resume it.
    pub(super) fn next_attempt(mut self, host: &str) -> Self {
        if self.host != host || !self.model_spoke {
            (self.conversation_id, self.model_spoke) = (None, false);
        }
        self.spent.attempts = self.spent.attempts.saturating_add(1);
        Self { host: host.to_owned(), state: None, ..self }
    }

    pub(super) fn follow(&mut self, event: &RunEvent) {
        match event {
            RunEvent::State(state) => self.state = Some(*state),
            RunEvent::Worker(Event::Conversation { id }) => self.conversation_id = Some(id.clone()),
            RunEvent::Worker(Event::Usage(more)) => self.spent.usage += *more,
            RunEvent::Worker(
                Event::Delta { .. } | Event::Message { .. } | Event::ToolStarted(_),
            ) => {
                self.model_spoke = true;
            }
            _ => {}
        }
    }
}

/// What earlier attempts have used up.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Spent {
    pub(super) attempts: u32,
    pub(super) usage: Usage,
    pub(super) duration: Duration,
}

impl Spent {
    pub(super) fn by(record: &Record) -> Self {
        Self { attempts: record.attempts, usage: record.usage, duration: record.duration }
    }

    pub(super) fn add_to(self, record: &mut Record) {
        record.attempts = record.attempts.saturating_add(self.attempts);
        record.usage += self.usage;
        record.duration = record.duration.saturating_add(self.duration);
    }

    /// The request with what is left of its caps and its wall clock, or `None` if that has run out.
    pub(super) fn deduct_from(self, request: RunRequest) -> Option<RunRequest> {
        let Usage { input_tokens, output_tokens, cost_usd, turns, .. } = self.usage;
        let tokens = input_tokens.unwrap_or(0).saturating_add(output_tokens.unwrap_or(0));
        let time_left = request.wall_clock().map(|limit| limit.saturating_sub(self.duration));
        (time_left != Some(Duration::ZERO)).then(|| RunRequest {
            timeout: Some(time_left.unwrap_or_default().into()),
            max_turns: request.max_turns.map(|cap| cap.saturating_sub(turns.unwrap_or(0))),
            max_tokens: request.max_tokens.map(|cap| cap.saturating_sub(tokens)),
            max_cost_usd: request.max_cost_usd.map(|cap| (cap - cost_usd.unwrap_or(0.0)).max(0.0)),
            ..request
        })
    }
}
