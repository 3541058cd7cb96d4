//! One process of a run, as a snapshot found it.

use crate::containment::procfs::Stat;

#[derive(Clone)]
pub(super) struct Member {
    pub(super) pid: i32,
    pub(super) stat: Stat,
    pub(super) role: Role,
    /// Whether another process can write to its stdin. Read only for a tool older than the turn.
    pub(super) has_input: bool,
    pub(super) read: Counters,
    pub(super) written: Counters,
}

impl Member {
    /// The same in every snapshot, and never another process's.
    pub(super) fn identity(&self) -> (i32, u64) {
        (self.pid, self.stat.started)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The CLI itself and its launchers, whose counters never stand still.
    Agent,
    /// Anything else in their sessions, such as an MCP server.
    Helper,
    /// In another session. Both CLIs give each shell command a session of its own.
    Tool,
    /// Any process of a plain command.
    Plain,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counters {
    pub(super) bytes: u64,
    pub(super) calls: u64,
}
