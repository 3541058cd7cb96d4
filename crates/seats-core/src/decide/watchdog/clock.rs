//! The clock that windows run on. It stands still while the supervisor does.

use std::time::Duration;

/// Waking this long after the alarm means that the supervisor was frozen, not merely busy.
pub(super) const FROZEN_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub(super) struct StallClock {
    /// Time since the worker started.
    pub(super) real: Duration,
    /// The same, less the time spent frozen.
    pub(super) now: Duration,
    alarm: Option<Duration>,
}

impl StallClock {
    pub(super) fn advance(&mut self, real: Duration) {
        // The time until a missed alarm counts, or a supervisor that is always late would count none.
        let missed_alarm = self.alarm.take_if(|alarm| real > *alarm + FROZEN_AFTER);
        self.now += missed_alarm.unwrap_or(real).saturating_sub(self.real);
        self.real = self.real.max(real);
    }

    /// Notes that the next reading is due at this time on the stall clock; returns the real time.
    pub(super) fn set_alarm(&mut self, at: Option<Duration>) -> Option<Duration> {
        self.alarm = at.map(|at| self.real_time_of(at));
        self.alarm
    }

    pub(super) fn real_time_of(&self, at: Duration) -> Duration {
        (self.real - self.now) + at
    }
}
