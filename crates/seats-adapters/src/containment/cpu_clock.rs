//! A process's CPU time, without reading a file.

#[cfg(not(target_os = "macos"))]
use std::time::Duration;

#[cfg(target_os = "macos")]
pub(crate) use super::table::cpu_time;

/// Exact, and over all its threads. Unlike a read of `/proc`, it never waits on the process.
#[cfg(target_os = "linux")]
pub(crate) fn cpu_time(pid: i32) -> Option<Duration> {
    let mut clock = 0;
    let mut time = std::mem::MaybeUninit::<libc::timespec>::uninit();
    // SAFETY: each call writes one value, and `time` is read only if its call succeeded.
    let time = unsafe {
        let is_read = libc::clock_getcpuclockid(pid, &mut clock) == 0
            && libc::clock_gettime(clock, time.as_mut_ptr()) == 0;
        is_read.then(|| time.assume_init())?
    };
    Some(Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?))
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn cpu_time(_pid: i32) -> Option<Duration> {
    None
}
