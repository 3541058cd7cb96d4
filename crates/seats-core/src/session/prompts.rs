//! What the supervising agent is told.

use super::request::{Kind, PassRequest};

const ROLE: &str = "You supervise coding agents. You investigate, and end with a handback.";

const ALONE: &str = "Nobody is there to answer questions. Investigate, and then hand back: your \
    last message says what you found, and has the actions block if you ask for any action.";

const WITH_OPERATOR: &str = "This is a session with an operator. Say now that you are ready, and \
    wait for the operator by ending your turn. Answer each message, investigating as you need. \
    Hand back only at the end, when you are told that the session has ended: an actions block in \
    any earlier message is ignored.";

pub(super) const HAND_BACK: &str = "The session has ended. Hand back now: say what was found, and \
    give one `supervisor-actions` block with what the conversation decided, including anything \
    that you proposed earlier and that still stands. Leave the block empty if that is nothing.";

pub(super) const HAND_BACK_AGAIN: &str = "Your handback had no `supervisor-actions` block. Give \
    it again with exactly one, which is empty if nothing is to be done.";

pub(super) fn preamble(standing: &str, actions: &str, request: &PassRequest) -> String {
    let manner = if request.kind == Kind::Session { WITH_OPERATOR } else { ALONE };
    let parts = [ROLE, standing, actions, &request.brief, manner].map(str::trim);
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Adds a prefix, so that a CLI never takes a message for one of its slash commands.
pub(super) fn from_operator(message: &str) -> String {
    format!("The operator says:\n\n{message}")
}
