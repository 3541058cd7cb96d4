//! What a pair tells its host.

use super::messages::Steer;
use crate::supervise::RunEvent;
use crate::support::feed::Item;

/// Something that happened in a pair.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "nearly every event is the large one")]
pub enum PairEvent {
    /// An event from one of the pair's runs.
    #[non_exhaustive]
    Run {
        /// The worker's name, or its follow-up's.
        subject: String,
        /// What happened.
        event: RunEvent,
    },
    /// An observer steered a worker. This is not part of the work: show it to people, but keep it
    /// out of an agent's context and memory.
    #[non_exhaustive]
    Supervision {
        /// The observer's name.
        observer: String,
        /// What it asked for, with the subject filled in.
        steer: Steer,
    },
    /// This subscriber fell behind, and missed this many events.
    Missed(u64),
}

impl Item for PairEvent {
    fn size(&self) -> usize {
        match self {
            Self::Run { event, .. } => event.size(),
            Self::Supervision { steer, .. } => steer.reason.len() + steer.guidance.len(),
            Self::Missed(_) => 0,
        }
    }

    fn missed(count: u64) -> Self {
        Self::Missed(count)
    }
}
