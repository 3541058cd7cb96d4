//! Keeping claude from acting on the text of a message.

use crate::installation::Version;
use crate::program::Program;

/// From this version on, a headless claude takes a message with `client_composed` as written.
pub(super) const FIRST_WITH_CLIENT_COMPOSED: Version = Version::new(2, 1, 248);

/// Goes before a message that claude would run as one of its own commands.
pub(super) const LABEL: &str = "Message:";

/// How a headless claude is to take messages.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Messages {
    /// As a person's, with their commands and mentions.
    #[default]
    Typed,
    Composed,
    /// With a [`LABEL`] where needed, for a program [without attachments](without_attachments).
    Labelled,
}

/// For a claude that has no `client_composed`. It attaches no `@path`, but also lists no skills.
pub(super) fn without_attachments(program: Program) -> Program {
    program.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")
}

/// claude trims a message before it looks for these, so no space can hide them.
pub(super) fn is_command(message: &str) -> bool {
    let message = message.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    message.starts_with('/') || ["exit", "quit", ":q", ":q!", ":wq", ":wq!"].contains(&message)
}
