//! Knowing whether a pane has been written to, without asking tmux.
//!
//! tmux's control mode would tell too, but its client counts as attached to the session.

use std::collections::HashSet;

use super::attention::Printed;
use super::pipe::Pipe;
use super::tty::TtyWatch;

const MOST_WORDS: usize = 4096;

/// More than this at once is no spinner, and is not worth reading for its words.
const LARGEST_REDRAW: usize = 32 << 10;

pub(super) enum Monitor {
    /// For a program that seats launched.
    Pipe(Pipe, Words),
    /// For a pane that was attached to, whose one pipe is its owner's to use.
    Tty(TtyWatch),
    Blind,
}

impl Monitor {
    /// What was printed since the last call. `take` gets the bytes, where there are any to be had.
    pub(super) fn check(&mut self, mut take: impl FnMut(&[u8])) -> Printed {
        match self {
            Self::Pipe(pipe, words) => {
                let (mut has_printed, mut is_new) = (false, false);
                pipe.read(|bytes| {
                    has_printed = true;
                    is_new |= bytes.len() > LARGEST_REDRAW || words.learn(bytes);
                    take(bytes);
                });
                match (has_printed, is_new) {
                    _ if !pipe.is_connected() => Printed::Unknown,
                    (_, true) => Printed::NewWords,
                    (true, false) => Printed::Redraw,
                    (false, false) => Printed::Nothing,
                }
            }
            Self::Tty(tty) => match tty.was_written() {
                Some(true) => Printed::Redraw,
                Some(false) => Printed::Nothing,
                None => Printed::Unknown,
            },
            Self::Blind => Printed::Unknown,
        }
    }

    /// Whether it can tell new words from a redraw.
    pub(super) fn reads_words(&self) -> bool {
        matches!(self, Self::Pipe(..))
    }

    /// Makes every word new again, so that a dialog like an earlier one is not taken for a redraw.
    pub(super) fn forget_words(&mut self) {
        if let Self::Pipe(_, words) = self {
            words.seen.clear();
        }
    }
}

/// The runs of letters that a terminal has been sent. A spinner, a timer or a percentage has only a
/// few, with those of its escape sequences, and soon repeats them.
#[derive(Default)]
pub(super) struct Words {
    seen: HashSet<u64>,
    /// The last eight letters of the word that is being read.
    word: u64,
}

impl Words {
    /// Says whether any word was new.
    fn learn(&mut self, bytes: &[u8]) -> bool {
        if self.seen.len() > MOST_WORDS {
            self.seen.clear();
        }
        let mut is_new = false;
        for &byte in bytes {
            if byte.is_ascii_alphabetic() {
                self.word = self.word << 8 | u64::from(byte);
            } else {
                let has_two_letters = self.word > 0xff;
                is_new |= has_two_letters && self.seen.insert(self.word);
                self.word = 0;
            }
        }
        is_new
    }
}

#[test]
fn a_timer_has_no_new_words_and_a_title_has() {
    let mut words = Words::default();
    let frame = |second| format!("\x1b[5;1H\x1b[2m⠙ Working ({second}s)\x1b[m\r");
    assert!(words.learn(frame(0).as_bytes()));
    assert!((1..100).all(|second| !words.learn(frame(second).as_bytes())));
    assert!(!words.learn(b"\x1b]0;Act") && words.learn(b"ion Required\x07"));
}
