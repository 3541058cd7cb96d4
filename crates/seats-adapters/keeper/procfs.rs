//! Reads the process table from `/proc`. Both the host and the keeper compile this file.
//!
//! Every answer may be stale by the time it is returned, so none is a licence to signal a pid.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

/// What `/proc/<pid>/stat` says about a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stat {
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub threads: u32,
    /// Clock ticks from boot to its start.
    pub started: u64,
    /// Clock ticks of CPU time, with that of the children that it has reaped.
    pub cpu: u64,
    /// Grows whenever it reaps a child.
    pub child_faults: u64,
    /// False for a zombie.
    pub alive: bool,
}

impl Stat {
    pub(crate) fn of(pid: i32) -> Option<Self> {
        Self::parse(&read(format!("/proc/{pid}/stat"))?)
    }

    fn parse(line: &[u8]) -> Option<Self> {
        // The fields follow the process's name, which may hold any byte, brackets included.
        let after_name = line.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        let count = |number| field(number)?.parse::<u64>().ok();
        let threads = field(20)?.parse().ok()?;
        Some(Self {
            parent: field(4)?.parse().ok()?,
            group: field(5)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            threads,
            started: count(22)?,
            cpu: (14..=17).filter_map(count).sum(),
            child_faults: count(11)?,
            // A process whose main thread has exited reads as a zombie while its other threads run.
            alive: !matches!(field(3)?, "Z" | "X") || threads > 1,
        })
    }
}

/// A small file. These have no size, so `fs::read` would ask for one and then begin with 32 bytes.
pub(crate) fn read(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(1000);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

pub(crate) fn read_text(path: impl AsRef<Path>) -> Option<String> {
    String::from_utf8(read(path)?).ok()
}

/// Whether `/proc` is mounted, and numbers processes as this process's pid namespace does.
pub(crate) fn is_usable() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&std::process::id().to_string()))
}

/// Every process on the system.
pub(crate) fn processes() -> impl Iterator<Item = (i32, Stat)> {
    numbered_entries("/proc").filter_map(|pid| Some((pid, Stat::of(pid)?)))
}

/// The children of `pid`, zombies included.
pub(crate) fn children(pid: i32) -> Vec<i32> {
    if !has_lists_of_children() {
        return scanned_children(pid);
    }
    let threads = numbered_entries(&format!("/proc/{pid}/task"));
    threads.flat_map(|thread| listed_children(pid, thread)).collect()
}

/// The same, with fewer calls if `stat`, which was just read, shows only one thread.
pub(crate) fn children_given(pid: i32, stat: &Stat) -> Vec<i32> {
    if stat.threads == 1 && has_lists_of_children() {
        listed_children(pid, pid)
    } else {
        children(pid)
    }
}

/// They are a kernel option.
fn has_lists_of_children() -> bool {
    static WAS_SEEN: AtomicBool = AtomicBool::new(false);
    if !WAS_SEEN.load(Ordering::Relaxed) && Path::new("/proc/thread-self/children").exists() {
        WAS_SEEN.store(true, Ordering::Relaxed);
    }
    WAS_SEEN.load(Ordering::Relaxed)
}

fn listed_children(pid: i32, thread: i32) -> Vec<i32> {
    let list = read_text(format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default();
    list.split(' ').flat_map(str::parse).collect()
}

fn scanned_children(pid: i32) -> Vec<i32> {
    processes().filter(|(_, stat)| stat.parent == pid).map(|(child, _)| child).collect()
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The descriptors that this process has open.
pub(crate) fn descriptors() -> Vec<i32> {
    numbered_entries("/proc/self/fd").collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields() {
        let line = b"7 (\xff) Z 1 1) S 5 6 8 0 -1 0 0 70 0 0 1 2 3 4 20 0 1 0 99";
        let Stat { parent, group, session, started, cpu, child_faults, alive, .. } =
            Stat::parse(line).unwrap();
        assert_eq!((parent, group, session, alive), (5, 6, 8, true));
        assert_eq!((started, cpu, child_faults), (99, 10, 70));
    }

    #[test]
    fn a_zombie_lives_while_it_has_threads() {
        let zombie = |threads| format!("7 (a) Z 5 6 6 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 99");
        assert!(!Stat::parse(zombie(1).as_bytes()).unwrap().alive);
        assert!(Stat::parse(zombie(2).as_bytes()).unwrap().alive);
    }

    #[test]
    fn a_scan_finds_a_child_without_the_children_files() {
        let parent = std::os::unix::process::parent_id() as i32;
        assert!(scanned_children(parent).contains(&(std::process::id() as i32)));
    }
}
