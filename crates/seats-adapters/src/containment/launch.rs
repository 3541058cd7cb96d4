//! What to start, and the checks that come before any process does.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::{Keeper, MAX_GRACE, SpawnError};

/// Searched when there is no `PATH` at all.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A worker to start.
#[derive(Debug)]
pub(crate) struct Launch {
    /// A bare name is looked up on the `PATH` in `env`, or else the host's. A relative path starts
    /// from the host's folder, not from `cwd`.
    pub program: OsString,
    pub args: Vec<OsString>,
    pub cwd: Option<PathBuf>,
    /// The whole environment. Of two entries with one name, the later wins.
    pub env: Vec<(OsString, OsString)>,
    /// Used when the tree is dropped or the host dies.
    pub grace: Duration,
    pub keeper: Keeper,
    /// A file to keep locked while the worker has processes.
    pub lease: Option<PathBuf>,
}

/// A launch whose program has been found and whose folder has been checked.
pub(super) struct ResolvedLaunch<'a> {
    pub program: PathBuf,
    /// The program as it was asked for, which is its `argv[0]`.
    pub name: &'a OsStr,
    pub args: &'a [OsString],
    pub cwd: Option<&'a Path>,
    pub env: BTreeMap<&'a OsStr, &'a OsStr>,
    pub grace: Duration,
    pub lease: Option<PathBuf>,
}

impl<'a> ResolvedLaunch<'a> {
    pub(super) fn resolve(launch: &'a Launch) -> Result<Self, SpawnError> {
        let env: BTreeMap<_, _> =
            launch.env.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str())).collect();
        let program = find_program(&launch.program, env.get(OsStr::new("PATH")).copied())
            .map_err(SpawnError::Program)?;
        let cwd = launch.cwd.as_deref();
        cwd.map_or(Ok(()), check_folder).map_err(SpawnError::Folder)?;
        let grace = launch.grace.min(MAX_GRACE);
        let lease =
            launch.lease.as_ref().map(path::absolute).transpose().map_err(SpawnError::Lease)?;
        Ok(Self { program, name: &launch.program, args: &launch.args, cwd, env, grace, lease })
    }
}

/// The absolute path of an executable file, found as a shell would find it on `path`, or else on the
/// host's `PATH`. Links are not resolved, since some programs act on the name they are run by.
pub(crate) fn find_program(program: &OsStr, path: Option<&OsStr>) -> io::Result<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return check_program(Path::new(program));
    }
    let path = path.map(OsString::from).or_else(|| env::var_os("PATH"));
    let mut failure = io::Error::from_raw_os_error(libc::ENOENT);
    for folder in env::split_paths(&path.unwrap_or_else(|| DEFAULT_PATH.into())) {
        let candidate = folder.join(program);
        match check_program(&candidate) {
            Ok(found) => return Ok(found),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            // "Permission denied" is the better clue, unless a later folder has the program.
            Err(error) if candidate.is_file() => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

fn check_program(program: &Path) -> io::Result<PathBuf> {
    if !fs::metadata(program)?.is_file() {
        return Err(io::Error::from_raw_os_error(libc::EACCES));
    }
    check_execute_permission(program)?;
    path::absolute(program)
}

fn check_folder(folder: &Path) -> io::Result<()> {
    if !fs::metadata(folder)?.is_dir() {
        return Err(io::Error::from_raw_os_error(libc::ENOTDIR));
    }
    check_execute_permission(folder)
}

/// rustix's `accessat` would fail in a setuid host before Linux 5.8, where libc has a fallback.
fn check_execute_permission(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: reads only the C string.
    match unsafe { libc::faccessat(libc::AT_FDCWD, path.as_ptr(), libc::X_OK, libc::AT_EACCESS) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
