//! The memory that a call's arguments name, and who else can reach it.

use std::fs::{self, File};
use std::os::unix::fs::{DirEntryExt, FileExt};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::super::process::Source;
use super::files;

/// With more files in `/dev/shm`, every semaphore is taken to have a name.
const MOST_SHARED_FILES: usize = 4096;

pub(super) struct Memory(File);

impl Memory {
    pub(super) fn open(pid: i32) -> Option<Self> {
        File::open(format!("/proc/{pid}/mem")).ok().map(Self)
    }

    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(bytes, address).ok()
    }
}

pub(super) fn now(clock: i32) -> Option<Duration> {
    let clock = match clock {
        libc::CLOCK_REALTIME => ClockId::Realtime,
        libc::CLOCK_MONOTONIC => ClockId::Monotonic,
        libc::CLOCK_BOOTTIME => ClockId::Boottime,
        _ => return None,
    };
    clock_gettime(clock).try_into().ok()
}

/// Who can wake a futex that is not marked private. glibc joins a thread with such a one.
pub(super) fn futex(pid: i32, address: u64) -> Source {
    let maps = files::text(&format!("/proc/{pid}/maps")).unwrap_or_default();
    match Mapping::at(address, &maps) {
        Some(Mapping::Private) => Source::Thread,
        Some(Mapping::Inherited) => Source::Member,
        Some(Mapping::Semaphore { inode }) if is_nameless(pid, inode) => Source::Member,
        Some(Mapping::Semaphore { .. } | Mapping::Shared) => Source::Outside,
        None => Source::Unknown,
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Mapping {
    Private,
    /// Shared without a file, and so only with relatives.
    Inherited,
    /// A POSIX semaphore. Its creator's mapping reads as deleted even while it has a name.
    Semaphore {
        inode: u64,
    },
    Shared,
}

impl Mapping {
    pub(super) fn at(address: u64, maps: &str) -> Option<Self> {
        maps.lines().find_map(|line| {
            let mut fields = line.split_ascii_whitespace();
            let (from, to) = fields.next()?.split_once('-')?;
            let range = u64::from_str_radix(from, 16).ok()?..u64::from_str_radix(to, 16).ok()?;
            let is_shared = fields.next().filter(|_| range.contains(&address))?.ends_with('s');
            let inode = fields.nth(2)?.parse().ok()?;
            Some(match fields.next() {
                _ if !is_shared => Self::Private,
                Some("/dev/zero") => Self::Inherited,
                Some(path) if path.starts_with("/dev/shm/sem.") => Self::Semaphore { inode },
                _ => Self::Shared,
            })
        })
    }
}

/// Python's `multiprocessing` removes the name at once, so that only its own workers share it.
fn is_nameless(pid: i32, inode: u64) -> bool {
    fs::read_dir(format!("/proc/{pid}/root/dev/shm")).is_ok_and(|entries| {
        let mut entries = entries.enumerate();
        entries.all(|(at, entry)| at < MOST_SHARED_FILES && entry.is_ok_and(|it| it.ino() != inode))
    })
}
