//! Who holds the lock that a process waits for.

use super::super::process::{Lock, Source};
use super::descriptors::{Holders, Table, details, values};
use super::files;
use crate::containment::procfs::Stat;

/// For a wait to lock the file with this descriptor.
pub(super) fn awaited(pid: i32, number: i32, holders: &Holders) -> Source {
    let Some(file) = files::name_behind(&format!("/proc/{pid}/fd/{number}")) else {
        return Source::Unknown;
    };
    Source::Lock(Lock { file, holder: holder(pid, number, holders) })
}

fn holder(pid: i32, number: i32, holders: &Holders) -> Option<i32> {
    let locks = files::text("/proc/locks")?;
    let Held { pid: taker, file } = Held::against(pid, &locks)?;
    if taker > 0 && Stat::of(taker).is_some_and(|stat| stat.alive) {
        return Some(taker);
    }
    // After `flock 9` in a shell, the taker has gone and the lock stays with the descriptor.
    let open = holders.command.get(pid, number)?;
    let is_that_lock =
        |line: &str| Held::parse(line).is_some_and(|it| it == Held { pid: taker, file });
    let heir = |table: &Table| {
        let has_it = |(pid, number): &&(i32, i32)| {
            details(*pid, *number).is_some_and(|it| values(&it, "lock:").any(is_that_lock))
        };
        table.holding(open).iter().find(has_it).map(|(pid, _)| *pid)
    };
    heir(holders.others()).or_else(|| heir(&holders.command))
}

/// A line of `/proc/locks`.
#[derive(Debug, PartialEq)]
pub(super) struct Held<'a> {
    pub(super) pid: i32,
    /// Its device and inode.
    pub(super) file: &'a str,
}

impl<'a> Held<'a> {
    /// The lock that `waiter` is queued behind. Waiters follow their lock, marked with an arrow.
    pub(super) fn against(waiter: i32, locks: &'a str) -> Option<Self> {
        let mut held = None;
        for line in locks.lines() {
            match Self::parse(line) {
                lock if !line.contains("->") => held = lock,
                Some(Self { pid, .. }) if pid == waiter => return held,
                _ => {}
            }
        }
        None
    }

    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace().filter(|field| *field != "->");
        Some(Self { pid: fields.nth(4)?.parse().ok()?, file: fields.next()? })
    }
}
