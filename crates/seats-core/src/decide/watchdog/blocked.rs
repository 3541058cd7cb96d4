//! Tells when quiet commands are blocked for good, and so get the shorter window.
//!
//! One inspection may catch a passing state. So they must be found blocked halfway through that
//! window and again at its end, with no work in between.

use std::time::Duration;

use super::countdown::Countdown;
use crate::contract::diagnosis::Cause;
use crate::contract::evidence::{Inspection, QuietCommand};

#[derive(Debug, Default)]
pub(super) struct Inspections {
    /// The latest one's time, and its commands.
    latest: Option<(Duration, Vec<QuietCommand>)>,
    /// Since when every inspection has found them blocked.
    blocked_since: Option<Duration>,
    /// The start of the wait whose shorter window has run out.
    expired_from: Option<Duration>,
}

impl Inspections {
    /// One follows a probe: the first past the middle of the shorter window, and each past its end.
    pub(super) fn is_due(&self, countdown: Countdown, probed_at: Duration) -> bool {
        let Some(window) = countdown.blocked_window else { return false };
        let (middle, end) = (countdown.from + window / 2, countdown.from + window);
        let needed_from = if probed_at < end { middle } else { probed_at };
        probed_at >= middle && !self.has_one_from(needed_from)
    }

    pub(super) fn has_one_from(&self, time: Duration) -> bool {
        self.latest.as_ref().is_some_and(|(at, _)| *at >= time)
    }

    pub(super) fn note(&mut self, inspection: Inspection, is_blocked: bool, countdown: Countdown) {
        let earlier = self.blocked_since.filter(|since| *since > countdown.from);
        // Half the window, less the lateness of the first inspection.
        let is_long_enough = |(since, window): (Duration, Duration)| {
            countdown.now >= (countdown.from + window).max(since + window * 2 / 5)
        };
        let has_expired =
            is_blocked && earlier.zip(countdown.blocked_window).is_some_and(is_long_enough);
        self.expired_from = has_expired.then_some(countdown.from);
        self.blocked_since = is_blocked.then(|| earlier.unwrap_or(countdown.now));
        self.latest = Some((countdown.now, inspection.commands));
    }

    /// The count of blocked inspections starts again.
    pub(super) fn doubt(&mut self) {
        (self.blocked_since, self.expired_from) = (None, None);
    }

    pub(super) fn has_expired(&self, from: Duration) -> bool {
        self.expired_from == Some(from)
    }

    pub(super) fn take_stoppable(&mut self) -> Vec<QuietCommand> {
        let Some((_, commands)) = &mut self.latest else { return Vec::new() };
        commands.drain(..).filter(|command| command.stop_id.is_some()).collect()
    }
}

/// Whether the awaited commands are all blocked. One that is not may yet need the others, as a
/// test needs its server.
pub(super) fn are_worth_stopping(commands: &[QuietCommand]) -> bool {
    commands.iter().all(|command| command.is_blocked)
        && commands.iter().any(|command| command.stop_id.is_some())
}

/// Whether each of this many background calls was found, and only listens or watches.
pub(super) fn only_listen_or_watch(commands: &[QuietCommand], calls: usize) -> bool {
    let is_idle = |command: &QuietCommand| {
        command.is_blocked && matches!(command.diagnosis.cause, Cause::Server | Cause::Watch)
    };
    let found = commands.iter().filter(|command| !command.command_line.is_empty()).count();
    found >= calls && commands.iter().all(is_idle)
}
