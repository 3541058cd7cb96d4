//! Executes the keeper with `posix_spawn`, whose cost, unlike `fork`'s, does not grow with the host.

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use libc::c_int;
use rustix::io::fcntl_dupfd_cloexec;

use super::protocol::SOCKET_FD;
use crate::containment::{Stdio, child::Child};

/// What the keeper is to find as its descriptors 0 to 3.
pub(super) struct Descriptors([OwnedFd; 4]);

impl Descriptors {
    pub(super) fn new([stdin, stdout, stderr]: Stdio, socket: OwnedFd) -> io::Result<Self> {
        Ok(Self([set_aside(stdin)?, set_aside(stdout)?, set_aside(stderr)?, set_aside(socket)?]))
    }

    /// The keeper starts in its own session with every signal blocked, so that nothing aimed at the
    /// host can end it, and with no environment, so that nothing meant for the worker can break it.
    pub(super) fn start_keeper(&self, program: &Path) -> io::Result<Child> {
        let program = CString::new(program.as_os_str().as_bytes())?;
        let argv = [c"seats-keeper".as_ptr().cast_mut(), ptr::null_mut()];
        let env = [ptr::null_mut()];
        let flags = c_int::from(libc::POSIX_SPAWN_SETSID)
            | libc::POSIX_SPAWN_SETSIGMASK
            | libc::POSIX_SPAWN_SETSIGDEF;

        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let mut signals = MaybeUninit::uninit();
        let mut pid = 0;
        // SAFETY: each structure is initialised before any other use, stays in place, and is destroyed
        // only if it was initialised. Both lists are null-terminated and outlive the call.
        unsafe {
            let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
            ok(libc::posix_spawn_file_actions_init(actions))?;
            let _actions = Destroy(actions, libc::posix_spawn_file_actions_destroy);
            for (fd, place) in self.0.iter().zip(0..) {
                ok(libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), place))?;
            }

            ok(libc::posix_spawnattr_init(attributes))?;
            let _attributes = Destroy(attributes, libc::posix_spawnattr_destroy);
            libc::sigfillset(signals.as_mut_ptr());
            ok(libc::posix_spawnattr_setsigmask(attributes, signals.as_ptr()))?;
            // An inherited "ignore" for SIGCHLD would have the kernel reap the keeper's children.
            ok(libc::posix_spawnattr_setsigdefault(attributes, signals.as_ptr()))?;
            ok(libc::posix_spawnattr_setflags(attributes, flags as _))?;

            let (argv, env) = (argv.as_ptr(), env.as_ptr());
            ok(libc::posix_spawn(&mut pid, program.as_ptr(), actions, attributes, argv, env))?;
        }
        Ok(Child::new(pid))
    }
}

/// Moves a descriptor out of the range 0 to 3, where setting up the keeper's would overwrite it.
pub(super) fn set_aside(fd: OwnedFd) -> io::Result<OwnedFd> {
    if fd.as_raw_fd() > SOCKET_FD {
        return Ok(fd);
    }
    Ok(fcntl_dupfd_cloexec(fd, SOCKET_FD + 1)?)
}

fn ok(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

/// An initialised C structure and its destructor.
struct Destroy<T>(*mut T, unsafe extern "C" fn(*mut T) -> c_int);

impl<T> Drop for Destroy<T> {
    fn drop(&mut self) {
        // SAFETY: `start_keeper` makes one for each structure, which outlives it.
        unsafe { (self.1)(self.0) };
    }
}
