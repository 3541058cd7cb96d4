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
    /// When its window starts: at `since`, or once a timer's stated time has passed.
    pub(super) from: Duration,
    pub(super) now: Duration,
    /// The window's length and its end, unless it is off.
    pub(super) window: Option<(Duration, Duration)>,
    /// The shorter window that it gets if its commands turn out to be blocked for good.
    pub(super) blocked_window: Option<Duration>,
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
        let is_first = probed_at < self.from || probed_at.is_zero();
        let is_on_time = |interval| self.now < self.from + interval * 4;
        is_first && self.probe_interval(probed_at).is_some_and(is_on_time)
    }

    /// When a silent worker is next to be probed. One probe falls on the deadline.
    pub(super) fn next_probe(self, probed_at: Duration) -> Option<Duration> {
        let next = self.from.max(probed_at) + self.probe_interval(probed_at)?;
        let deadline = self.window.map(|(_, deadline)| deadline).filter(|at| probed_at < *at);
        Some(deadline.map_or(next, |deadline| next.min(deadline)))
    }

    /// The shorter window needs looks of its own. Once it has passed, fewer will do.
    fn probe_interval(self, probed_at: Duration) -> Option<Duration> {
        let if_blocked = self.blocked_window.map(|window| {
            let looks = if probed_at < self.from + window { LOOKS_PER_WINDOW } else { 2 };
            (window / looks).max(SHORTEST_LOOK)
        });
        self.look().into_iter().chain(if_blocked).min()
    }
}
