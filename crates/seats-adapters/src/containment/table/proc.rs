//! The table as Linux's `/proc` shows it. On any other system it is empty.

use std::fs::{self, File};
use std::io::Read;

use crate::containment::procfs::{self, Stat};

/// A variable is looked for in this much of an environment.
const ENVIRONMENT_BYTES: u64 = 4 << 20;

/// The present, in the clock ticks of [`Stat::started`]. `None` if there is no table.
pub(crate) fn now() -> Option<u64> {
    let uptime = procfs::read_text("/proc/uptime").filter(|_| procfs::is_usable())?;
    // Seconds with two decimals, which is ticks with a point in them.
    uptime.split(' ').next()?.replace('.', "").parse().ok()
}

/// Every process, or `None` if they cannot all be listed.
pub(crate) fn pids() -> Option<Vec<i32>> {
    let mut pids = Vec::new();
    for entry in fs::read_dir("/proc").ok().filter(|_| procfs::is_usable())? {
        pids.extend(entry.ok()?.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
    }
    Some(pids)
}

/// Changes whenever a process starts or ends: the last pid given out, and the number of threads.
pub(crate) fn version() -> Option<(u64, u64)> {
    let last_pid = procfs::read_text("/proc/sys/kernel/ns_last_pid")?.trim().parse().ok()?;
    let load = procfs::read_text("/proc/loadavg")?;
    let threads = load.split_once('/')?.1.split(' ').next()?.parse().ok()?;
    // An emulated kernel may give zeros.
    (last_pid > 0 && threads > 0).then_some((last_pid, threads))
}

pub(crate) fn stat(pid: i32) -> Option<Stat> {
    Stat::of(pid)
}

/// Up to `most` bytes of the arguments, each followed by a zero byte. Empty if they cannot be read.
pub(crate) fn command_line(pid: i32, most: usize) -> Vec<u8> {
    read(pid, "cmdline", most as u64)
}

/// The variables that a process began with, each followed by a zero byte. Empty if they cannot be
/// read, or may have come from a service manager.
pub(crate) fn inherited_environment(pid: i32) -> Vec<u8> {
    // systemd can be handed an environment for its services, and gives each a cgroup of its own.
    let cgroup = |process: &str| fs::read(format!("/proc/{process}/cgroup")).ok();
    if cgroup(&pid.to_string()) != cgroup("self") {
        return Vec::new();
    }
    read(pid, "environ", ENVIRONMENT_BYTES)
}

fn read(pid: i32, name: &str, most: u64) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1000);
    if let Ok(file) = File::open(format!("/proc/{pid}/{name}")) {
        file.take(most).read_to_end(&mut bytes).ok();
    }
    bytes
}
