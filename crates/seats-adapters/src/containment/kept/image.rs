//! Turns the embedded keeper into something that the kernel will execute.

use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{env, thread};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use super::exec::set_aside;
use crate::containment::{Keeper, is_shortage};

/// The first image that could be executed. All keepers run from it, and so share its memory.
static IMAGE: OnceLock<OwnedFd> = OnceLock::new();

/// Calls `execute` with a path to the keeper, trying other homes for it until one works.
pub(super) fn run<T>(execute: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    static SEARCH: Mutex<()> = Mutex::new(());
    let searching = SEARCH.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(image) = IMAGE.get() {
        drop(searching);
        return execute(&path_to(image));
    }

    let program = Keeper::program().ok_or_else(|| {
        io::Error::new(io::ErrorKind::Unsupported, "it could not be compiled for this target")
    })?;
    let attempt = |image: io::Result<File>| {
        let image = set_aside(image?.into())?;
        let started = when_not_busy(|| execute(&path_to(&image)))?;
        IMAGE.get_or_init(|| image);
        Ok(started)
    };
    let folders = [Some(env::temp_dir()), env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from)];
    let mut outcome = attempt(in_memory(program));
    for folder in folders.iter().flatten() {
        // Another home cures no shortage, and its own error would hide the cause.
        if outcome.as_ref().is_err_and(|error| !is_shortage(error)) {
            outcome = attempt(in_private_file(program, folder));
        }
    }
    outcome
}

fn path_to(image: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", image.as_raw_fd()).into()
}

fn in_memory(program: &[u8]) -> io::Result<File> {
    let create = |flags| memfd_create(c"seats-keeper", flags).map(File::from);
    // Kernels before 6.3 refuse `MFD_EXEC`, and later ones may need it.
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = create(flags | MemfdFlags::EXEC).or_else(|_| create(flags))?;
    file.write_all(program)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    let _ = fcntl_add_seals(&file, seals);
    Ok(file)
}

/// The file loses its name before it gains its contents, so it is neither swapped nor left behind.
fn in_private_file(program: &[u8], folder: &Path) -> io::Result<File> {
    let path = folder.join(format!("seats-keeper-{:x}", RandomState::new().hash_one(())));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
    fs::remove_file(&path)?;
    file.write_all(program)?;
    file.set_permissions(Permissions::from_mode(0o500))?;
    // A file that is open for writing cannot be executed.
    File::open(path_to(&file))
}

/// A child that another thread is starting may hold our closed write descriptor for a moment.
fn when_not_busy<T>(execute: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for pause_ms in [1, 10, 100, 500] {
        match execute() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                thread::sleep(Duration::from_millis(pause_ms));
            }
            outcome => return outcome,
        }
    }
    execute()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_private_file_runs_and_leaves_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let image = in_private_file(Keeper::program().unwrap(), folder.path()).unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        let status = when_not_busy(|| Command::new(path_to(&image)).status()).unwrap();
        assert_eq!(status.code(), Some(2), "a keeper without a socket exits with 2");
    }
}
