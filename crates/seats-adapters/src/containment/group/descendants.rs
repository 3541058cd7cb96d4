//! The processes that one run is known to have started, and how another is proved to be one.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::marker::Marker;
use crate::containment::procfs::Stat;
use crate::containment::table;

/// A leader and its known descendants. A process stays known when it loses its parent.
#[derive(Debug)]
pub(crate) struct Descendants {
    /// When the leader started.
    pub(super) since: u64,
    pub(super) marker: Marker,
    /// Never locked during a read of the table, which can hang.
    known: Mutex<HashMap<i32, Known>>,
    found: AtomicU64,
}

#[derive(Debug, Clone, Copy)]
struct Known {
    started: u64,
    /// The session that it was found in, if the run is known to have founded that.
    session: Option<i32>,
}

impl Descendants {
    /// `None` if the table does not show `leader` as the host's child.
    pub(super) fn of(leader: i32, marker: Marker) -> Option<Self> {
        table::now()?;
        let stat =
            table::stat(leader).filter(|it| it.parent.cast_unsigned() == std::process::id())?;
        let known = HashMap::from([(leader, Known { started: stat.started, session: None })]);
        Some(Self { since: stat.started, marker, known: known.into(), found: AtomicU64::new(0) })
    }

    /// Grows with each process that becomes known.
    pub(crate) fn found(&self) -> u64 {
        self.found.load(Ordering::Acquire)
    }

    /// The pid and start time of each. Some may have ended.
    pub(crate) fn identities(&self) -> Vec<(i32, u64)> {
        self.known().iter().map(|(pid, known)| (*pid, known.started)).collect()
    }

    pub(super) fn living(&self) -> impl Iterator<Item = (i32, Stat)> + use<> {
        let read = |(pid, started)| Some((pid, still(pid, started).filter(|stat| stat.alive)?));
        self.identities().into_iter().filter_map(read)
    }

    pub(super) fn has(&self, pid: i32, stat: &Stat) -> bool {
        self.known().get(&pid).is_some_and(|known| known.started == stat.started)
    }

    /// Whether a process is the child of a known one, or in a session that the run founded.
    ///
    /// Each proof is read after `stat` was, so the numbers in that had not changed hands.
    pub(super) fn is_related(&self, stat: &Stat) -> bool {
        // On macOS a debugger becomes the parent of whatever it attaches to.
        let is_child = || self.read(stat.parent).is_some_and(|it| it.started <= stat.started);
        stat.started >= self.since && (is_child() || self.founded(stat.session))
    }

    pub(super) fn add(&self, pid: i32, stat: &Stat) {
        let session = self.founded(stat.session).then_some(stat.session);
        self.known().insert(pid, Known { started: stat.started, session });
        self.found.fetch_add(1, Ordering::Release);
    }

    pub(super) fn keep_only(&self, pids: &HashSet<i32>) {
        self.known().retain(|pid, _| pids.contains(pid));
    }

    /// No process can join a session, so all in one descend from its founder. But once a session is
    /// empty, its number may go to a stranger: it counts only while a known process holds it.
    fn founded(&self, session: i32) -> bool {
        if self.read(session).is_some() {
            return true;
        }
        let was_in_it =
            |(pid, known): (&i32, &Known)| (known.session == Some(session)).then_some(*pid);
        let holders: Vec<_> = self.known().iter().filter_map(was_in_it).collect();
        holders.into_iter().filter_map(|pid| self.read(pid)).any(|stat| stat.session == session)
    }

    /// `None` unless `pid` is still the process that became known.
    fn read(&self, pid: i32) -> Option<Stat> {
        let started = self.known().get(&pid)?.started;
        still(pid, started)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<i32, Known>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn still(pid: i32, started: u64) -> Option<Stat> {
    table::stat(pid).filter(|stat| stat.started == started)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// A run that knew of a process with this test's pid, in this test's session.
    fn knowing(started: u64) -> Descendants {
        let (pid, stat) = this_process();
        let known = HashMap::from([(pid, Known { started, session: Some(stat.session) })]);
        Descendants { since: 0, marker: Marker::new(), known: known.into(), found: 0.into() }
    }

    fn this_process() -> (i32, Stat) {
        let pid = std::process::id().cast_signed();
        (pid, table::stat(pid).unwrap())
    }

    #[test]
    fn a_number_that_has_changed_hands_proves_nothing() {
        let (pid, stat) = this_process();
        let child = Stat { parent: pid, session: -1, ..stat };
        let in_its_session = Stat { parent: -1, ..stat };
        let in_a_session_it_founded = Stat { parent: -1, session: pid, ..stat };
        let (same, earlier) = (knowing(stat.started), knowing(stat.started - 1));
        for other in [child, in_its_session, in_a_session_it_founded] {
            assert!(same.is_related(&other) && !earlier.is_related(&other), "{other:?}");
        }
        assert_eq!((same.living().count(), earlier.living().count()), (1, 0));
    }

    #[test]
    fn a_process_that_is_older_than_its_parent_is_not_its_descendant() {
        let (pid, stat) = this_process();
        let debugged = Stat { parent: pid, session: -1, started: stat.started - 1, ..stat };
        assert!(!knowing(stat.started).is_related(&debugged));
    }
}
