//! Whether a silent tool is working, judged by its processes. Without `/proc`, it never is.

mod ownership;
mod snapshot;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use seats_core::RunningCall;

use self::ownership::{Owner, Span};
use self::snapshot::{Counters, Member, TreeSnapshot};
use crate::containment::Tree;

/// CPU time is work from one part in this many of a core. An idle timer stays well below.
const CPU_FLOOR: u64 = 50;

/// Fewer ticks than this may be rounding, so a short interval is added to the next.
const FEWEST_CPU_TICKS: u64 = 3;

/// What an event loop writes and reads to wake another of its threads.
const WAKE_UP_BYTES: u64 = 8;

pub(crate) struct Evidence {
    root: i32,
    /// The CLI's first process, or `None` for a plain command, all of whose processes count.
    agent: Option<i32>,
    history: Arc<Mutex<History>>,
}

impl Evidence {
    pub(crate) fn new(tree: &Tree, is_agent: bool) -> Self {
        Self {
            root: tree.keeper().unwrap_or(tree.leader()).cast_signed(),
            agent: is_agent.then_some(tree.leader().cast_signed()),
            history: Arc::default(),
        }
    }

    /// For processes that seats did not start, under the leader of a terminal's session.
    #[cfg(feature = "tmux")]
    pub(crate) fn of_session(leader: u32, is_agent: bool) -> Self {
        let root = leader.cast_signed();
        Self { root, agent: is_agent.then_some(root), history: Arc::default() }
    }

    /// Whether the processes of these calls have worked since the last look.
    pub(crate) async fn shows_work(&self, calls: &[RunningCall]) -> bool {
        // A read of `/proc` can hang with its process. Later looks must not pile up behind it.
        if self.history.try_lock().ok().is_none_or(|mut history| history.is_still_asleep()) {
            return false;
        }
        let (root, agent, history) = (self.root, self.agent, Arc::clone(&self.history));
        let (calls, asked) = (calls.to_vec(), Instant::now());
        let look = seats_core::unblock(move || {
            let mut history = history.try_lock().ok()?;
            let (snapshot, taken) = TreeSnapshot::take(root, agent)?;
            let lag = taken.duration_since(asked);
            let spans: Vec<_> =
                calls.iter().map(|call| Span::of(call, snapshot.now, lag)).collect();
            history.taken = Some(taken);
            Some(history.compare(snapshot, &spans))
        });
        look.await.ok().flatten().unwrap_or(false)
    }
}

#[derive(Default)]
struct History {
    last: TreeSnapshot,
    taken: Option<Instant>,
    /// CPU ticks since `cpu_from`, which were too few to judge by.
    cpu: u64,
    cpu_from: u64,
}

impl History {
    /// The cheap look, which is all that a sleeping tree costs.
    fn is_still_asleep(&mut self) -> bool {
        let Some(taken) = self.taken.filter(|_| self.last.is_current()) else { return false };
        // Work that begins later is not averaged over this sleep.
        (self.cpu, self.cpu_from) = (0, self.last.now + snapshot::ticks(taken.elapsed()));
        true
    }

    fn compare(&mut self, snapshot: TreeSnapshot, calls: &[Span]) -> bool {
        let mut is_active = false;
        for (member, owner) in ownership::owners(&snapshot, calls) {
            let before = self.last.find(member);
            self.cpu += match (before, owner) {
                (Some(before), _) => member.stat.cpu.saturating_sub(before.stat.cpu),
                (None, Owner::Helper) => 0,
                (None, _) => member.stat.cpu,
            };
            is_active |= match owner {
                Owner::Call => before.is_none_or(|before| {
                    member.stat.child_faults > before.stat.child_faults || did_io(before, member)
                }),
                Owner::HelpersChild => before.is_some_and(|before| did_io(before, member)),
                // Even an idle server may log, answer pings and start a child now and then.
                Owner::Helper | Owner::Background => false,
            };
        }
        let floor = snapshot.now.saturating_sub(self.cpu_from) / CPU_FLOOR;
        is_active |= self.cpu >= floor.max(FEWEST_CPU_TICKS);
        if is_active || floor >= FEWEST_CPU_TICKS {
            (self.cpu, self.cpu_from) = (0, snapshot.now);
        }
        self.last = snapshot;
        is_active
    }
}

fn did_io(before: &Member, now: &Member) -> bool {
    let moved_data = |before: Counters, after: Counters| {
        let bytes = after.bytes.saturating_sub(before.bytes);
        let calls = after.calls.saturating_sub(before.calls);
        let only_woke = now.stat.threads > 1
            && bytes.is_multiple_of(WAKE_UP_BYTES)
            && bytes / WAKE_UP_BYTES <= calls;
        bytes > 0 && !only_woke
    };
    moved_data(before.read, now.read) || moved_data(before.written, now.written)
}
