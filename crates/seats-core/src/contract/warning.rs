//! What an `ok` would otherwise hide.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A reason to look at a run, whatever its outcome. It displays and serialises as a fixed word,
/// such as `every_command_failed`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// The agent kept making the same calls, though their results differed.
    Repeating,
    /// The agent ran shell commands, and all of them failed.
    EveryCommandFailed,
    /// The agent asked a question or proposed a plan, and went on without an answer.
    QuestionUnanswered,
    /// The CLI is older than any version that passes seats' tests.
    UntestedVersion,
    /// The CLI sent a message, or ended its turn, in a way that seats does not know.
    ProtocolDrift,
    /// seats could not see a tool's processes, as with a remote worker, so silent work was not seen.
    EvidenceBlind,
    /// A sink failed or stopped taking lines, so the transcript that it has is not whole.
    TranscriptIncomplete,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
