//! A turn whose reply has yet to be delivered.

use std::fmt;

use super::line::{TurnLine, TurnOutcome};
use super::log::{self, TurnLog};
use super::trouble::Troubles;

/// A turn whose reply has yet to be delivered. Deliver the reply, and then [`finish`](Self::finish)
/// with what became of it.
///
/// A turn that is dropped unfinished is logged as [`TurnOutcome::ReplyLost`].
#[must_use = "a turn that is not finished is logged as a lost reply"]
pub struct Turn {
    pub(super) reply: String,
    pub(super) entry: Entry,
}

impl Turn {
    /// The agent's last message.
    pub fn reply(&self) -> &str {
        &self.reply
    }

    /// Writes the turn's line. A failed write is only reported, to
    /// [`on_trouble`](super::TurnRunner::on_trouble) and as a `tracing` warning.
    pub async fn finish(self, outcome: TurnOutcome) {
        self.entry.write(outcome).await;
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").finish_non_exhaustive()
    }
}

/// A line that is written exactly once: by `write` with the given outcome, or else on drop with the
/// outcome that it already has.
#[derive(Default)]
pub(super) struct Entry(pub(super) Option<(TurnLog, TurnLine, Troubles)>);

impl Entry {
    pub(super) async fn write(mut self, outcome: TurnOutcome) {
        if let Some((log, line, troubles)) = self.0.take() {
            let written = log::write(move || log.append(&line.ending_now(outcome))).await;
            troubles.check("write the turn log", written);
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // One short append, here and now: a runtime that is shutting down would drop a task.
        if let Some((log, line, troubles)) = self.0.take() {
            let outcome = line.outcome.clone();
            troubles.check("write the turn log", log.append(&line.ending_now(outcome)));
        }
    }
}
