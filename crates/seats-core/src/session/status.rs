//! Where a pass stands now, as opposed to what has been said in it.

use std::time::Duration;

use serde::Serialize;

use crate::contract::record::millis;

/// Where a pass stands. [`Chat::follow`](super::Chat::follow) gives one for each change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChatStatus {
    /// Grows with each change to the status or the transcript. It is never 0 in a real pass.
    pub revision: u64,
    /// What the pass is doing.
    pub stage: ChatStage,
    /// Who first closed the chat to new messages. The host has, if the pass is not a session.
    pub ended_by: Option<EndedBy>,
    /// Who first cancelled the pass, if that came in time to stop its actions.
    pub cancelled_by: Option<EndedBy>,
    /// The time until the idle timeout, while it runs.
    #[serde(rename = "idle_left_ms", with = "millis::optional")]
    pub idle_left: Option<Duration>,
    /// Whether it is time to warn of the idle timeout: its last minute, or half if that is less.
    pub times_out_soon: bool,
}

/// What a pass is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChatStage {
    /// It has yet to look at the queue.
    #[default]
    Starting,
    /// It waits for an earlier pass, or for that pass's processes.
    Queued,
    /// The agent is in a turn.
    Working,
    /// The agent has answered everything.
    Listening,
    /// The agent is writing its handback.
    HandingBack,
    /// The executor has the handback, so it is too late to cancel.
    Executing,
    /// Nothing more will happen.
    Over,
}

/// Who ended or cancelled a pass.
///
/// In JSON it is `{"kind": "operator", "name": "..."}`, or just `{"kind": "host"}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndedBy {
    /// A [`Chat`](super::Chat) that has no name.
    Host,
    /// A [named](super::Chat::named) chat.
    #[non_exhaustive]
    Operator {
        /// Its name.
        name: String,
    },
    /// The idle timeout.
    IdleTimeout,
}
