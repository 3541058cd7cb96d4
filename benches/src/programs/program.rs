//! One command, as an agent would run it, and the truth about it.

use std::time::Duration;

use seats_core::Cause;

/// The shorter window.
pub(super) const BLOCKED_STALL: Duration = Duration::from_secs(4);

/// The full window.
pub(super) const TOOL_STALL: Duration = Duration::from_secs(14);

/// How long a healthy program waits: between the two windows.
pub(super) const WAIT: Duration = Duration::from_secs(9);

/// How long a healthy program works: past both.
pub(super) const WORK: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Truth {
    /// It never ends. Where two causes are both true of it, either is right.
    Hangs(&'static [Cause]),
    /// It ends after [`WAIT`].
    Waits,
    /// It ends after [`WORK`].
    Works,
}

/// In its texts, `@WAIT@` and `@WORK@` stand for those times in seconds, and `@PEER@` for the
/// address of the [peer](super::peer).
pub(super) struct Program {
    pub(super) name: &'static str,
    pub(super) truth: Truth,
    pub(super) command: &'static str,
    /// Written to the working folder first.
    pub(super) files: Vec<(&'static str, &'static str)>,
    /// A script that runs outside the agent, and makes the file `ready` when the call may begin.
    /// For a healthy program it is ended after that program's time.
    pub(super) neighbour: Option<&'static str>,
    /// Only codex can give a command a terminal.
    pub(super) needs_terminal: bool,
    pub(super) is_quick: bool,
}

impl Program {
    pub(super) fn new(name: &'static str, truth: Truth, command: &'static str) -> Self {
        let (needs_terminal, is_quick) = (false, false);
        Self { name, truth, command, files: Vec::new(), neighbour: None, needs_terminal, is_quick }
    }

    pub(super) fn file(mut self, path: &'static str, text: &'static str) -> Self {
        self.files.push((path, text));
        self
    }

    /// Makes the working folder a Cargo package with this `main.rs`.
    pub(super) fn package(self, main: &'static str) -> Self {
        let manifest = "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n";
        self.file("Cargo.toml", manifest).file("src/main.rs", main)
    }

    pub(super) fn beside(self, script: &'static str) -> Self {
        Self { neighbour: Some(script), ..self }
    }

    pub(super) fn on_a_terminal(self) -> Self {
        Self { needs_terminal: true, ..self }
    }

    /// Keeps it in a `--quick` run.
    pub(super) fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }

    /// How long it takes, unless it hangs.
    pub(super) fn length(&self) -> Option<Duration> {
        match self.truth {
            Truth::Hangs(_) => None,
            Truth::Waits => Some(WAIT),
            Truth::Works => Some(WORK),
        }
    }
}
