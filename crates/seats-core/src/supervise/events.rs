//! What a run tells its subscribers.

use std::time::Duration;

use crate::contract::approval::{Answer, Approval, Decision};
use crate::contract::diagnosis::Diagnosis;
use crate::contract::event::Event;
use crate::contract::failure::Failure;
use crate::contract::state::State;
use crate::contract::warning::Warning;
use crate::support::feed::Item;
use crate::support::text::json_size;

/// Something that happened in a run: what the worker did, or what the supervisor did about it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RunEvent {
    /// A worker has started.
    #[non_exhaustive]
    Started {
        /// Counts from 1.
        attempt: u32,
        /// The adapter's name.
        agent: String,
    },
    /// The worker reported this.
    Worker(Event),
    /// The state changed.
    State(State),
    /// An approval request was answered.
    #[non_exhaustive]
    Answered {
        /// The request.
        approval: Approval,
        /// Whether the agent got what it asked for.
        decision: Decision,
        /// The whole answer.
        answer: Answer,
    },
    /// The record gained a warning.
    #[non_exhaustive]
    Warned {
        /// The word in the record.
        warning: Warning,
        /// What happened, for a person to read.
        detail: String,
    },
    /// The worker stalled, and was interrupted and told to carry on.
    Nudged,
    /// The worker was [repeating](Warning::Repeating) itself, and was told so.
    NudgedForRepeating,
    /// The attempt is over, and its worker is being stopped.
    #[non_exhaustive]
    Stopping {
        /// Why, unless it succeeded.
        failure: Option<Failure>,
    },
    /// The same agent will try again.
    #[non_exhaustive]
    Retrying {
        /// The pause before it does.
        after: Duration,
    },
    /// The fallback is taking over.
    #[non_exhaustive]
    HandingOff {
        /// The fallback's name.
        agent: String,
        /// Why.
        failure: Failure,
    },
    /// This subscriber fell behind, and missed this many events.
    Missed(u64),
    /// A stalled command is being [stopped](crate::StallPolicy::stop_tools), and the turn goes on.
    ToolStopped(Box<Diagnosis>),
    /// The run waits for its [account](crate::account), with no worker. This comes again if the
    /// reason changes.
    #[non_exhaustive]
    Queued {
        /// What the account's runs have met. `None` if this one waits only for its turn to start.
        failure: Option<Failure>,
    },
}

impl Item for RunEvent {
    fn size(&self) -> usize {
        match self {
            Self::Worker(event) => event.size(),
            Self::Answered { approval, .. } => approval.size(),
            Self::ToolStopped(diagnosis) => json_size(diagnosis),
            _ => 0,
        }
    }

    fn missed(count: u64) -> Self {
        Self::Missed(count)
    }
}
