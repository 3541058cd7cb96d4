//! What a run's attempts tell each other. It is the heartbeat's details, so Temporal stores it.

use std::time::SystemTime;

use seats_core::recovery::{Next, Spent};
use seats_core::{Event, Record, RunEvent, State, ToolKind};
use serde::{Deserialize, Serialize};

use super::reply::keep_within_limit;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub(super) host: String,
    pub(super) state: Option<State>,
    pub(super) conversation_id: Option<String>,
    /// Whether that conversation holds work that is worth resuming.
    pub(super) model_spoke: bool,
    /// Whether a turn has begun on this host.
    pub(super) has_begun: bool,
    /// How many attempts in a row have resumed the conversation, and got no message or call.
    pub(super) vain_resumes: u32,
    /// Whether the present attempt's agent does.
    #[serde(skip)]
    pub(super) reports_cost: bool,
    /// When the first attempt began, on the server's clock.
    pub(super) began: Option<SystemTime>,
    #[serde(flatten)]
    pub(super) spent: Spent,
}

impl Progress {
    /// A conversation is in its host's files, so no other can resume it.
    pub(super) fn next_attempt(mut self, host: &str) -> Self {
        self.has_begun &= self.host == host;
        if self.host != host || !self.model_spoke {
            (self.conversation_id, self.model_spoke, self.vain_resumes) = (None, false, 0);
        } else {
            self.vain_resumes = self.vain_resumes.saturating_add(1);
        }
        self.spent.attempts = self.spent.attempts.saturating_add(1);
        Self { host: host.to_owned(), state: None, ..self }
    }

    /// What the next attempt starts from. `record` counts the earlier attempts too.
    pub(super) fn after(self, record: &Record, next: &Next) -> Self {
        let mut spent = Spent::by(record);
        (spent.attempts, spent.duration) = (self.spent.attempts, self.spent.duration);
        let model_spoke = self.model_spoke && !matches!(next, Next::StartAfresh { .. });
        Self { spent, model_spoke, ..self }
    }

    pub(super) fn follow(&mut self, event: &RunEvent) {
        match event {
            RunEvent::State(state) => self.state = Some(*state),
            RunEvent::ToolStopped(diagnosis) => {
                self.spent.stopped_tools.push((**diagnosis).clone());
                keep_within_limit(&mut self.spent.stopped_tools);
            }
            RunEvent::Worker(Event::Conversation { id }) => self.conversation_id = Some(id.clone()),
            RunEvent::Worker(Event::TurnStarted) => self.has_begun = true,
            RunEvent::Worker(Event::Usage(more)) => {
                self.spent.usage += *more;
                self.spent.cost_is_partial =
                    self.reports_cost && more.leaves_cost_partial(self.spent.cost_is_partial);
            }
            RunEvent::Worker(Event::ToolStarted(call)) if call.kind == ToolKind::Hook => {}
            RunEvent::Worker(Event::Delta { .. }) => self.model_spoke = true,
            RunEvent::Worker(Event::Message { .. } | Event::ToolStarted(_)) => {
                (self.model_spoke, self.vain_resumes) = (true, 0);
            }
            _ => {}
        }
    }
}
