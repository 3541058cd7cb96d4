//! What a trial shows.

use std::fmt;

use seats_core::{Cause, Diagnosis, Outcome};

use super::program::{BLOCKED_STALL, TOOL_STALL, Truth};
use super::trial::Trial;

/// How the cause that seats gave compares with the truth.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grade {
    Right,
    Unknown,
    Wrong,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// The call ended by itself.
    Finished,
    AtShorterWindow,
    AtFullWindow,
    /// seats ended the turn, not the tool.
    TurnFailed,
    /// The call outlasted the horizon.
    NotStopped,
}

impl Trial<'_> {
    pub(super) fn diagnosis(&self) -> Option<&Diagnosis> {
        let record = &self.record;
        record.stopped_tools.first().or(record.diagnosis.as_ref()).or(self.at_horizon.as_ref())
    }

    pub(super) fn cause(&self) -> Cause {
        self.diagnosis().map(|diagnosis| diagnosis.cause).unwrap_or_default()
    }

    /// `None` for a healthy program.
    pub(super) fn grade(&self) -> Option<Grade> {
        let Truth::Hangs(causes) = self.program.truth else { return None };
        Some(match self.cause() {
            Cause::Unknown => Grade::Unknown,
            cause if causes.contains(&cause) => Grade::Right,
            _ => Grade::Wrong,
        })
    }

    pub(super) fn ending(&self) -> Ending {
        match (self.record.stopped_tools.is_empty(), self.record.outcome) {
            (false, _) if self.record.quiet.tool < Some(TOOL_STALL) => Ending::AtShorterWindow,
            (false, _) => Ending::AtFullWindow,
            (true, Outcome::Ok) => Ending::Finished,
            (true, Outcome::Cancelled) => Ending::NotStopped,
            (true, _) => Ending::TurnFailed,
        }
    }

    /// Whether the program did what its label says. If not, the trial shows nothing about seats.
    pub(super) fn is_valid(&self) -> bool {
        match self.ending() {
            Ending::Finished => self.has_succeeded && self.took > BLOCKED_STALL,
            Ending::TurnFailed => self.record.diagnosis.is_some(),
            _ => true,
        }
    }

    /// Whether it counts against seats, or its stop was not followed by a good turn.
    pub(super) fn is_miss(&self) -> bool {
        match self.grade() {
            Some(grade) => grade != Grade::Right || !self.went_on(),
            None => self.ending() != Ending::Finished,
        }
    }

    /// Whether the model was told of a stopped tool, and its turn then finished.
    pub(super) fn went_on(&self) -> bool {
        self.was_told && self.record.outcome == Outcome::Ok
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Finished => "finished",
            Self::AtShorterWindow => "shorter window",
            Self::AtFullWindow => "full window",
            Self::TurnFailed => "turn failed",
            Self::NotStopped => "not stopped",
        })
    }
}
