//! The actions that a tick can take.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a tick did. It displays and serialises as `hand_off` and so on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TickAction {
    /// Nothing: the pipeline has not begun, has stopped, or is done.
    None,
    /// Started the worker.
    Start,
    /// Nothing yet.
    Wait,
    /// Told a stalled worker to carry on.
    Nudge,
    /// Started the phase again, with a fresh worker.
    Restart,
    /// Gave the phase to the fallback.
    HandOff,
    /// Stopped a worker that had written its receipt but did not exit.
    Finish,
    /// Started the gates.
    Verify,
    /// Marked the phase done, and started the next.
    Advance,
    /// Stopped the pipeline, with the evidence.
    Stop,
    /// Left the next step to a person.
    Escalate,
}

impl fmt::Display for TickAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
