//! One reading of a run's own processes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::inspect;
use super::member::{Counters, Member, Role};
use super::root::{Listing, Root, Tracked};
use crate::containment::cpu_clock::cpu_time;
use crate::containment::{procfs, table};

/// The unit of the process table's times.
pub(super) const TICKS_PER_SECOND: u64 = 100;

pub(super) struct TreeSnapshot {
    /// Clock ticks since boot.
    pub(super) now: u64,
    /// The instant that `now` stands for.
    pub(super) taken: Instant,
    /// In clock ticks since boot.
    pub(super) turn_began: Option<u64>,
    /// Each comes after its parent.
    pub(super) members: Vec<Member>,
    /// A plain command's keeper is one of the members.
    pub(super) keeper: Option<i32>,
    /// The CPU time of every process just before it was read, the keeper's included.
    pub(super) clocks: Vec<(i32, Option<Duration>)>,
    /// Only where no keeper holds the tree.
    pub(super) tracked: Option<Tracked>,
}

impl TreeSnapshot {
    /// Reads the run's processes. `None` if there is no process table.
    pub(super) fn take(root: &Root, turn_began: Option<Instant>) -> Option<Self> {
        let Listing { processes, clocks, tracked } = root.list()?;
        let (now, taken) = (table::now()?, Instant::now());
        let member = |(pid, stat)| {
            let (read, written) = io_of(pid);
            Member { pid, stat, role: Role::Plain, has_input: false, read, written }
        };
        let members = processes.into_iter().map(member).collect();
        let keeper = root.keeper();
        let mut snapshot = Self { now, taken, turn_began: None, members, keeper, clocks, tracked };
        snapshot.turn_began = turn_began.map(|time| snapshot.tick_of(time));
        if let Some(cli) = &root.cli {
            cli.assign_roles(&mut snapshot.members, snapshot.turn_began);
        }
        Some(snapshot)
    }

    /// As [`take`](Self::take), but only if seats may signal what it shows.
    pub(super) fn take_to_signal(root: &Root, turn_began: Option<Instant>) -> Option<Self> {
        root.refresh();
        Self::take(root, turn_began).filter(|_| root.may_be_signalled())
    }

    /// What [`take`](Self::take) would give, without reading a process, if none has run since.
    pub(super) fn renewed(&self, turn_began: Option<Instant>) -> Option<Self> {
        // Without a keeper, the process table may have more to show.
        let is_complete = self.tracked.is_none();
        let has_same_roles = self.turn_began.is_some() == turn_began.is_some();
        if !(is_complete && has_same_roles && self.is_current()) {
            return None;
        }
        let (now, taken) = (table::now()?, Instant::now());
        let (members, clocks) = (self.members.clone(), self.clocks.clone());
        Some(Self { now, taken, members, clocks, tracked: None, ..*self })
    }

    /// An earlier instant, in clock ticks since boot.
    pub(super) fn tick_of(&self, time: Instant) -> u64 {
        self.now.saturating_sub(ticks(self.taken.saturating_duration_since(time)))
    }

    pub(super) fn is_older_than_the_turn(&self, member: &Member) -> bool {
        self.turn_began.is_some_and(|began| member.stat.started < began)
    }

    pub(super) fn children_of_the_cli(&self) -> impl Iterator<Item = &Member> {
        let agents = self.pids(|role| role == Role::Agent);
        let is_child = move |member: &&Member| agents.contains(&member.stat.parent);
        self.members.iter().filter(is_child).filter(|m| m.role != Role::Agent && m.stat.alive)
    }

    /// The first process of each command or hook that the CLI still holds.
    pub(super) fn shells(&self) -> impl Iterator<Item = &Member> {
        let holders = self.pids(|role| matches!(role, Role::Agent | Role::Helper));
        let is_held = move |member: &&Member| holders.contains(&member.stat.parent);
        let held = self.members.iter().filter(|member| member.role == Role::Tool).filter(is_held);
        held.filter(|member| !self.may_be_the_cli(member))
    }

    /// A CLI that was not found behind its launcher looks like a shell, but starts sessions.
    fn may_be_the_cli(&self, shell: &Member) -> bool {
        shell.has_input
            && self.is_older_than_the_turn(shell)
            && self.below(&[shell]).iter().any(|member| member.stat.session != shell.stat.session)
    }

    /// These members and their descendants, each after its parent.
    pub(super) fn below(&self, tops: &[&Member]) -> Vec<&Member> {
        let mut pids: HashSet<_> = tops.iter().map(|top| top.pid).collect();
        let is_below = |member: &&Member| {
            if pids.contains(&member.stat.parent) {
                pids.insert(member.pid);
            }
            pids.contains(&member.pid)
        };
        self.members.iter().filter(is_below).collect()
    }

    pub(super) fn pids(&self, has_role: impl Fn(Role) -> bool) -> HashSet<i32> {
        self.members.iter().filter(|member| has_role(member.role)).map(|m| m.pid).collect()
    }

    /// Whether none of its processes has run since, so that another snapshot would show nothing new.
    pub(super) fn is_current(&self) -> bool {
        let stood_still =
            |(pid, then): &(i32, Option<_>)| then.is_some() && cpu_time(*pid) == *then;
        let has_grown = self.tracked.as_ref().is_some_and(Tracked::has_grown);
        !has_grown && !self.clocks.is_empty() && self.clocks.iter().all(stood_still)
    }

    /// The same process as `member` of another snapshot, and not merely the same pid.
    pub(super) fn find(&self, member: &Member) -> Option<&Member> {
        self.members.iter().find(|other| other.identity() == member.identity())
    }
}

/// Zero where the kernel does not count I/O, or will not tell.
fn io_of(pid: i32) -> (Counters, Counters) {
    let io = inspect::has_details().then(|| procfs::read_text(format!("/proc/{pid}/io")));
    let io = io.flatten().unwrap_or_default();
    let value = |name| io.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
    let counters = |bytes, calls| Counters {
        bytes: value(bytes).unwrap_or(0),
        calls: value(calls).unwrap_or(0),
    };
    (counters("rchar: ", "syscr: "), counters("wchar: ", "syscw: "))
}

pub(super) fn ticks(time: Duration) -> u64 {
    (time.as_millis() * u128::from(TICKS_PER_SECOND) / 1000).try_into().unwrap_or(u64::MAX)
}
