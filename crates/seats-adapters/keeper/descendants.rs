//! Walks the tree below the keeper without ever taking a stranger for a descendant.

use std::rc::Rc;

use super::procfs::{self, Stat};
use super::sys::{self, PidFd};

/// A process that was below the keeper when it was found.
pub(super) struct Descendant {
    pub pid: i32,
    pub stat: Stat,
    guard: PidGuard,
}

/// Why a signal cannot reach another process that has been given the same pid.
enum PidGuard {
    /// Only the keeper can free this pid, and it does not reap during a walk.
    Child,
    Handle(PidFd),
    /// It could. The process is counted, but left alone until the keeper adopts it.
    Unproven,
}

impl Descendant {
    fn find(pid: i32, listed_under: &Self) -> Option<Self> {
        // The handle comes first: if the pid changes hands after this, the handle's process is dead.
        let handle = PidFd::open(pid);
        let stat = Stat::of(pid)?;
        let guard = match handle {
            _ if stat.parent == keeper() => PidGuard::Child,
            _ if stat.parent != listed_under.pid => return None,
            Some(handle) if listed_under.still_owns_its_pid() => PidGuard::Handle(handle),
            _ => PidGuard::Unproven,
        };
        Some(Self { pid, stat, guard })
    }

    fn still_owns_its_pid(&self) -> bool {
        match &self.guard {
            PidGuard::Child => true,
            PidGuard::Handle(handle) => !handle.has_exited(),
            PidGuard::Unproven => false,
        }
    }

    /// Returns false if the process cannot be signalled safely.
    pub(super) fn signal(&self, signal: i32) -> bool {
        match &self.guard {
            PidGuard::Child => sys::signal_child(self.pid, signal),
            PidGuard::Handle(handle) => handle.signal(signal),
            PidGuard::Unproven => return false,
        }
        true
    }
}

fn keeper() -> i32 {
    std::process::id() as i32
}

/// The keeper's own children: the leader, and the orphans that it has adopted.
pub(super) fn children() -> Vec<i32> {
    procfs::children(keeper())
}

/// Visits some of the keeper's children and everything below them, parents first.
pub(super) fn walk(children: Vec<i32>, mut visit: impl FnMut(&Descendant)) {
    let mut pending: Vec<(i32, Option<Rc<Descendant>>)> =
        children.into_iter().map(|pid| (pid, None)).collect();
    while let Some((pid, parent)) = pending.pop() {
        let found = match parent {
            None => Stat::of(pid).map(|stat| Descendant { pid, stat, guard: PidGuard::Child }),
            Some(parent) => Descendant::find(pid, &parent),
        };
        let Some(process) = found.map(Rc::new) else { continue };
        // List before visiting: a visit may kill the process, and the list would go with it.
        pending.extend(procfs::children(pid).into_iter().map(|pid| (pid, Some(process.clone()))));
        visit(&process);
    }
}

/// How many descendants are alive.
pub(super) fn count() -> i32 {
    let mut alive = 0;
    walk(children(), |process| alive += i32::from(process.stat.alive));
    alive
}
