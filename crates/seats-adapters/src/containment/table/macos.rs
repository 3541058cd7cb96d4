//! The table as macOS's `libproc` shows it. It describes only the user's own processes.

use std::sync::LazyLock;
use std::time::Duration;
use std::{mem, ptr};

use libc::c_int;

use super::startup::Startup;
use crate::containment::procfs::Stat;

/// Linux's clock tick, in which a [`Stat`] counts.
const TICK: Duration = Duration::from_millis(10);

/// The present, in the clock ticks of [`Stat::started`].
#[allow(deprecated, reason = "libc points to another crate for the same call")]
pub(crate) fn now() -> Option<u64> {
    // SAFETY: takes nothing.
    ticks(unsafe { libc::mach_absolute_time() })
}

/// Every process, or `None` if they cannot all be listed.
pub(crate) fn pids() -> Option<Vec<i32>> {
    // SAFETY: without a buffer, it only counts.
    let expected = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut pids = vec![0; 2 * usize::try_from(expected).ok()?];
    let bytes = c_int::try_from(size_of_val(pids.as_slice())).ok()?;
    // SAFETY: writes at most `bytes` bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
    // A full buffer may have been too small.
    pids.truncate(usize::try_from(count).ok().filter(|count| (1..pids.len()).contains(count))?);
    Some(pids)
}

/// Nothing cheaper than a listing shows whether a process has started or ended.
pub(crate) fn version() -> Option<(u64, u64)> {
    None
}

pub(crate) fn stat(pid: i32) -> Option<Stat> {
    let (usage, info) = (usage(pid)?, info(pid)?);
    let alive = info.pbi_status != libc::SZOMB;
    let group = info.pbi_pgid.cast_signed();
    // SAFETY: takes only a number.
    let session = match unsafe { libc::getsid(pid) } {
        // A zombie has none. Its group's number is no other session's.
        -1 if !alive => group,
        -1 => return None,
        session => session,
    };
    // These calls were all about one process only if it is still there.
    self::usage(pid).filter(|again| again.ri_proc_start_abstime == usage.ri_proc_start_abstime)?;
    let of_children = usage.ri_child_user_time + usage.ri_child_system_time;
    Some(Stat {
        parent: info.pbi_ppid.cast_signed(),
        group,
        session,
        // The count serves only to judge I/O, which is not read here.
        threads: 1,
        started: ticks(usage.ri_proc_start_abstime)?,
        cpu: ticks(usage.ri_user_time + usage.ri_system_time + of_children)?,
        // Not faults, but it too grows with each child that is reaped.
        child_faults: usage.ri_child_elapsed_abstime,
        alive,
    })
}

/// Exact, and over all its threads.
pub(crate) fn cpu_time(pid: i32) -> Option<Duration> {
    usage(pid).and_then(|usage| duration(usage.ri_user_time + usage.ri_system_time))
}

/// Up to `most` bytes of the arguments, each followed by a zero byte. Empty if they cannot be read.
pub(crate) fn command_line(pid: i32, most: usize) -> Vec<u8> {
    let bytes = startup_bytes(pid).unwrap_or_default();
    Startup::parse(&bytes).unwrap_or_default().arguments.iter().copied().take(most).collect()
}

/// The variables that a process began with, each followed by a zero byte. Empty if they cannot be
/// read, as for many of Apple's own programs.
pub(crate) fn inherited_environment(pid: i32) -> Vec<u8> {
    let bytes = startup_bytes(pid).unwrap_or_default();
    Startup::parse(&bytes).unwrap_or_default().environment.to_vec()
}

fn startup_bytes(pid: i32) -> Option<Vec<u8>> {
    // SAFETY: takes only a number.
    let mut length = usize::try_from(unsafe { libc::sysconf(libc::_SC_ARG_MAX) }).ok()?;
    let mut bytes = vec![0u8; length];
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    let buffer = bytes.as_mut_ptr().cast();
    // SAFETY: reads the three numbers of `name`, and writes at most `length` bytes.
    let status =
        unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut length, ptr::null_mut(), 0) };
    bytes.truncate(length);
    (status == 0).then_some(bytes)
}

fn info(pid: i32) -> Option<libc::proc_bsdinfo> {
    const ZOMBIES_TOO: u64 = 1;
    const SIZE: c_int = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the struct is only numbers, and the call writes at most its size.
    unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        let buffer = (&raw mut info).cast();
        let written = libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, ZOMBIES_TOO, buffer, SIZE);
        (written == SIZE).then_some(info)
    }
}

fn usage(pid: i32) -> Option<libc::rusage_info_v2> {
    // SAFETY: the struct is only numbers, and is the one that this version of the call writes.
    unsafe {
        let mut usage: libc::rusage_info_v2 = mem::zeroed();
        let status = libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        (status == 0).then_some(usage)
    }
}

fn ticks(mach_time: u64) -> Option<u64> {
    (duration(mach_time)?.as_nanos() / TICK.as_nanos()).try_into().ok()
}

/// The kernel's unit of time is a nanosecond only on Intel.
#[allow(deprecated, reason = "libc points to another crate for the same call")]
fn duration(mach_time: u64) -> Option<Duration> {
    static RATIO: LazyLock<(u32, u32)> = LazyLock::new(|| {
        let mut ratio = libc::mach_timebase_info { numer: 0, denom: 0 };
        // SAFETY: writes one struct.
        unsafe { libc::mach_timebase_info(&mut ratio) };
        (ratio.numer, ratio.denom)
    });
    Duration::from_nanos(mach_time).checked_mul(RATIO.0)?.checked_div(RATIO.1)
}
