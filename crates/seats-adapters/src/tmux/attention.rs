//! When to look at a pane. Nothing here does I/O, and time is counted in the driver's ticks.
//!
//! A look starts a tmux client, which costs a hundred times what a tick does without one.

/// For how long after news the interface is asked at every tick, since a screen lags behind a file.
const AFTER_NEWS: u32 = 35;

/// The same after new words, since a dialog may be drawn in pieces.
const AFTER_NEW_WORDS: u32 = 12;

/// No look is older than this, whatever the terminal is thought to have done.
const LONGEST_PAUSE: u32 = 200;

/// What a pane's terminal has been sent since the last tick.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Printed {
    Nothing,
    /// Something, with no words that are known to be new.
    Redraw,
    NewWords,
    /// There is no telling, so it takes a look.
    Unknown,
}

/// What a tick is to do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Rest,
    /// The last look still holds.
    Observe,
    LookAndObserve,
}

pub(super) struct Attention {
    /// Ticks for which the interface is still to be asked.
    alert: u32,
    since_news: u32,
    since_look: u32,
    /// Since the last look that had output to see.
    since_output_was_seen: u32,
    has_unseen_output: bool,
}

impl Attention {
    pub(super) fn new() -> Self {
        Self {
            alert: AFTER_NEWS,
            since_news: 0,
            since_look: LONGEST_PAUSE,
            since_output_was_seen: 0,
            has_unseen_output: false,
        }
    }

    /// There was an order, an event, or a change in the program's files.
    pub(super) fn heard_news(&mut self) {
        (self.alert, self.since_news) = (AFTER_NEWS, 0);
    }

    /// `is_probed` says that the supervisor is judging a silence, so no redraw may go unread.
    pub(super) fn tick(&mut self, printed: Printed, is_probed: bool) -> Effort {
        for ticks in [&mut self.since_news, &mut self.since_look, &mut self.since_output_was_seen] {
            *ticks = ticks.saturating_add(1);
        }
        if printed == Printed::NewWords {
            self.alert = self.alert.max(AFTER_NEW_WORDS);
        }
        let is_alert = self.alert > 0;
        self.alert = self.alert.saturating_sub(1);
        self.has_unseen_output |= printed != Printed::Nothing;
        // A count that rises is a redraw too, and is seen within a quarter of the silence before it.
        let is_due = is_alert || is_probed || self.since_output_was_seen >= self.since_news / 4;
        if (self.has_unseen_output && is_due)
            || printed == Printed::Unknown
            || self.since_look >= LONGEST_PAUSE
        {
            self.since_look = 0;
            if std::mem::take(&mut self.has_unseen_output) {
                self.since_output_was_seen = 0;
            }
            return Effort::LookAndObserve;
        }
        if is_alert { Effort::Observe } else { Effort::Rest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: usize = 600;

    fn looks(attention: &mut Attention, printed: Printed, ticks: usize) -> usize {
        (0..ticks).filter(|_| attention.tick(printed, false) == Effort::LookAndObserve).count()
    }

    fn after_long(printed: Printed) -> Attention {
        let mut attention = Attention::new();
        looks(&mut attention, printed, 2 * MINUTE);
        attention
    }

    #[test]
    fn silence_and_a_spinner_get_three_looks_a_minute_and_a_blind_spot_gets_all() {
        for (printed, expected) in
            [(Printed::Nothing, 3), (Printed::Redraw, 3), (Printed::Unknown, MINUTE)]
        {
            assert_eq!(looks(&mut after_long(printed), printed, MINUTE), expected);
        }
    }

    #[test]
    fn whatever_may_matter_is_looked_at_in_the_same_tick() {
        let spinning = || {
            let mut attention = after_long(Printed::Redraw);
            while attention.tick(Printed::Redraw, false) == Effort::Rest {}
            assert_eq!(attention.tick(Printed::Redraw, false), Effort::Rest);
            attention
        };
        assert_eq!(spinning().tick(Printed::NewWords, false), Effort::LookAndObserve);
        assert_eq!(spinning().tick(Printed::Nothing, true), Effort::LookAndObserve);
        assert_eq!(looks(&mut after_long(Printed::Nothing), Printed::Redraw, 1), 1);

        let mut told = spinning();
        told.heard_news();
        assert_eq!(told.tick(Printed::Nothing, false), Effort::LookAndObserve);
        assert_eq!(told.tick(Printed::Nothing, false), Effort::Observe);
    }
}
