//! Where a run's processes are found.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::roles::Cli;
use crate::containment::cpu_clock::cpu_time;
use crate::containment::procfs::{self, Stat};
use crate::containment::{self, Descendants, Tree, table};

/// A larger tree is judged by this many of its processes.
const MOST_PROCESSES: usize = 4096;

pub(super) struct Root {
    source: Source,
    /// `None` for a plain command.
    pub(super) cli: Option<Cli>,
}

enum Source {
    /// A keeper adopts every orphan, so all are below it. `started` is when it did.
    Keeper { pid: i32, started: Option<u64> },
    /// With no keeper, they are remembered. `None` if there is no process table.
    Tracked { leader: i32, descendants: Option<Arc<Descendants>> },
    /// Below a process that seats did not start.
    #[cfg(feature = "tmux")]
    Foreign(i32),
}

#[derive(Default)]
pub(super) struct Listing {
    /// Each comes after its parent.
    pub(super) processes: Vec<(i32, Stat)>,
    /// The CPU time of every process just before it was read, the keeper's included.
    pub(super) clocks: Vec<(i32, Option<Duration>)>,
    pub(super) tracked: Option<Tracked>,
}

/// How many tracked processes a listing knew of.
pub(super) struct Tracked {
    descendants: Arc<Descendants>,
    found: u64,
}

impl Tracked {
    /// One may be found after its parent has gone, or gone to sleep.
    pub(super) fn has_grown(&self) -> bool {
        self.descendants.found() != self.found
    }
}

impl Root {
    pub(super) fn held(tree: &Tree, cli: Option<Cli>) -> Self {
        let source = match tree.keeper().map(u32::cast_signed) {
            Some(pid) => {
                let started = cli.as_ref().and_then(|_| Stat::of(pid)).map(|stat| stat.started);
                Source::Keeper { pid, started }
            }
            None => {
                let leader = tree.leader().cast_signed();
                Source::Tracked { leader, descendants: tree.descendants() }
            }
        };
        Self { source, cli }
    }

    #[cfg(feature = "tmux")]
    pub(super) fn foreign(pid: i32, cli: Option<Cli>) -> Self {
        Self { source: Source::Foreign(pid), cli }
    }

    pub(super) fn is_agent(&self) -> bool {
        self.cli.is_some()
    }

    /// It is listed only with a plain command's processes.
    pub(super) fn keeper(&self) -> Option<i32> {
        match self.source {
            Source::Keeper { pid, .. } => Some(pid),
            _ => None,
        }
    }

    /// Whether what was just listed is an agent's tree that seats started, and so may signal.
    pub(super) fn may_be_signalled(&self) -> bool {
        match self.source {
            Source::Keeper { pid, started } => {
                Stat::of(pid).is_some_and(|stat| Some(stat.started) == started)
            }
            Source::Tracked { .. } => self.is_agent(),
            #[cfg(feature = "tmux")]
            Source::Foreign(_) => false,
        }
    }

    /// Makes the next listing complete, where it would be a moment old. Blocks.
    pub(super) fn refresh(&self) {
        if matches!(self.source, Source::Tracked { .. }) {
            containment::refresh_descendants();
        }
    }

    /// Blocks.
    pub(super) fn list(&self) -> Option<Listing> {
        match &self.source {
            Source::Keeper { pid, .. } => {
                let mut listing = below(*pid);
                // An agent's keeper is not one of its processes.
                listing.processes.retain(|(listed, _)| listed != pid || !self.is_agent());
                Some(listing)
            }
            Source::Tracked { leader, descendants } => Some(tracked(*leader, descendants.clone()?)),
            #[cfg(feature = "tmux")]
            Source::Foreign(pid) => Some(below(*pid)),
        }
    }
}

fn below(root: i32) -> Listing {
    let mut listing = Listing::default();
    let mut unread = vec![(root, None)];
    while let Some((pid, parent)) = unread.pop()
        && listing.processes.len() < MOST_PROCESSES
    {
        listing.clocks.push((pid, cpu_time(pid)));
        // Any other parent means that the pid has changed hands since it was listed.
        let is_listed = |stat: &Stat| parent.is_none_or(|it| [it, root].contains(&stat.parent));
        let Some(stat) = table::stat(pid).filter(is_listed) else { continue };
        listing.processes.push((pid, stat));
        let children = procfs::children_given(pid, &stat);
        unread.extend(children.into_iter().map(|child| (child, Some(pid))));
    }
    listing
}

fn tracked(leader: i32, descendants: Arc<Descendants>) -> Listing {
    containment::refresh_stale_descendants();
    let (found, mut identities) = (descendants.found(), descendants.identities());
    identities.sort_unstable_by_key(|&(pid, started)| (pid != leader, started, pid));
    let (mut processes, mut clocks) = (Vec::new(), Vec::new());
    for (pid, started) in identities.into_iter().take(MOST_PROCESSES) {
        clocks.push((pid, cpu_time(pid)));
        processes.extend(table::stat(pid).filter(|it| it.started == started).map(|it| (pid, it)));
    }
    let tracked = Some(Tracked { descendants, found });
    Listing { processes: parents_first(processes), clocks, tracked }
}

/// Those with no parent among them stay in their order.
fn parents_first(processes: Vec<(i32, Stat)>) -> Vec<(i32, Stat)> {
    let pids: HashSet<_> = processes.iter().map(|(pid, _)| *pid).collect();
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for (pid, stat) in processes.into_iter().rev() {
        let parent = pids.contains(&stat.parent).then_some(stat.parent);
        children.entry(parent).or_default().push((pid, stat));
    }
    let (mut ordered, mut waiting) = (Vec::new(), children.remove(&None).unwrap_or_default());
    while let Some((pid, stat)) = waiting.pop() {
        ordered.push((pid, stat));
        waiting.extend(children.remove(&Some(pid)).unwrap_or_default());
    }
    ordered
}
