//! Who holds the lock that a process waits for.

use super::super::process::{Lock, Source};
use super::descriptors::{Holders, Table, details, values};
use super::files;
use crate::containment::procfs::Stat;

pub(super) fn of_a_file(pid: i32, number: i32, holders: &Holders) -> Source {
    // After `flock 9` in a shell, the taker has gone and the lock stays with the descriptor.
    let heir = |table: &Table| {
        let has_it = |(pid, number): &&(i32, i32)| {
            let details = details(*pid, *number).unwrap_or_default();
            values(&details, "lock:").any(|lock| lock.contains("FLOCK"))
        };
        table.holding(holders.command.get(pid, number)?).iter().find(has_it).map(|(pid, _)| *pid)
    };
    let holder = living_taker(pid).or_else(|| heir(holders.others()));
    lock(pid, number, holder.or_else(|| heir(&holders.command)))
}

pub(super) fn of_a_range(pid: i32, number: i32) -> Source {
    lock(pid, number, living_taker(pid))
}

fn lock(pid: i32, number: i32, holder: Option<i32>) -> Source {
    let file = files::name_behind(&format!("/proc/{pid}/fd/{number}"));
    file.map_or(Source::Unknown, |file| Source::Lock(Lock { file, holder }))
}

fn living_taker(waiter: i32) -> Option<i32> {
    let taker = taker(waiter, &files::text("/proc/locks")?)?;
    Stat::of(taker)?.alive.then_some(taker)
}

/// Who took the lock that `waiter` is queued behind. Waiters follow their lock, with an arrow.
pub(super) fn taker(waiter: i32, locks: &str) -> Option<i32> {
    let mut taker = None;
    for line in locks.lines() {
        let mut fields = line.split_ascii_whitespace().filter(|field| *field != "->");
        let pid = fields.nth(4).and_then(|pid| pid.parse().ok());
        if !line.contains("->") {
            taker = pid;
        } else if pid == Some(waiter) {
            return taker;
        }
    }
    None
}
