//! Telling new output from a redrawn spinner.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use crate::tmux::screen::Screen;

const REMEMBERED_ROWS: usize = 1024;

/// Output is new if it reaches further than any before, or has words that were not seen lately.
#[derive(Default)]
pub(super) struct Novelty {
    scrolled: usize,
    /// The furthest that the cursor has been since the last scroll, as row and column.
    furthest: (usize, usize),
    seen: VecDeque<u64>,
    hasher: RandomState,
    were_new: [bool; 2],
}

impl Novelty {
    pub(super) fn is_new(&mut self, screen: &Screen) -> bool {
        let cursor = (screen.cursor_y, screen.cursor_x);
        let has_scrolled =
            std::mem::replace(&mut self.scrolled, screen.scrolled) != screen.scrolled;
        let mut is_new = has_scrolled || cursor > self.furthest;
        if is_new {
            self.furthest = cursor;
        }
        for row in &screen.rows {
            // Single letters are left out for the units of a timer.
            let words = row.split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 1);
            let words = self.hasher.hash_one(words.collect::<String>());
            if !self.seen.contains(&words) {
                self.seen.truncate(REMEMBERED_ROWS);
                self.seen.push_front(words);
                is_new = true;
            }
        }
        self.were_new = [self.were_new[1], is_new];
        is_new
    }

    /// Whether the look before the last was new. Its text may reach the pipe only now.
    pub(super) fn is_fresh(&self) -> bool {
        self.were_new[0]
    }
}
