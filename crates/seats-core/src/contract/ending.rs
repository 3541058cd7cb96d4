//! What is known of a worker's processes once it has been stopped.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What is known once a worker has been stopped. The default fits a worker with no process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ending {
    /// How its first process exited.
    pub exit: Option<Exit>,
    /// Which of its processes could be tracked and stopped.
    pub containment: Containment,
    /// How many of its processes are still alive; known only under [`Containment::Tree`].
    pub survivors: Option<u32>,
    is_lost: bool,
}

impl Ending {
    /// The whole tree was held, and this many of its processes remain.
    pub fn of_tree(exit: Option<Exit>, survivors: u32) -> Self {
        Self { exit, containment: Containment::Tree, survivors: Some(survivors), is_lost: false }
    }

    /// The process group was killed, with any other descendants that could be found.
    pub fn of_group(exit: Option<Exit>) -> Self {
        Self { exit, containment: Containment::Group, ..Self::default() }
    }

    /// Control of the worker was lost. It may still be running, so no other worker is started.
    pub fn lost() -> Self {
        Self { is_lost: true, ..Self::default() }
    }

    /// The worker has not been stopped.
    pub(crate) fn still_running(containment: Containment) -> Self {
        Self { containment, ..Self::default() }
    }

    pub(crate) fn is_gone(&self) -> bool {
        !self.is_lost && self.survivors.unwrap_or(0) == 0
    }
}

/// How a process exited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// Its status, if it exited by itself.
    pub code: Option<i32>,
    /// The signal that ended it otherwise.
    pub signal: Option<i32>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.code, self.signal) {
            (Some(code), _) => write!(f, "status {code}"),
            (None, Some(signal)) => write!(f, "signal {signal}"),
            (None, None) => f.write_str("an unknown status"),
        }
    }
}

/// Which of a worker's processes could be tracked and stopped, from weakest to strongest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Containment {
    /// There was no process, or control of the processes was lost.
    #[default]
    None,
    /// The process group, and the other descendants that could be found. Some may have escaped.
    Group,
    /// Every descendant, however it detached.
    Tree,
}
