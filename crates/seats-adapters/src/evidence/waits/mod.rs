//! What each process of a quiet command waits for, and the cause that this adds up to.
//!
//! [`read`] turns `/proc` into plain [facts](process), and [`name`] judges them without any I/O.

mod name;
#[allow(dead_code, reason = "on other systems, nothing is read")]
mod process;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod read;

use std::time::Duration;

use seats_core::Diagnosis;

use super::member::Member;
use super::snapshot::TreeSnapshot;

pub(super) struct Explanation {
    /// Its `cause`, `summary` and `processes`.
    pub(super) diagnosis: Diagnosis,
    /// As in [`seats_core::QuietCommand::is_blocked`].
    pub(super) is_blocked: bool,
}

/// `command` is some of `run`'s processes, which have shown no work for `quiet_for`. Blocks.
pub(super) fn explain(command: &[&Member], run: &TreeSnapshot, quiet_for: Duration) -> Explanation {
    name::explain(&read::processes(command, run), quiet_for)
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod read {
    use super::process::Process;
    use super::{Member, TreeSnapshot};

    pub(super) fn processes(command: &[&Member], _run: &TreeSnapshot) -> Vec<Process> {
        command.iter().map(|member| Process::unread(member.pid, "unknown".into())).collect()
    }
}
