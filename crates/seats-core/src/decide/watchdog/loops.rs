//! Finds a short cycle of tool calls that keeps giving the same results.

use std::collections::VecDeque;

const LONGEST_CYCLE: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Loops {
    /// Fingerprints of the latest calls with their results, newest first.
    recent: VecDeque<u64>,
    /// For each cycle length, how many calls in a row matched the one a cycle earlier.
    streaks: [usize; LONGEST_CYCLE],
}

impl Loops {
    pub(super) fn push(&mut self, fingerprint: u64) {
        for (back, streak) in self.streaks.iter_mut().enumerate() {
            *streak = if self.recent.get(back) == Some(&fingerprint) { *streak + 1 } else { 0 };
        }
        self.recent.truncate(LONGEST_CYCLE - 1);
        self.recent.push_front(fingerprint);
    }

    /// The length of the shortest cycle that has come round `repeats` times.
    pub(super) fn cycle(&self, repeats: u32) -> Option<usize> {
        let again = usize::try_from(repeats).ok()?.checked_sub(1).filter(|again| *again > 0)?;
        (1..=LONGEST_CYCLE).find(|length| self.streaks[length - 1] / length >= again)
    }
}
