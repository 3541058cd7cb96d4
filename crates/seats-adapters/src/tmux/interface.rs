//! What the driver needs to know about one program's terminal interface.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use seats_core::{Answer, Exit, FailureKind};

use super::screen::Screen;
use crate::codec::{Output, output_suffix};

/// A key, under tmux's name for it, such as `Escape` or `C-s`.
pub(crate) type Key = &'static str;

/// How much of a message's end must be in sight. A box shows only the end of a long one.
const TAIL_CHARS: usize = 40;

/// One attempt's conversation with a program in a pane.
///
/// An interface reads and decides, and the driver alone touches the pane. Every method runs on the
/// driver's own thread, so it may read and write files.
///
/// A message, the prompt included, is delivered in steps, with a fresh look before each:
/// [`view`](Self::view) must find the input box; a draft is [set aside](Self::stash_draft); the
/// [pieces](Self::pieces) are pasted; the box must [show](Self::shows) them; Enter is pressed once;
/// and [`submissions`](Self::submissions) must rise.
pub(crate) trait Interface: Send {
    /// The program's arguments, around the user's own. `scratch` is a private folder for hooks and
    /// settings, which is removed with the run.
    fn launch(&mut self, users: &[OsString], scratch: &Path) -> io::Result<Vec<OsString>>;

    /// Called in place of [`launch`](Self::launch) for a pane in which the program already runs.
    /// What it did before now is no part of this turn.
    fn attach(&mut self, _screen: &Screen) {}

    /// Turns what is new in the program's own signals into events, from `TurnStarted` to
    /// `Finished`. Called before each [`view`](Self::view), and ten times a second for over three
    /// seconds after any [news](Self::has_news) or event. It may then not be called for 20.
    fn observe(&mut self, screen: &Screen, out: &mut Output);

    /// Whether [`observe`](Self::observe) would find anything that is not on the screen, or is
    /// waiting for an ending to settle. Called ten times a second, also while nothing happens, so
    /// it must be cheap.
    fn has_news(&mut self, _screen: &Screen) -> bool {
        false
    }

    /// Whether a request could appear now of which only the screen would tell.
    fn may_ask_on_screen(&mut self) -> bool {
        false
    }

    /// Takes what a launched program has sent to its terminal.
    fn printed(&mut self, _bytes: &[u8]) {}

    /// Whether it needs the last of that before [`exited`](Self::exited).
    fn replies_with_output(&self) -> bool {
        false
    }

    /// For a launched program that has no input box to wait for, the prompt as its terminal's input.
    fn as_input(&mut self, _prompt: &str) -> Option<String> {
        None
    }

    /// This message is about to be pasted.
    fn expect(&mut self, _message: &str) {}

    /// What would take a key now.
    fn view(&self, screen: &Screen) -> View;

    /// A message that the interface itself needs sent, ahead of those that are waiting.
    fn take_own_message(&mut self) -> Option<&'static str> {
        None
    }

    /// A message as the pastes that make it arrive as text, and never as a command. The driver has
    /// removed every control character but the newline and the tab.
    fn pieces(&self, message: &str) -> Vec<String> {
        vec![format!(" {message} ")]
    }

    /// Whether a box that holds `typed` has all of `message`.
    fn shows(&self, typed: &str, message: &str) -> bool {
        ends_alike(typed, message)
    }

    /// How many messages the program has taken from its box, queued ones included.
    fn submissions(&self) -> u64;

    /// The keys that empty the box and keep a person's draft. With none, a delivery waits for the
    /// person, and then gives up.
    fn stash_draft(&self) -> &'static [Key] {
        &[]
    }

    /// The keys that bring that draft back after a submission, unless it returns by itself.
    fn restore_draft(&self) -> &'static [Key] {
        &[]
    }

    /// The keys that abort the turn, or none if no turn is running. They are sent once, and a
    /// message follows: the aborted turn is not a failure, but its calls and requests must be closed.
    fn interrupt(&mut self, out: &mut Output) -> &'static [Key];

    /// Answers a request. Asked again at each look for as long as it says [`AnswerStep::NotYet`].
    fn answer(&mut self, _id: &str, _answer: &Answer, _screen: &Screen) -> AnswerStep {
        AnswerStep::Done
    }

    /// The program exited without a final event, and `screen` is the last that was seen of it.
    fn exited(&mut self, exit: Exit, screen: &Screen, out: &mut Output) {
        let kind = if self.submissions() == 0 { FailureKind::Setup } else { FailureKind::Exited };
        out.fail(kind, format!("the agent ended with {exit}{}", output_suffix(&screen.text())));
    }
}

/// What a pane shows, as far as typing goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum View {
    /// The input box has the keyboard, and holds this: nothing, a draft, or our own text. A
    /// placeholder is nothing.
    Input(String),
    /// A dialog, by name, which would take Enter for an answer.
    Dialog(String),
    /// A dialog, by name, that stands before the first turn. It fails a launched run as `setup`.
    FirstRun(String),
    /// Anything else, such as a program that is still starting.
    Unknown,
}

/// What is left to do about an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AnswerStep {
    /// Nothing: a hook carried the decision, or the request is gone.
    Done,
    /// This request's dialog is in sight, and these keys answer it. They are sent once.
    Press(&'static [Key]),
    /// Its dialog is not ready.
    NotYet,
}

/// The text, cut before the extension of each image's name. An agent attaches the file when a
/// paste is an image's path.
pub(crate) fn cut_image_names(mut text: &str) -> Vec<&str> {
    const EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "bmp"];
    let is_image = |rest: &str| {
        let starts =
            |word: &str| rest.get(..word.len()).is_some_and(|at| at.eq_ignore_ascii_case(word));
        EXTENSIONS.into_iter().any(starts)
    };
    let mut pieces = Vec::new();
    while let Some((dot, _)) = text.match_indices('.').find(|(dot, _)| is_image(&text[dot + 1..])) {
        let (piece, rest) = text.split_at(dot + 1);
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}

/// Whether `typed` ends as `message` does, however it was wrapped.
pub(crate) fn ends_alike(typed: &str, message: &str) -> bool {
    let tail = |text| -> Vec<char> { legible(text).chars().rev().take(TAIL_CHARS).collect() };
    !typed.trim().is_empty() && tail(typed).starts_with(&tail(message))
}

/// Whether a box that has scrolled holds the end of `message`.
pub(crate) fn is_end_of(typed: &str, message: &str) -> bool {
    let symbols = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '↑', "");
    // With nothing legible in sight, every message would match.
    match (&*legible(typed), &*symbols(typed)) {
        ("", "") => message.ends_with(char::is_whitespace),
        ("", seen) => symbols(message).ends_with(seen),
        (seen, _) => legible(message).ends_with(seen),
    }
}

/// The characters that any terminal shows as they are, wherever the lines break.
pub(crate) fn legible(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric() || c.is_ascii_graphic()).collect()
}

#[test]
fn a_scrolled_box_of_symbols_is_not_any_message() {
    assert!(!is_end_of("── ↑\n──", "carry on") && !is_end_of("↑", "carry on"));
    assert!(is_end_of("── ↑\n──", "draw\n──\n──\n──") && is_end_of("↑", "carry on\n\n\n"));
}
