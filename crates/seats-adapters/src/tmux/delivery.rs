//! Getting one message into a program, a step at a time.
//!
//! Enter on a dialog approves a tool. So it is pressed once at most, and only right after a look
//! that found the message in the input box.

use std::io;
use std::time::{Duration, Instant};

use super::interface::{Interface, View};
use super::pane::{Look, Pane};
use crate::codec::Output;

/// How long a dialog or a draft may stand in the way.
const OBSTACLE_PATIENCE: Duration = Duration::from_secs(5);

/// How long a program may take to show a paste, or to take a submission.
const PROGRAM_PATIENCE: Duration = Duration::from_secs(15);

/// An Escape that is followed sooner reads as Alt, and a box needs a moment to settle after one.
const AFTER_INTERRUPT: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Prompt,
    Nudge,
    Interrupt,
}

pub(super) struct Delivery {
    pub(super) purpose: Purpose,
    /// What the box is to hold when Enter is pressed.
    pub(super) message: String,
    state: DeliveryState,
    /// When it was first held up in this state.
    waiting_since: Option<Instant>,
    has_stashed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum DeliveryState {
    Interrupting,
    Interrupted { at: Instant, was_empty: bool },
    Clearing,
    Pasted,
    Entered { submissions: u64 },
}

pub(super) enum Step {
    Pending,
    Entered,
    Confirmed,
    GaveUp(String),
}

/// What a step works with.
pub(super) struct StepContext<'a> {
    pub(super) pane: &'a Pane,
    pub(super) look: &'a Look,
    pub(super) interface: &'a mut dyn Interface,
    /// The message before this one.
    pub(super) previous: &'a str,
    pub(super) out: &'a mut Output,
}

impl Delivery {
    pub(super) fn new(purpose: Purpose, message: &str) -> Self {
        let state = if purpose == Purpose::Interrupt {
            DeliveryState::Interrupting
        } else {
            DeliveryState::Clearing
        };
        Self { purpose, message: as_text(message), state, waiting_since: None, has_stashed: false }
    }

    /// Whether it has yet to touch the input box, and any interrupt is done.
    pub(super) fn can_give_way(&self) -> bool {
        self.state == DeliveryState::Clearing && !self.has_stashed
    }

    pub(super) fn is_entered(&self) -> bool {
        matches!(self.state, DeliveryState::Entered { .. })
    }

    /// Does at most one thing to the pane, since the look is stale after that.
    pub(super) fn step(&mut self, context: StepContext<'_>) -> io::Result<Step> {
        if let DeliveryState::Entered { submissions } = self.state {
            return self.confirm(submissions, context);
        }
        if self.message.trim().is_empty() {
            return Ok(Step::GaveUp("the message is empty".to_owned()));
        }
        if context.look.is_synchronized {
            return Ok(self.wait(OBSTACLE_PATIENCE, "keys would reach other panes too"));
        }
        if context.look.is_in_mode {
            context.pane.leave_mode()?;
            return Ok(self.wait(PROGRAM_PATIENCE, "the pane stays in copy mode"));
        }
        match context.interface.view(&context.look.screen) {
            View::Input(typed) => self.type_into(&typed, context),
            View::Dialog(name) | View::FirstRun(name) => {
                Ok(self.wait(OBSTACLE_PATIENCE, &format!("a dialog is open: {name}")))
            }
            // The start-up window bounds this wait.
            View::Unknown
                if self.purpose == Purpose::Prompt && self.state == DeliveryState::Clearing =>
            {
                Ok(Step::Pending)
            }
            View::Unknown => Ok(self.wait(PROGRAM_PATIENCE, "the input box is not in sight")),
        }
    }

    fn type_into(&mut self, typed: &str, context: StepContext<'_>) -> io::Result<Step> {
        let StepContext { pane, interface, previous, out, .. } = context;
        match self.state {
            DeliveryState::Interrupting => {
                pane.press(interface.interrupt(out))?;
                self.enter(DeliveryState::Interrupted {
                    at: Instant::now(),
                    was_empty: typed.is_empty(),
                });
            }
            DeliveryState::Interrupted { at, .. } if at.elapsed() < AFTER_INTERRUPT => {}
            // An agent may hand an unanswered message back. It has to go in again, or it is lost.
            DeliveryState::Interrupted { was_empty: true, .. }
                if interface.shows(typed, previous) =>
            {
                let addition = format!("\n\n{}", self.message);
                self.message = format!("{previous}{addition}");
                self.paste(&addition, pane, interface)?;
            }
            DeliveryState::Interrupted { .. } => self.enter(DeliveryState::Clearing),
            DeliveryState::Clearing if typed.is_empty() => {
                self.paste(&self.message.clone(), pane, interface)?;
            }
            DeliveryState::Clearing => {
                if !std::mem::replace(&mut self.has_stashed, true) {
                    pane.press(interface.stash_draft())?;
                }
                return Ok(self.wait(OBSTACLE_PATIENCE, "the input box holds a person's draft"));
            }
            DeliveryState::Pasted if interface.shows(typed, &self.message) => {
                self.enter(DeliveryState::Entered { submissions: interface.submissions() });
                pane.press(&["Enter"])?;
                return Ok(Step::Entered);
            }
            DeliveryState::Pasted | DeliveryState::Entered { .. } => {
                return Ok(self.wait(PROGRAM_PATIENCE, "the text did not arrive whole"));
            }
        }
        Ok(Step::Pending)
    }

    fn paste(&mut self, text: &str, pane: &Pane, interface: &mut dyn Interface) -> io::Result<()> {
        self.enter(DeliveryState::Pasted);
        interface.expect(text);
        interface.pieces(text).iter().try_for_each(|piece| pane.paste(piece))
    }

    fn confirm(&mut self, submissions: u64, context: StepContext<'_>) -> io::Result<Step> {
        let StepContext { pane, look, interface, .. } = context;
        if interface.submissions() <= submissions {
            return Ok(self.wait(PROGRAM_PATIENCE, "Enter was pressed once, to no known effect"));
        }
        if self.has_stashed && matches!(interface.view(&look.screen), View::Input(_)) {
            pane.press(interface.restore_draft())?;
        }
        Ok(Step::Confirmed)
    }

    fn enter(&mut self, state: DeliveryState) {
        (self.state, self.waiting_since) = (state, None);
    }

    fn wait(&mut self, patience: Duration, reason: &str) -> Step {
        if self.waiting_since.get_or_insert_with(Instant::now).elapsed() < patience {
            return Step::Pending;
        }
        Step::GaveUp(reason.to_owned())
    }
}

/// Drops the control characters, which would be keys, or would end a bracketed paste.
pub(super) fn as_text(message: &str) -> String {
    let message = message.replace("\r\n", "\n").replace('\r', "\n");
    message.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}
