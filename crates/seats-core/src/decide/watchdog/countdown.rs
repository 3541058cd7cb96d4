//! The arithmetic of one wait: how idle it is, and when to look at it again.

use std::time::Duration;

use super::clock::FROZEN_AFTER;
use crate::contract::observation::Wait;

/// A quiet worker is looked at this often in a window. One look to notice work and one to wait
/// for the last probe together add a tenth to the window at most.
const LOOKS_PER_WINDOW: u32 = 20;
const SHORTEST_LOOK: Duration = Duration::from_millis(1);

/// The present wait, on the stall clock.
#[derive(Clone, Copy)]
pub(super) struct Countdown {
    pub(super) wait: Wait,
    pub(super) since: Duration,
    pub(super) now: Duration,
    /// The window's length and its end, unless it is off.
    pub(super) window: Option<(Duration, Duration)>,
}

impl Countdown {
    /// Half windows without progress.
    pub(super) fn idle_streak(self) -> u64 {
        let Some((length, deadline)) = self.window else { return 0 };
        let idle = (self.now + length).saturating_sub(deadline);
        (2 * idle.as_nanos() / length.as_nanos()).try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn is_expired(self) -> bool {
        !self.ends_after(self.now)
    }

    pub(super) fn ends_after(self, time: Duration) -> bool {
        self.window.is_none_or(|(_, deadline)| deadline > time)
    }

    /// The time between regular looks, which bounds how much of a freeze goes unnoticed.
    pub(super) fn look(self) -> Option<Duration> {
        self.window.map(|(length, _)| (length / LOOKS_PER_WINDOW).max(SHORTEST_LOOK))
    }

    /// The next regular look, or the next change of state if that comes first.
    pub(super) fn next_look(self) -> Option<Duration> {
        let (length, deadline) = self.window?;
        // Looking more often than a freeze can be noticed would only cost wake-ups.
        let times = [self.now + self.look()?.max(FROZEN_AFTER), deadline - length / 2, deadline];
        times.into_iter().filter(|at| *at > self.now).min()
    }

    /// Whether a probe now is the first since the worker fell quiet, and on time. What it finds may
    /// be the work behind that last output, and the next look will see any work that goes on.
    pub(super) fn is_first_look(self, probed_at: Duration) -> bool {
        let from = self.probes_from();
        let is_first = probed_at < from || probed_at.is_zero();
        is_first && self.look().is_some_and(|look| self.now < from + look * 4)
    }

    /// When a silent worker is next to be probed. One probe falls on the deadline.
    pub(super) fn next_probe(self, probed_at: Duration) -> Option<Duration> {
        let (_, deadline) = self.window?;
        let next = self.probes_from().max(probed_at) + self.look()?;
        Some(if probed_at < deadline { next.min(deadline) } else { next })
    }

    /// A timer's window starts only once its stated time has passed.
    fn probes_from(self) -> Duration {
        match (self.wait, self.window) {
            (Wait::Tool, Some((length, deadline))) => deadline - length,
            _ => self.since,
        }
    }
}
