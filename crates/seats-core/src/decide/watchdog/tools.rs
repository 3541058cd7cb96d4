//! The tool calls that are running, and which of them the worker waits for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::clock::StallClock;
use super::loops::Loops;
use crate::contract::adapter::RunningCall;
use crate::contract::event::{ToolCall, ToolKind};
use crate::contract::observation::Wait;
use crate::support::text::one_line;

/// Past this many, the oldest call is forgotten.
const MOST_CALLS: usize = 256;
const NAME_CHARS: usize = 100;

/// A call that takes this long is polling something, however often it is repeated.
const POLLING_CALL: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Tools {
    running: Vec<Call>,
    started: u64,
    /// Finished calls wait here for those beside them, so that the order of finishing is moot.
    batch: Vec<(u64, u64)>,
    loops: Loops,
}

#[derive(Debug)]
struct Call {
    id: u64,
    serial: u64,
    kind: ToolKind,
    name: String,
    fingerprint: u64,
    awaited: bool,
    started_at: Duration,
    active_at: Duration,
    /// When the worker last stopped waiting for it. Its window is paused from then on.
    paused_at: Duration,
    /// On the real clock, which is the one that processes are stamped with.
    really_started_at: Duration,
    really_yielded_at: Option<Duration>,
}

impl Call {
    /// A subagent's tools are calls of their own, and compaction has no process.
    fn is_leaf(&self) -> bool {
        matches!(self.kind, ToolKind::Command | ToolKind::Other)
    }
}

impl Tools {
    pub(super) fn start(&mut self, call: &ToolCall, clock: &StallClock) {
        let id = digest(&call.id);
        self.running.retain(|running| running.id != id);
        if self.running.len() == MOST_CALLS {
            self.running.remove(0);
        }
        self.started += 1;
        self.running.push(Call {
            id,
            serial: self.started,
            kind: call.kind,
            name: one_line(&call.name, NAME_CHARS),
            fingerprint: digest((&call.name, &call.input)),
            awaited: true,
            started_at: clock.now,
            active_at: clock.now,
            paused_at: clock.now,
            really_started_at: clock.real,
            really_yielded_at: None,
        });
    }

    /// Notes output, and says whether the worker is waiting for that call.
    pub(super) fn output(&mut self, id: &str, now: Duration) -> bool {
        self.find(id).is_some_and(|call| {
            call.active_at = now;
            call.awaited
        })
    }

    /// Says whether the worker had been waiting for that call.
    pub(super) fn stop_awaiting(&mut self, id: &str, clock: &StallClock) -> bool {
        self.find(id).is_some_and(|call| {
            call.really_yielded_at.get_or_insert(clock.real);
            if call.awaited {
                call.paused_at = clock.now;
            }
            std::mem::take(&mut call.awaited)
        })
    }

    pub(super) fn await_again(&mut self, id: &str, now: Duration) {
        if let Some(call) = self.find(id).filter(|call| !call.awaited) {
            call.active_at += now - call.paused_at.max(call.active_at);
            call.awaited = true;
        }
    }

    pub(super) fn restart_windows(&mut self, now: Duration, also_of_yielded: bool) {
        for call in self.running.iter_mut().filter(|call| call.awaited || also_of_yielded) {
            call.active_at = now;
        }
    }

    /// Says whether the worker was waiting for that call.
    pub(super) fn finish(&mut self, id: &str, output: &str, now: Duration) -> bool {
        let id = digest(id);
        let Some(index) = self.running.iter().position(|call| call.id == id) else { return false };
        let call = self.running.remove(index);

        let has_background = self.running.iter().any(|call| !call.awaited);
        if has_background || now - call.started_at >= POLLING_CALL {
            self.forget_history();
        } else if call.kind != ToolKind::Compaction {
            self.batch.push((call.serial, digest((call.fingerprint, output))));
        }
        if self.batch.len() >= MOST_CALLS || !self.awaited().any(Call::is_leaf) {
            self.batch.sort_unstable();
            self.batch.drain(..).for_each(|(_, fingerprint)| self.loops.push(fingerprint));
        }
        call.awaited
    }

    pub(super) fn forget_history(&mut self) {
        self.batch.clear();
        self.loops = Loops::default();
    }

    pub(super) fn cycle(&self, repeats: u32) -> Option<usize> {
        self.loops.cycle(repeats)
    }

    /// When a call that the worker waits for last showed life; `None` if it waits for none.
    pub(super) fn active_at(&self) -> Option<Duration> {
        self.awaited().map(|call| call.active_at).max()
    }

    pub(super) fn awaits_subagent(&self) -> bool {
        self.awaited().any(|call| call.kind == ToolKind::Subagent)
    }

    pub(super) fn can_be_probed(&self, wait: Wait) -> bool {
        self.probed_in(wait).next().is_some()
    }

    pub(super) fn to_probe(&self, wait: Wait, clock: &StallClock) -> Vec<RunningCall> {
        let describe = |call: &Call| RunningCall {
            kind: call.kind,
            started_ago: clock.real - call.really_started_at,
            yielded_ago: call.really_yielded_at.map(|at| clock.real - at),
            is_background: !call.awaited,
        };
        self.probed_in(wait).map(describe).collect()
    }

    /// The newest call that the worker waits for, as a message would name it.
    pub(super) fn describe_awaited(&self) -> Option<String> {
        self.awaited().last().map(|call| match call.kind {
            ToolKind::Subagent => format!("the subagent `{}`", call.name),
            ToolKind::Compaction => "compaction".to_owned(),
            ToolKind::Command | ToolKind::Other => format!("the tool `{}`", call.name),
        })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.running.iter().map(|call| call.name.clone()).collect()
    }

    fn probed_in(&self, wait: Wait) -> impl Iterator<Item = &Call> {
        let is_waited_for = move |call: &&Call| call.awaited || wait == Wait::Background;
        self.running.iter().filter(is_waited_for).filter(|call| call.is_leaf())
    }

    fn awaited(&self) -> impl Iterator<Item = &Call> {
        self.running.iter().filter(|call| call.awaited)
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        let id = digest(id);
        self.running.iter_mut().find(|call| call.id == id)
    }
}

/// Stands in for text of any size.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
