//! The system calls that `std` lacks, behind safe functions.
//!
//! The keeper is compiled by a bare `rustc`, so it cannot use the `libc` crate.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_short, c_uint, c_ulong};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::ptr;
use std::time::Duration;

use super::procfs;
use super::protocol::SOCKET_FD;

#[cfg(all(
    not(test),
    any(
        target_arch = "mips",
        target_arch = "mips32r6",
        target_arch = "mips64",
        target_arch = "mips64r6",
        target_arch = "sparc",
        target_arch = "sparc64",
    )
))]
compile_error!("this architecture numbers its signals and system calls differently");

pub(super) const SIGKILL: c_int = 9;
pub(super) const SIGTERM: c_int = 15;
pub(super) const SIGCONT: c_int = 18;
pub(super) const ENOENT: c_int = 2;
pub(super) const EAGAIN: c_int = 11;
pub(super) const EINVAL: c_int = 22;
pub(super) const O_PATH: c_int = 0o10_000_000;
const SIGCHLD: c_int = 17;

/// Tells the keeper to stop its tree, when the host cannot. Any other process would ignore it.
pub(super) const SIGURG: c_int = 23;

const HIGHEST_SIGNAL: c_int = 64;
const SIG_DFL: usize = 0;
const SIG_SETMASK: c_int = 2;
const WNOHANG: c_int = 1;
const POLLIN: c_short = 1;
const TIOCSCTTY: c_ulong = 0x540E;
const TIOCNOTTY: c_ulong = 0x5422;
const F_SETFD: c_int = 2;
const FD_CLOEXEC: c_int = 1;
const SFD_CLOEXEC: c_int = 0o2_000_000;
const PR_SET_PDEATHSIG: c_int = 1;
const PR_SET_NAME: c_int = 15;
const PR_SET_CHILD_SUBREAPER: c_int = 36;
const POSIX_SPAWN_SETSIGDEF: c_short = 0x04;
const POSIX_SPAWN_SETSIGMASK: c_short = 0x08;
const POSIX_SPAWN_SETSID: c_short = 0x80;
const SYS_PIDFD_SEND_SIGNAL: c_long = 424;
const SYS_PIDFD_OPEN: c_long = 434;
const SYS_CLOSE_RANGE: c_long = 436;
/// Fills an unused argument of a variadic call, at the width that the callee reads.
const NONE: c_ulong = 0;

#[repr(C)]
struct SignalSet([c_ulong; SignalSet::WORDS]);

impl SignalSet {
    const WORDS: usize = 1024 / c_ulong::BITS as usize;
    const EMPTY: Self = Self([0; Self::WORDS]);
    const FULL: Self = Self([!0; Self::WORDS]);
}

/// Room for any libc's `posix_spawnattr_t`.
#[repr(C)]
struct SpawnAttributes([u64; 64]);

#[repr(C)]
struct PollFd {
    fd: c_int,
    events: c_short,
    revents: c_short,
}

mod c {
    use super::*;

