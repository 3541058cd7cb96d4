//! Starts a process that keeps nothing of its parent's.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_int;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::setsid;

/// Makes `command` start in a session of its own, with no descriptor but the three that you give it.
///
/// Use it for a process that outlives this one, such as a pipeline's detached runner. Otherwise that
/// would keep whatever this one was started with, such as the lock of `flock`.
///
/// ```
/// # use std::process::{Command, Stdio};
/// let mut runner = Command::new("true");
/// runner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
/// seats_adapters::detach(&mut runner).spawn()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `start_afresh` neither allocates nor locks, so it may run between fork and exec.
    unsafe { command.pre_exec(|| start_afresh(None)) }
}

/// Sheds the host's session, signal settings and descriptors but one. Runs in the forked child.
pub(super) fn start_afresh(inherited: Option<&File>) -> io::Result<()> {
    const HIGHEST_SIGNAL: c_int = 128;
    setsid()?;
    // SAFETY: these calls take only numbers and a set that `sigemptyset` initialises.
    unsafe {
        for signal in 1..=HIGHEST_SIGNAL {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
    close_descriptors_on_exec();
    if let Some(file) = inherited {
        let _ = fcntl_setfd(file, FdFlags::empty());
    }
    Ok(())
}

/// Marks rather than closes, because `std` reports a failed `exec` through one of them.
fn close_descriptors_on_exec() {
    const FIRST: c_int = 3;
    /// The limit can be a billion, and the fallback makes one call for each.
    const MOST: c_int = 1 << 16;

    #[cfg(target_os = "linux")]
    // SAFETY: takes only numbers.
    if unsafe { libc::syscall(libc::SYS_close_range, FIRST, !0u32, libc::CLOSE_RANGE_CLOEXEC) } == 0
    {
        return;
    }
    // SAFETY: both calls take only numbers, and `fcntl` ignores a descriptor that is not open.
    unsafe {
        let limit = c_int::try_from(libc::sysconf(libc::_SC_OPEN_MAX)).ok().filter(|&n| n > 0);
        for fd in FIRST..limit.unwrap_or(MOST).min(MOST) {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}
