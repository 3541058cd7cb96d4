//! The system calls and `/proc` readings that the benchmarks need.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use nix::sys::signal::{SIGTERM, SigSet};
use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use rustix::time::{ClockId, clock_gettime};
use tokio::net::unix::pipe;

/// Signals the group that a child of this process leads. The child must not have been reaped.
pub(super) fn signal_group(child: &tokio::process::Child, signal: Signal) {
    if let Some(leader) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        kill_process_group(leader, signal).ok();
    }
}

/// A descriptor that becomes readable when that process exits. It is no pipe, and is never read.
pub(super) fn exit_of(pid: i32) -> io::Result<pipe::Receiver> {
    let pid = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?;
    pipe::Receiver::from_owned_fd_unchecked(pidfd_open(pid, PidfdFlags::NONBLOCK)?)
}

/// Blocks SIGTERM, and returns a function that waits for it for some time and says if it came.
pub(super) fn catch_sigterm() -> io::Result<impl Fn(Duration) -> bool> {
    let blocked = SigSet::from(SIGTERM);
    blocked.thread_block()?;
    let signals = SignalFd::new(&blocked)?;
    Ok(move |time| {
        let (signals, time) = (signals.as_fd(), Timespec::try_from(time).ok());
        poll(&mut [PollFd::new(&signals, PollFlags::IN)], time.as_ref()) == Ok(1)
    })
}

/// A size in KiB from a file such as `/proc/self/status`.
pub(super) fn kib(path: &str, field: &str) -> io::Result<f64> {
    let text = fs::read_to_string(path)?;
    let line = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let size = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
    size.ok_or_else(|| io::Error::other(format!("{path} has no {field}")))
}

/// What each live thread of a process has in that file of its own.
fn per_thread(pid: &str, file: &str) -> io::Result<Vec<String>> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    Ok(threads.flat_map(|thread| fs::read_to_string(thread.path().join(file))).collect())
}

pub(super) fn own_children() -> io::Result<Vec<String>> {
    children("self")
}

pub(super) fn children(pid: &str) -> io::Result<Vec<String>> {
    Ok(per_thread(pid, "children")?.join(" ").split_whitespace().map(str::to_owned).collect())
}

/// CPU time of a process's live threads, to the nanosecond.
pub(super) fn cpu_time(pid: &str) -> io::Result<Duration> {
    let nanos = |stats: String| stats.split(' ').next()?.parse().ok().map(Duration::from_nanos);
    Ok(per_thread(pid, "schedstat")?.into_iter().filter_map(nanos).sum())
}

/// CPU time of the children that this process has waited for, to 10 ms.
pub(super) fn reaped_cpu_time() -> io::Result<Duration> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let ticks: u64 = after_name.split(' ').skip(13).take(2).flat_map(str::parse::<u64>).sum();
    Ok(Duration::from_millis(10 * ticks))
}

/// This process's CPU time, with that of threads that have ended.
pub(super) fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
