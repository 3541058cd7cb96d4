//! Files that only their owner can read, and locks that a crash releases. Every call here blocks.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

/// Makes the folder and any parents that it lacks. One that exists keeps its mode.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options under which a new file is its owner's alone.
pub(crate) fn private_file() -> OpenOptions {
    let options = &mut File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.clone()
}

/// An exclusive lock, which lasts until it is dropped.
pub(crate) struct FileLock(File);

impl FileLock {
    /// `None` if another holds it.
    pub(crate) fn try_take(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing would not be enough while a child that is being spawned has a copy.
        self.0.unlock().ok();
    }
}
