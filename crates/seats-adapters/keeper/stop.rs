//! Ends a tree: SIGTERM, the grace period, then SIGKILL.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::descendants;
use super::protocol::FINAL_WAIT;
use super::sys::{self, SIGCONT, SIGKILL, SIGTERM};

/// Most trees are one group, and are gone before a search of `/proc` for the others could finish.
const HEAD_START: Duration = Duration::from_millis(5);

/// A process that is orphaned during a walk is found by the next. A fork bomb would always leave one.
const MAX_WALKS: usize = 4;

/// A stop that is under way.
pub(super) struct Stop {
    round: Round,
    kill_at: Instant,
}

impl Stop {
    /// `leader` is `None` once it has been reaped.
    pub(super) fn begin(leader: Option<i32>, grace: Duration) -> Self {
        let signal = if grace.is_zero() { SIGKILL } else { SIGTERM };
        Self { round: Round::begin(signal, leader), kill_at: Instant::now() + grace }
    }

    pub(super) fn shorten(&mut self, grace: Duration) {
        self.kill_at = self.kill_at.min(Instant::now() + grace);
    }

    /// Sends the signals that are due. Returns the time until more are, or `None` to give up.
    pub(super) fn advance(&mut self, leader: Option<i32>) -> Option<Duration> {
        if self.round.signal == SIGTERM && Instant::now() >= self.kill_at {
            self.round = Round::begin(SIGKILL, leader);
        }
        let now = Instant::now();
        let next = if now < self.round.search_at {
            self.round.search_at
        } else {
            self.round.reach_the_rest();
            match self.round.signal {
                SIGTERM => self.kill_at,
                _ if now < self.round.search_at + FINAL_WAIT => self.round.search_at + FINAL_WAIT,
                _ => return None,
            }
        };
        Some(next.saturating_duration_since(Instant::now()))
    }
}

/// One signal on its way to every process.
///
/// Each is sent SIGTERM once, since many programs take a second as the order to skip their clean-up.
struct Round {
    signal: i32,
    /// The leader's group, which was signalled as one.
    group: Option<i32>,
    reached: BTreeSet<i32>,
    search_at: Instant,
}

impl Round {
    fn begin(signal: i32, leader: Option<i32>) -> Self {
        let mut search_at = Instant::now();
        if let Some(leader) = leader {
            sys::signal_group(leader, signal);
            // A stopped process cannot act on SIGTERM.
            sys::signal_group(leader, SIGCONT);
            search_at += HEAD_START;
        }
        Self { signal, group: leader, reached: BTreeSet::new(), search_at }
    }

    fn reach_the_rest(&mut self) {
        if self.signal == SIGKILL {
            kill_everything();
            return;
        }
        for _ in 0..MAX_WALKS {
            let mut children = descendants::children();
            children.retain(|child| !self.reached.contains(child));
            if children.is_empty() {
                break;
            }
            descendants::walk(children, |process| {
                let done = self.reached.contains(&process.pid)
                    || self.group == Some(process.stat.group)
                    || (process.signal(SIGTERM) && process.signal(SIGCONT));
                if done {
                    self.reached.insert(process.pid);
                }
            });
        }
    }
}

/// Whatever this misses is adopted when its ancestors die, which wakes the keeper to try again.
fn kill_everything() {
    // No fork can outrun a signal to a group, and this part needs no right to inspect the process.
    let children = descendants::children();
    for &child in &children {
        sys::signal_group(child, SIGKILL);
        sys::signal_child(child, SIGKILL);
    }
    // A child that cannot be killed must not shelter those below it.
    descendants::walk(children, |process| {
        process.signal(SIGKILL);
    });
}
