//! What a run's attempts tell each other. It is the heartbeat's details, so Temporal stores it.

use std::time::SystemTime;

use seats_core::recovery::Spent;
use seats_core::{Event, RunEvent, State};
use serde::{Deserialize, Serialize};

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