    unsafe extern "C" {
        pub(super) safe fn kill(pid: c_int, signal: c_int) -> c_int;
        pub(super) safe fn setsid() -> c_int;
        pub(super) safe fn _exit(code: c_int) -> !;
        pub(super) fn fork() -> c_int;
        pub(super) fn execve(
            program: *const c_char,
            argv: *const *const c_char,
            env: *const *const c_char,
        ) -> c_int;
        pub(super) fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
        pub(super) fn signal(signal: c_int, handler: usize) -> usize;
        pub(super) fn close(fd: c_int) -> c_int;
        pub(super) fn fcntl(fd: c_int, command: c_int, ...) -> c_int;
        pub(super) fn poll(fds: *mut PollFd, count: c_ulong, timeout_ms: c_int) -> c_int;
        pub(super) fn prctl(option: c_int, ...) -> c_int;
        pub(super) fn syscall(number: c_long, ...) -> c_long;
        pub(super) fn signalfd(fd: c_int, signals: &SignalSet, flags: c_int) -> c_int;
        pub(super) fn sigprocmask(how: c_int, new: &SignalSet, old: *mut SignalSet) -> c_int;
        pub(super) fn waitpid(pid: c_int, status: &mut c_int, options: c_int) -> c_int;
        pub(super) fn posix_spawnattr_init(this: &mut SpawnAttributes) -> c_int;
        pub(super) fn posix_spawnattr_setflags(this: &mut SpawnAttributes, flags: c_short)
        -> c_int;
        pub(super) fn posix_spawnattr_setsigmask(
            this: &mut SpawnAttributes,
            set: &SignalSet,
        ) -> c_int;
        pub(super) fn posix_spawnattr_setsigdefault(
            this: &mut SpawnAttributes,
            set: &SignalSet,
        ) -> c_int;
        pub(super) fn posix_spawn(
            pid: &mut c_int,
            program: *const c_char,
            file_actions: *const u8,
            attributes: &SpawnAttributes,
            argv: *const *const c_char,
            env: *const *const c_char,
        ) -> c_int;
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Closes whatever the keeper's parent let slip through `exec`, from `first` up.
///
/// # Safety
/// Nothing in this process may own one of those descriptors.
pub(super) unsafe fn close_from(first: c_int) {
    // SAFETY: the caller's promise.
    unsafe {
        if c::syscall(SYS_CLOSE_RANGE, first, c_uint::MAX, NONE) < 0 {
            for fd in procfs::descriptors().into_iter().filter(|&fd| fd >= first) {
                c::close(fd);
            }
        }
    }
}

/// Takes the socket that the host passed down.
///
/// # Safety
/// Nothing in this process may own `SOCKET_FD` yet.
pub(super) unsafe fn take_socket() -> io::Result<UnixStream> {
    // SAFETY: it has no owner, and `fcntl` shows that it is open before it is given one.
    unsafe {
        checked(c::fcntl(SOCKET_FD, F_SETFD, FD_CLOEXEC))?;
        Ok(UnixStream::from_raw_fd(SOCKET_FD))
    }
}

/// Closes the keeper's copies of the worker's pipes, so that they end when the tree lets go.
pub(super) fn close_stdio() {
    for fd in 0..SOCKET_FD {
        // SAFETY: the keeper never uses its standard streams.
        unsafe { c::close(fd) };
    }
}

/// Names this process for `ps`, and makes it the parent of every orphan below it.
pub(super) fn become_subreaper(name: &CStr) -> io::Result<()> {
    // SAFETY: the first call reads a C string, and the second takes only numbers.
    unsafe {
        c::prctl(PR_SET_NAME, name.as_ptr(), NONE, NONE, NONE);
        checked(c::prctl(PR_SET_CHILD_SUBREAPER, 1 as c_ulong, NONE, NONE, NONE)).map(drop)
    }
}

/// Blocks every signal, and returns a file that is readable while SIGCHLD or SIGURG is pending.
pub(super) fn block_signals() -> io::Result<File> {
    let mut awaited = SignalSet::EMPTY;
    awaited.0[0] = 1 << (SIGCHLD - 1) | 1 << (SIGURG - 1);
    // SAFETY: both sets have the size of a `sigset_t`, and the descriptor is new.
    unsafe {
        checked(c::sigprocmask(SIG_SETMASK, &SignalSet::FULL, ptr::null_mut()))?;
        Ok(File::from_raw_fd(checked(c::signalfd(-1, &awaited, SFD_CLOEXEC))?))
    }
}

/// Asks for a SIGCHLD whenever the *thread* that is this process's parent exits.
pub(super) fn wake_when_parent_thread_exits() {
    // SAFETY: takes only numbers.
    unsafe { c::prctl(PR_SET_PDEATHSIG, SIGCHLD as c_ulong, NONE, NONE, NONE) };
}

/// Starts a program in a session of its own, with no signal blocked or ignored.
pub(super) fn spawn(program: &CStr, argv: &[CString], env: &[CString]) -> io::Result<i32> {
    let (argv, env) = (pointers(argv), pointers(env));
    let flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    let ok = |errno| if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) };
    let mut attributes = SpawnAttributes([0; 64]);
    let mut pid = 0;
    // SAFETY: the attributes are initialised first, and both lists are null-terminated and point
    // into strings that outlive the call.
    unsafe {
        ok(c::posix_spawnattr_init(&mut attributes))?;
        ok(c::posix_spawnattr_setflags(&mut attributes, flags))?;
        ok(c::posix_spawnattr_setsigmask(&mut attributes, &SignalSet::EMPTY))?;
        ok(c::posix_spawnattr_setsigdefault(&mut attributes, &SignalSet::FULL))?;
        let (argv, env) = (argv.as_ptr(), env.as_ptr());
        ok(c::posix_spawn(&mut pid, program.as_ptr(), ptr::null(), &attributes, argv, env))?;
    }
    Ok(pid)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// Returns the child's pid, or `None` in the child.
///
/// # Safety
/// This process must have no other thread.
pub(super) unsafe fn fork() -> io::Result<Option<i32>> {
    // SAFETY: with one thread, the child inherits no lock that is held.
    checked(unsafe { c::fork() }).map(|pid| (pid != 0).then_some(pid))
}

/// Returns only if the program cannot be run.
pub(super) fn exec(program: &CStr, argv: &[CString], env: &[CString]) -> io::Error {
    let (argv, env) = (pointers(argv), pointers(env));
    // SAFETY: both lists are null-terminated and point into strings that outlive the call.
    unsafe { c::execve(program.as_ptr(), argv.as_ptr(), env.as_ptr()) };
    io::Error::last_os_error()
}

pub(super) fn exit_fork() -> ! {
    c::_exit(127)
}

pub(super) fn start_session() -> io::Result<()> {
    checked(c::setsid()).map(drop)
}

/// Leaves no signal blocked or ignored.
pub(super) fn reset_signals() {
    // SAFETY: installs no handler, and the set has the size of a `sigset_t`.
    unsafe {
        for signal in 1..=HIGHEST_SIGNAL {
            c::signal(signal, SIG_DFL);
        }
        c::sigprocmask(SIG_SETMASK, &SignalSet::EMPTY, ptr::null_mut());
    }
}

/// Frees the terminal on stdin for another session. The caller is sent SIGHUP.
pub(super) fn give_up_terminal() -> io::Result<()> {
    // SAFETY: takes only numbers.
    checked(unsafe { c::ioctl(0, TIOCNOTTY, NONE) }).map(drop)
}

/// Makes stdin the controlling terminal of this session, with the caller in the foreground.
pub(super) fn take_terminal() -> io::Result<()> {
    // SAFETY: takes only numbers.
    checked(unsafe { c::ioctl(0, TIOCSCTTY, NONE) }).map(drop)
}

/// Waits until there are no children.
pub(super) fn reap_all() {
    // SAFETY: writes only the status.
    while unsafe { c::waitpid(-1, &mut 0, 0) } > 0 {}
}

pub(super) enum Reaped {
    Child { pid: i32, wait_status: i32 },
    NoneYet,
    NoChildren,
}

/// Collects one child that has exited, without waiting.
pub(super) fn reap() -> Reaped {
    let mut wait_status = 0;
    // SAFETY: writes only the status.
    match unsafe { c::waitpid(-1, &mut wait_status, WNOHANG) } {
        0 => Reaped::NoneYet,
        ..0 => Reaped::NoChildren,
        pid => Reaped::Child { pid, wait_status },
    }
}

/// Signals an unreaped child of the keeper. Its pid cannot have been reused.
pub(super) fn signal_child(child: i32, signal: c_int) {
    c::kill(child, signal);
}

/// Signals the group that an unreaped child founded, if any. No stranger can have its number.
pub(super) fn signal_group(child: i32, signal: c_int) {
    c::kill(-child, signal);
}

/// A handle that stays with one process, whatever becomes of its pid.
pub(super) struct PidFd(OwnedFd);

impl PidFd {
    pub(super) fn open(pid: i32) -> Option<Self> {
        // SAFETY: takes only numbers, and the descriptor that it returns is new.
        unsafe {
            let fd = checked(c::syscall(SYS_PIDFD_OPEN, pid, NONE) as c_int).ok()?;
            Some(Self(OwnedFd::from_raw_fd(fd)))
        }
    }

