//! Tells when a stream of text only says the same few words again and again.

/// About a paragraph.
const LONGEST_PERIOD: usize = 512;

/// Text repeats itself once a period has come this often, and over this many bytes.
const FEWEST_ROUNDS: usize = 4;
const FEWEST_BYTES: usize = 512;

/// A period is searched for only after this much more text, which keeps healthy text cheap.
const SEARCH_EVERY: usize = 256;

const KEPT_BYTES: usize = LONGEST_PERIOD * FEWEST_ROUNDS;

#[derive(Debug, Default)]
pub(super) struct PeriodFinder {
    tail: Vec<u8>,
    unsearched: usize,
    period: Option<usize>,
}

impl PeriodFinder {
    pub(super) fn extend(&mut self, text: &str) {
        let text = &text.as_bytes()[text.len().saturating_sub(KEPT_BYTES)..];
        if self.tail.len() > 2 * KEPT_BYTES {
            self.tail.drain(..self.tail.len() - KEPT_BYTES);
        }
        self.tail.extend_from_slice(text);
        self.unsearched += text.len();
        self.period = self.period.filter(|period| self.repeats_every(*period));
        if self.period.is_none() && self.unsearched >= SEARCH_EVERY {
            self.unsearched = 0;
            self.period = (1..=LONGEST_PERIOD).find(|period| self.repeats_every(*period));
        }
    }

    pub(super) fn is_repeating(&self) -> bool {
        self.period.is_some()
    }

    fn repeats_every(&self, period: usize) -> bool {
        let length = FEWEST_BYTES.max(period * FEWEST_ROUNDS);
        let Some(start) = self.tail.len().checked_sub(length) else { return false };
        let end = &self.tail[start..];
        end.iter().zip(&end[period..]).all(|(earlier, later)| earlier == later)
    }
}
