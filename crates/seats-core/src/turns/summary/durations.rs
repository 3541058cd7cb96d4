//! Percentiles in bounded memory.

use std::collections::BTreeMap;
use std::time::Duration;

const MOST_EXACT: usize = 16_384;

/// A value that keeps this many of its leading bits is within 1/128 of what it was.
const KEPT_BITS: u32 = 8;

/// A set of durations, to the millisecond: exact up to 16,384 of them, and within 1% beyond.
#[derive(Debug, Clone, Default)]
pub struct Durations {
    count: u64,
    longest: u64,
    exact: Vec<u64>,
    /// How many there are of each rounded value, for those that came after `exact` was full.
    rounded: BTreeMap<u64, u64>,
}

impl Durations {
    pub(super) fn add(&mut self, duration: Duration) {
        let millis = duration.as_millis().try_into().unwrap_or(u64::MAX);
        self.count += 1;
        self.longest = self.longest.max(millis);
        if self.exact.len() < MOST_EXACT {
            self.exact.push(millis);
        } else {
            let dropped = (u64::BITS - millis.leading_zeros()).saturating_sub(KEPT_BITS);
            *self.rounded.entry(millis >> dropped << dropped).or_default() += 1;
        }
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The longest, which is always exact.
    pub fn longest(&self) -> Option<Duration> {
        (self.count > 0).then(|| Duration::from_millis(self.longest))
    }

    /// The shortest duration that at least `percent` of them do not exceed (the nearest rank).
    pub fn percentile(&self, percent: u8) -> Option<Duration> {
        let rank = (self.count * u64::from(percent)).div_ceil(100);
        if rank >= self.count {
            return self.longest();
        }
        let mut counts: Vec<_> = self.exact.iter().map(|&millis| (millis, 1)).collect();
        counts.extend(self.rounded.iter().map(|(&millis, &count)| (millis, count)));
        counts.sort_unstable();
        let mut seen = 0;
        counts.into_iter().find_map(|(millis, count)| {
            seen += count;
            (seen >= rank).then(|| Duration::from_millis(millis))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_set_stays_small_and_within_one_percent() {
        let mut durations = Durations::default();
        (1..=200_000).for_each(|millis| durations.add(Duration::from_millis(millis)));
        assert!(durations.exact.len() + durations.rounded.len() < 20_000);
        for percent in [1, 50, 95, 99, 100] {
            let found = durations.percentile(percent).unwrap().as_secs_f64();
            assert!((found / (2.0 * f64::from(percent)) - 1.0).abs() < 0.01, "{percent}: {found}");
        }
    }
}
