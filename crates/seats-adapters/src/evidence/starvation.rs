//! Finds threads that would be working if they were given a core.
//!
//! An idle poller on a loaded machine waits for a core too, but then uses next to none of it. So a
//! thread's CPU time is set against the time in which it was not waiting.

use std::collections::HashMap;
use std::fs;
use std::time::{Duration, Instant};

use super::inspect;
use super::member::Member;
use crate::containment::procfs;

/// A thread is judged over at least this long, since one wait for a core means nothing.
const SHORTEST_SPAN: Duration = Duration::from_millis(500);

/// Processes with more threads are judged by this many.
const MOST_THREADS: usize = 1024;

#[derive(Default)]
pub(super) struct Starvation {
    /// Where each thread's span began, by its id.
    spans: HashMap<i32, (Instant, Thread)>,
    is_any_ready: bool,
}

#[derive(Clone, Copy)]
struct Thread {
    /// Whether it is running, or could be.
    is_ready: bool,
    ran: Duration,
    /// The kernel adds a wait only once it has ended.
    waited: Duration,
}

impl Starvation {
    /// Whether a thread of these is starved. One that is given its way would use one part in
    /// `cpu_floor` of a core, or more.
    pub(super) fn look<'a>(
        &mut self,
        members: impl Iterator<Item = &'a Member>,
        cpu_floor: u32,
    ) -> bool {
        let (before, now) = (std::mem::take(self).spans, Instant::now());
        let mut is_starved = false;
        if !(inspect::has_details() && procfs::is_usable()) {
            return false;
        }
        for (id, thread) in members.flat_map(|member| threads_of(member.pid)).take(MOST_THREADS) {
            let mut span = before.get(&id).copied().unwrap_or((now, thread));
            if now - span.0 >= SHORTEST_SPAN {
                is_starved |= thread.was_starved(span.1, now - span.0, cpu_floor);
                span = (now, thread);
            }
            self.is_any_ready |= thread.is_ready;
            self.spans.insert(id, span);
        }
        is_starved
    }

    /// Whether clocks that stand still may mean starvation rather than sleep.
    pub(super) fn is_any_ready(&self) -> bool {
        self.is_any_ready
    }
}

impl Thread {
    fn parse(stat: &[u8], schedstat: &str) -> Option<Self> {
        // The state follows the thread's name, which may hold any byte.
        let is_ready = stat.rsplit(|byte| *byte == b')').next()?.starts_with(b" R");
        let mut times = schedstat.split(' ').map(|time| time.parse().map(Duration::from_nanos));
        Some(Self { is_ready, ran: times.next()?.ok()?, waited: times.next()?.ok()? })
    }

    fn was_starved(self, before: Self, length: Duration, cpu_floor: u32) -> bool {
        let ran = self.ran.saturating_sub(before.ran);
        let waited = self.waited.saturating_sub(before.waited);
        let has_only_waited = before.is_ready && self.is_ready && ran.is_zero();
        has_only_waited || waited >= length / 2 && ran >= length.saturating_sub(waited) / cpu_floor
    }
}

fn threads_of(pid: i32) -> impl Iterator<Item = (i32, Thread)> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let stat = procfs::read(entry.path().join("stat"))?;
        // Without this file, which is a kernel option, the state alone decides.
        let schedstat = procfs::read_text(entry.path().join("schedstat"));
        let thread = Thread::parse(&stat, schedstat.as_deref().unwrap_or("0 0"))?;
        Some((entry.file_name().to_str()?.parse().ok()?, thread))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a thread is starved that, in a second, ran and waited for these microseconds.
    fn is_starved(states: [char; 2], ran: u64, waited: u64) -> bool {
        let thread = |state, ran, waited| {
            let stat = format!("7 (a) R (b) {state} 1 1");
            Thread::parse(stat.as_bytes(), &format!("{} {} 9\n", ran * 1000, waited * 1000))
                .unwrap()
        };
        let (before, after) = (thread(states[0], 0, 0), thread(states[1], ran, waited));
        after.was_starved(before, Duration::from_secs(1), 50)
    }

    #[test]
    fn a_worker_is_starved_whether_or_not_its_wait_has_ended() {
        assert!(is_starved(['R', 'R'], 3_000, 990_000));
        assert!(is_starved(['R', 'R'], 0, 0));
    }

    #[test]
    fn a_poller_that_waits_for_a_core_is_not() {
        assert!(!is_starved(['R', 'R'], 500, 700_000));
        assert!(!is_starved(['S', 'R'], 0, 0));
    }
}