    pub(super) fn signal(&self, signal: c_int) {
        // SAFETY: takes only numbers and a null `siginfo_t`.
        unsafe { c::syscall(SYS_PIDFD_SEND_SIGNAL, self.0.as_raw_fd(), signal, NONE, NONE) };
    }

    pub(super) fn has_exited(&self) -> bool {
        is_readable(self)
    }
}

impl AsFd for PidFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// What `poll` is to wait for.
pub(super) enum Watch<'a> {
    /// There is something to read, or the other end is closed.
    Input(BorrowedFd<'a>),
    /// The other end is closed. Input is for someone else.
    HangUp(BorrowedFd<'a>),
}

pub(super) fn is_readable(fd: impl AsFd) -> bool {
    poll([Some(Watch::Input(fd.as_fd()))], Some(Duration::ZERO)) == [true]
}

/// Sleeps until one of these happens, and says which have.
pub(super) fn poll<const N: usize>(
    watched: [Option<Watch<'_>>; N],
    timeout: Option<Duration>,
) -> [bool; N] {
    let mut fds = watched.map(|watch| {
        let (fd, events) = match watch {
            Some(Watch::Input(fd)) => (fd.as_raw_fd(), POLLIN),
            Some(Watch::HangUp(fd)) => (fd.as_raw_fd(), 0),
            None => (-1, 0),
        };
        PollFd { fd, events, revents: 0 }
    });
    let timeout_ms = timeout.map_or(-1, |timeout| {
        timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX)
    });
    // SAFETY: the array has `N` entries. A failure leaves them all unready, as a timeout does.
    unsafe { c::poll(fds.as_mut_ptr(), N as c_ulong, timeout_ms) };
    fds.map(|fd| fd.revents != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declarations_agree_with_libc() {
        macro_rules! same {
            ($($name:ident)*) => { $(assert_eq!(i64::from($name), i64::from(libc::$name));)* };
        }
        same!(SIGKILL SIGTERM SIGCONT SIGCHLD SIG_SETMASK ENOENT EAGAIN EINVAL WNOHANG POLLIN);
        same!(F_SETFD FD_CLOEXEC SFD_CLOEXEC PR_SET_PDEATHSIG PR_SET_NAME PR_SET_CHILD_SUBREAPER);
        same!(POSIX_SPAWN_SETSIGDEF POSIX_SPAWN_SETSIGMASK POSIX_SPAWN_SETSID O_PATH);
        assert_eq!(
            [TIOCSCTTY, TIOCNOTTY],
            [libc::TIOCSCTTY, libc::TIOCNOTTY].map(|n| n as c_ulong)
        );
        assert_eq!((SIG_DFL, HIGHEST_SIGNAL), (libc::SIG_DFL, libc::SIGRTMAX()));
        assert_eq!(SYS_PIDFD_SEND_SIGNAL, libc::SYS_pidfd_send_signal);
        assert_eq!(SYS_PIDFD_OPEN, libc::SYS_pidfd_open);
        assert_eq!(SYS_CLOSE_RANGE, libc::SYS_close_range);
        assert_eq!(size_of::<SignalSet>(), size_of::<libc::sigset_t>());
        assert!(size_of::<SpawnAttributes>() >= size_of::<libc::posix_spawnattr_t>());
    }
}
