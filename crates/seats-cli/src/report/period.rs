//! The time that a report covers, and how its turns are spread over it.

use std::time::SystemTime;

use jiff::Timestamp;
use seats_core::turns::TurnOutcome;

/// Includes its end and not its start, so that consecutive reports count each turn once.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub(super) since: Timestamp,
    pub(super) until: Timestamp,
}

impl Period {
    /// Where a time falls, from 0 to 1, if it is within the period.
    pub(super) fn position(self, time: SystemTime) -> Option<f64> {
        let time = Timestamp::try_from(time).ok()?;
        let elapsed = |time: Timestamp| time.duration_since(self.since).as_secs_f64();
        (self.since < time && time <= self.until).then(|| elapsed(time) / elapsed(self.until))
    }

    /// Its start and its end, for people.
    pub(super) fn ends(self) -> [String; 2] {
        [self.since, self.until].map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
    }
}

/// The turns in each of a period's equal slices.
pub(super) struct Timeline(pub(super) [Slice; Self::SLICES]);

#[derive(Clone, Copy, Default)]
pub(super) struct Slice {
    pub(super) turns: u64,
    pub(super) ok: u64,
}

impl Timeline {
    pub(super) const SLICES: usize = 48;

    pub(super) fn new() -> Self {
        Self([Slice::default(); Self::SLICES])
    }

    pub(super) fn add(&mut self, position: f64, outcome: &TurnOutcome) {
        let slice = &mut self.0[((position * Self::SLICES as f64) as usize).min(Self::SLICES - 1)];
        slice.turns += 1;
        slice.ok += u64::from(outcome.is_ok());
    }
}
