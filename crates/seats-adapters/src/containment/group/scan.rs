//! One look at the process table, for all runs at once. It reads only the processes that are new.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::iter;
use std::sync::Arc;

use super::descendants::Descendants;
use crate::containment::procfs::Stat;
use crate::containment::table;

/// A process can be misread while its parent exits or it runs `exec`, so it is judged again.
const JUDGEMENTS: u8 = 2;

const INIT: i32 = 1;
const MOST_ANCESTORS: usize = 64;

/// The system's processes at the last look.
#[derive(Default)]
pub(super) struct Scan {
    seen: HashMap<i32, Seen>,
    /// Their pids as they were listed, if none is left to judge.
    settled: Option<Vec<i32>>,
    /// The table's version just before it was last listed.
    version: Option<(u64, u64)>,
}

struct Seen {
    stat: Option<Stat>,
    judgements_left: u8,
}

impl Scan {
    pub(super) fn processes(&self) -> usize {
        self.seen.len()
    }

    /// For a run that has been starting processes since before it was tracked.
    pub(super) fn reconsider(&mut self, since: u64) {
        self.settled = None;
        let is_recent = |seen: &&mut Seen| seen.stat.is_some_and(|stat| stat.started >= since);
        self.seen.values_mut().filter(is_recent).for_each(|it| it.judgements_left = JUDGEMENTS);
    }

    /// Whether an update would find nothing, since no process has started or ended.
    pub(super) fn is_current(&self) -> bool {
        self.settled.is_some() && self.version.is_some() && self.version == table::version()
    }

    /// Gives each run its new processes. Says whether the table could be read.
    pub(super) fn update(&mut self, runs: &[Arc<Descendants>]) -> bool {
        let version = table::version();
        let Some(pids) = table::pids() else { return false };
        self.version = version;
        if self.settled.as_ref() == Some(&pids) {
            return true;
        }
        self.forget_all_but(&pids, runs);
        let oldest = runs.iter().map(|run| run.since).min().unwrap_or(u64::MAX);
        let mut new = self.read_new(&pids, oldest);
        // Parents come first, unless pids wrapped around within a tick.
        new.sort_by_key(|(pid, stat)| (stat.started, *pid));
        let reapers = LazyCell::new(reapers);
        for (pid, stat) in new {
            if !runs.iter().any(|run| run.since <= stat.started && run.has(pid, &stat)) {
                let by_marker =
                    || reapers.contains(&stat.parent).then(|| self.marked(pid, &stat, runs));
                let by_kin = runs.iter().find(|run| run.is_related(&stat));
                let Some(run) = by_kin.or_else(|| by_marker().flatten()) else { continue };
                run.add(pid, &stat);
            }
            self.seen.entry(pid).and_modify(|seen| seen.judgements_left = 0);
        }
        self.settled = self.seen.values().all(|seen| seen.judgements_left == 0).then_some(pids);
        true
    }

    fn forget_all_but(&mut self, pids: &[i32], runs: &[Arc<Descendants>]) {
        if pids.iter().filter(|pid| self.seen.contains_key(pid)).count() < self.seen.len() {
            let pids: HashSet<_> = pids.iter().copied().collect();
            self.seen.retain(|pid, _| pids.contains(pid));
            runs.iter().for_each(|run| run.keep_only(&pids));
        }
    }

    /// The processes that have yet to be judged, and started at `oldest` or later.
    fn read_new(&mut self, pids: &[i32], oldest: u64) -> Vec<(i32, Stat)> {
        let read = |pid| {
            let unread = Seen { stat: None, judgements_left: JUDGEMENTS };
            let seen = self.seen.entry(pid).or_insert(unread);
            seen.judgements_left = seen.judgements_left.checked_sub(1)?;
            seen.stat = table::stat(pid);
            if seen.stat?.started < oldest {
                seen.judgements_left = 0;
                return None;
            }
            Some((pid, seen.stat?))
        };
        pids.iter().copied().filter_map(read).collect()
    }

    /// The run whose marker an orphan carries.
    ///
    /// A service, such as a build server, may pass a client's environment to the processes that it
    /// starts. Those have the service as their parent, or else share its older session.
    fn marked<'a>(
        &self,
        pid: i32,
        stat: &Stat,
        runs: &'a [Arc<Descendants>],
    ) -> Option<&'a Arc<Descendants>> {
        let environment = table::inherited_environment(pid);
        let run = runs.iter().find(|run| run.marker.is_in(&environment))?;
        let mut others = self.seen.values().filter_map(|seen| seen.stat);
        let is_older = others.any(|it| it.session == stat.session && it.started < run.since);
        let is_same_process = table::stat(pid).is_some_and(|now| now.started == stat.started);
        (is_same_process && !is_older).then_some(run)
    }
}

/// The processes that a run's orphan can be given to: `init`, or on Linux the host or an ancestor.
fn reapers() -> Vec<i32> {
    let host = std::process::id().cast_signed();
    let ancestors = iter::successors(Some(host), |pid| Some(table::stat(*pid)?.parent));
    ancestors.take_while(|pid| *pid > INIT).take(MOST_ANCESTORS).chain([INIT]).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_scan_is_out_of_date_once_a_process_has_started_or_ended() {
    let mut scan = Scan::default();
    assert!(!scan.is_current() && scan.update(&[]));
    let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    let missed_its_start = scan.is_current();
    scan.update(&[]);
    let was_seen = scan.seen.contains_key(&child.id().cast_signed());
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(was_seen && !missed_its_start && !scan.is_current());
}
