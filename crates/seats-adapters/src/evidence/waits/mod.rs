//! What each process of a quiet command waits for, and the cause that this adds up to.

use std::time::Duration;

use seats_core::Diagnosis;

use super::member::Member;
use super::snapshot::TreeSnapshot;

#[derive(Default)]
pub(super) struct Explanation {
    /// Its `cause`, `summary` and `processes`.
    pub(super) diagnosis: Diagnosis,
    /// As in [`seats_core::QuietCommand::is_blocked`].
    pub(super) is_blocked: bool,
}

/// `command` is some of `run`'s processes, which have shown no work for `quiet_for`. Blocks.
pub(super) fn explain(
    _command: &[&Member],
    _run: &TreeSnapshot,
    _quiet_for: Duration,
) -> Explanation {
    Explanation::default()
}
