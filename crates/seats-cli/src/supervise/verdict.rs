//! How a pass ended, in words and as an exit code.

use seats_core::FailureKind;
use seats_core::session::{Handback, SessionError};
use serde::Serialize;

use super::terminal::inert_lines;
use crate::console;

#[derive(Clone, Serialize)]
pub(super) struct Verdict {
    text: String,
    exit_code: u8,
}

impl Verdict {
    pub(super) fn of(ended: Result<Handback, SessionError>) -> Self {
        let (text, exit_code) = match ended {
            Ok(Handback { outcome, .. }) => (outcome.to_string(), outcome.exit_code()),
            Err(error) => (error.to_string(), exit_code(&error)),
        };
        Self { text, exit_code }
    }

    /// What was done stands, so the exit code tells of it even if the words are lost.
    pub(super) fn print(self) -> u8 {
        match self.exit_code {
            0 => console::print(&inert_lines("", &self.text)).unwrap_or_else(console::say),
            _ => inert_lines("", &self.text).lines().for_each(console::say),
        }
        self.exit_code
    }
}

fn exit_code(error: &SessionError) -> u8 {
    match error {
        SessionError::CoolingDown { .. } => 0,
        SessionError::Cancelled => FailureKind::Cancelled.exit_code(),
        SessionError::Turn(failure) => failure.kind().exit_code(),
        _ => 1,
    }
}
