//! One reading of a run's own processes.

use std::fs;
use std::time::{Duration, Instant};

use crate::containment::cpu_clock::cpu_time;
use crate::containment::procfs::{self, Stat};

/// The unit of `/proc`'s times, on every architecture that Rust supports.
pub(super) const TICKS_PER_SECOND: u64 = 100;

/// A larger tree is judged by this many of its processes.
const MOST_MEMBERS: usize = 4096;

#[derive(Default)]
pub(super) struct TreeSnapshot {
    /// Clock ticks since boot.
    pub(super) now: u64,
    /// Each comes after its parent.
    pub(super) members: Vec<Member>,
    /// The CPU time of every process just before it was read, the keeper's included.
    pub(super) clocks: Vec<(i32, Option<Duration>)>,
}

pub(super) struct Member {
    pub(super) pid: i32,
    pub(super) stat: Stat,
    pub(super) role: Role,
    pub(super) read: Counters,
    pub(super) written: Counters,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The CLI itself and its launchers, whose counters never stand still.
    Agent,
    /// Anything else in the CLI's session, such as an MCP server.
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

impl TreeSnapshot {
    /// Reads `root` and its descendants. Also returns the instant that `now` stands for.
    pub(super) fn take(root: i32, agent: Option<i32>) -> Option<(Self, Instant)> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?;
        let taken = Instant::now();
        // Seconds with two decimals, which is ticks with a point in them.
        let now = uptime.split(' ').next()?.replace('.', "").parse().ok()?;

        let agents_stdout = agent.and_then(stdout_of);
        let role_of = |pid, stat: &Stat| match agent {
            None => Role::Plain,
            // The worker leads its session, in a pane too. Only it and its launchers print to the
            // supervisor or the terminal: it reads what its helpers print.
            Some(agent) if stat.session != agent => Role::Tool,
            Some(agent) if pid == agent => Role::Agent,
            Some(_) if stdout_of(pid).is_none_or(|to| Some(to) == agents_stdout) => Role::Agent,
            Some(_) => Role::Helper,
        };
        let (mut members, mut clocks, mut unread) = (Vec::new(), Vec::new(), vec![root]);
        while let Some(pid) = unread.pop().filter(|_| members.len() < MOST_MEMBERS) {
            clocks.push((pid, cpu_time(pid)));
            let Some(stat) = Stat::of(pid) else { continue };
            let (read, written) = io_of(pid);
            members.push(Member { pid, stat, role: role_of(pid, &stat), read, written });
            unread.extend(procfs::children(pid));
        }
        // An agent's keeper is not one of its tools.
        members.retain(|member| member.pid != root || member.role != Role::Tool);
        Some((Self { now, members, clocks }, taken))
    }

    /// Whether none of its processes has run since, so that another snapshot would show nothing new.
    pub(super) fn is_current(&self) -> bool {
        let stood_still =
            |(pid, then): &(i32, Option<_>)| then.is_some() && cpu_time(*pid) == *then;
        !self.clocks.is_empty() && self.clocks.iter().all(stood_still)
    }

    /// The same process as `member` of another snapshot, and not merely the same pid.
    pub(super) fn find(&self, member: &Member) -> Option<&Member> {
        let identity = |member: &Member| (member.pid, member.stat.started);
        self.members.iter().find(|other| identity(other) == identity(member))
    }
}

fn stdout_of(pid: i32) -> Option<std::path::PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/1")).ok()
}

/// Zero where the kernel does not count I/O, or will not tell.
fn io_of(pid: i32) -> (Counters, Counters) {
    let io = fs::read_to_string(format!("/proc/{pid}/io")).unwrap_or_default();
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
