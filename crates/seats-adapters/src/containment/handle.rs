//! Signals a process that is not the host's child, and never a later one with its pid.

use rustix::process::{Pid, Signal, kill_process};

#[cfg(target_os = "linux")]
use super::pidfd::PidFd;
use super::{Target, table};

pub(super) enum Handle {
    #[cfg(target_os = "linux")]
    Pinned(PidFd),
    /// Its start time is checked before each signal. To be mistaken, the pid would have to be freed
    /// and given out again between those two calls.
    Checked(Target),
}

impl Handle {
    /// `None` if the process is gone.
    pub(super) fn open(target: &Target) -> Option<Self> {
        // The descriptor comes first: if the pid has changed hands by then, the start time differs.
        #[cfg(target_os = "linux")]
        if let Ok(pidfd) = PidFd::open(target.pid) {
            return is_alive(target).then_some(Self::Pinned(pidfd));
        }
        is_alive(target).then_some(Self::Checked(*target))
    }

    /// Says whether it was sent.
    pub(super) fn signal(&self, signal: Signal) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Pinned(pidfd) => pidfd.signal(signal),
            Self::Checked(target) => Pid::from_raw(target.pid.max(0))
                .is_some_and(|pid| is_alive(target) && kill_process(pid, signal).is_ok()),
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Pinned(pidfd) => pidfd.is_alive(),
            Self::Checked(target) => is_alive(target),
        }
    }
}

fn is_alive(target: &Target) -> bool {
    table::stat(target.pid).is_some_and(|stat| stat.alive && stat.started == target.started)
}
