//! The system calls and `/proc` readings that the benchmarks need.

#![allow(unsafe_code, reason = "std has none of these calls")]

use std::fs;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::Duration;

use tokio::io::unix::AsyncFd;

/// Signals the group that a child of this process leads. The child must not have been reaped.
pub(super) fn signal_group(child: &tokio::process::Child, signal: i32) {
    if let Some(pid) = child.id() {
        // SAFETY: takes only numbers.
        unsafe { libc::killpg(pid.cast_signed(), signal) };
    }
}

/// A descriptor that becomes readable when that process exits.
pub(super) fn exit_of(pid: i32) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: takes only numbers.
    match unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        fd => Ok(unsafe { AsyncFd::register(OwnedFd::from_raw_fd(fd as i32)) }?),
    }
}

/// Blocks SIGTERM, and returns a function that waits for it for some time and says if it came.
pub(super) fn catch_sigterm() -> impl Fn(Duration) -> bool {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set that the other calls read.
    let set = unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGTERM);
        libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
        set.assume_init()
    };
    move |time| {
        let time =
            libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos() as _ };
        // SAFETY: reads the set and the time, and is given nowhere to write.
        unsafe { libc::sigtimedwait(&set, std::ptr::null_mut(), &time) == libc::SIGTERM }
    }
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
    Ok(per_thread("self", "children")?.join(" ").split_whitespace().map(str::to_owned).collect())
}

/// CPU time of a process's live threads, to the nanosecond.
pub(super) fn cpu_time(pid: &str) -> io::Result<Duration> {
    let nanos = |stats: String| stats.split(' ').next()?.parse().ok().map(Duration::from_nanos);
    Ok(per_thread(pid, "schedstat")?.into_iter().filter_map(nanos).sum())
}

/// This process's CPU time, with that of threads that have ended.
pub(super) fn own_cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as _, time.tv_nsec as _)
}
