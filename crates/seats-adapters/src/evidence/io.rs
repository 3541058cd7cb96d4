//! Whether a process has read or written data, as opposed to keeping itself awake.

use super::inspect;
use super::member::{Counters, Member};

/// What an event loop writes and reads to wake another of its threads.
const WAKE_UP_BYTES: u64 = 8;

/// esbuild's ping has 33 bytes, and its answer 13.
const PING_BYTES: u64 = 64;

/// A process at one look, and at the next.
pub(super) type Change<'a> = (&'a Member, &'a Member);

pub(super) fn moved_data((before, now): Change<'_>) -> bool {
    let has_data = |Counters { bytes, calls }| {
        let only_woke = now.stat.threads > 1
            && bytes.is_multiple_of(WAKE_UP_BYTES)
            && bytes / WAKE_UP_BYTES <= calls;
        bytes > 0 && !only_woke
    };
    moved((before, now)).into_iter().any(has_data)
}

/// The processes that only exchanged pings. esbuild asks each second if its parent still lives, so
/// that a dev server such as Vite would never fall quiet.
pub(super) fn only_pinged(changes: &[Change<'_>]) -> Vec<i32> {
    let with_its_parent = |&child: &Change<'_>| {
        let [read, written] = moved(child);
        let is_small = |it: Counters| (1..=PING_BYTES * it.calls).contains(&it.bytes);
        if !(is_small(read) && is_small(written)) {
            return None;
        }
        let parent = *changes.iter().find(|(_, other)| other.pid == child.1.stat.parent)?;
        let is_mirrored = moved(parent).map(|it| it.bytes) == [written.bytes, read.bytes];
        let pings = || inspect::command_line(child.1.pid).ends_with(b"\0--ping\0");
        (is_mirrored && pings()).then_some([child.1.pid, parent.1.pid])
    };
    changes.iter().filter_map(with_its_parent).flatten().collect()
}

/// What was read, and what was written.
fn moved((before, now): Change<'_>) -> [Counters; 2] {
    [(before.read, now.read), (before.written, now.written)].map(|(before, now)| Counters {
        bytes: now.bytes.saturating_sub(before.bytes),
        calls: now.calls.saturating_sub(before.calls),
    })
}
