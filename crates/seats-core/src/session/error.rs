//! Why a request or a message was refused, or a pass failed.

use std::time::Duration;

use super::{Chat, Supervisor};
use crate::contract::failure::Failure;
use crate::support::journal::JournalError;

/// Why a request or a message was refused, or a pass gave no [`Handback`](super::Handback).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// A scheduled pass was skipped because of the cooldown. Nothing went wrong.
    #[error("skipped: the cooldown has {}s to go; an explicit request skips it", left.as_secs())]
    CoolingDown {
        /// How much of the cooldown is left.
        left: Duration,
    },
    /// Only a session can choose its agent.
    #[error("a profile is for a session; ask for a session, or leave the profile out")]
    ProfileWithoutSession,
    /// The supervisor has no such profile.
    #[error("there is no profile {name:?}; the profiles are {known:?}")]
    UnknownProfile {
        /// The one that was asked for.
        name: String,
        /// The profiles that exist.
        known: Vec<String>,
    },
    /// The idle timeout is out of range.
    #[error("the idle timeout must be from 1 to 60 minutes")]
    BadIdleTimeout,
    /// A session needs an agent that can resume a conversation, and that reports the conversation's
    /// id.
    #[error("{0} cannot resume its conversation, so it cannot hold a session; use another agent")]
    CannotResume(String),
    /// [`Supervisor::MOST_WAITING`] requests wait already.
    #[error("{} requests are waiting already; try again later", Supervisor::MOST_WAITING)]
    QueueFull,
    /// The message is blank, or longer than [`Chat::LONGEST_MESSAGE`].
    #[error("a message must have some text, and at most {} bytes", Chat::LONGEST_MESSAGE)]
    BadMessage,
    /// [`Chat::MOST_UNREAD`] messages wait already.
    #[error("the agent has yet to read {} messages; wait for its reply", Chat::MOST_UNREAD)]
    TooManyMessages,
    /// The session is ending or over, or the pass is not a session.
    #[error("the agent takes no more messages; start a new session")]
    Closed,
    /// The host cancelled, and nothing was applied.
    #[error("cancelled; nothing was applied")]
    Cancelled,
    /// A turn failed, and nothing was applied.
    #[error("{0}; nothing was applied")]
    Turn(#[source] Failure),
    /// The journal failed.
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The [template](Supervisor::template) has an option that a supervising agent cannot have.
    #[error("a supervising agent cannot have {0}; take that out of the template")]
    BadTemplate(&'static str),
}
