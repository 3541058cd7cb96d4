//! A file that keeps two workers from running at once. Both the host and the keeper compile this.
//!
//! Its lock says that a keeper still holds a tree. Its text names that tree's leader, who may
//! outlive the lock if the keeper is killed.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::procfs::Stat;

/// How long a new worker waits for the last one to go.
const PATIENCE: Duration = Duration::from_secs(5);

/// `flock` has no timeout, so a wait is a series of tries.
const PAUSE: Duration = Duration::from_millis(10);

/// Opens and locks a lease. Fails with `WouldBlock` if the last worker does not go in time.
pub(crate) fn take(path: &Path) -> io::Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)?;
    let give_up_at = Instant::now() + PATIENCE;
    while Instant::now() < give_up_at {
        if is_granted(file.try_lock())? {
            if Leader::named_in(&file)?.is_none_or(|leader| !leader.is_alive()) {
                return Ok(file);
            }
            // Whoever would end that leader needs the lock.
            file.unlock()?;
        }
        thread::sleep(PAUSE);
    }
    Err(ErrorKind::WouldBlock.into())
}

pub(crate) fn is_granted(lock: Result<(), TryLockError>) -> io::Result<bool> {
    match lock {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Names the calling process as the leader. Not synced, since no process outlives a power cut.
pub(crate) fn sign(file: &File) -> io::Result<()> {
    let pid = std::process::id() as i32;
    let started = Stat::of(pid).ok_or(ErrorKind::NotFound)?.started;
    file.set_len(0)?;
    file.write_all_at(format!("{} {pid} {started}\n", boot_id()).as_bytes(), 0)
}

/// One process of this boot, as opposed to whichever has its pid.
pub(crate) struct Leader {
    pub pid: i32,
    started: u64,
}

impl Leader {
    /// `None` if the text is missing, torn or from another boot.
    pub(crate) fn named_in(file: &File) -> io::Result<Option<Self>> {
        let mut text = [0; 128];
        let length = file.read_at(&mut text, 0)?;
        Ok(Self::parse(&text[..length]))
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let line = str::from_utf8(text).ok()?.strip_suffix('\n')?;
        let (pid, started) = line.strip_prefix(&boot_id())?.strip_prefix(' ')?.split_once(' ')?;
        Some(Self { pid: pid.parse().ok()?, started: started.parse().ok()? })
    }

    pub(crate) fn is_alive(&self) -> bool {
        Stat::of(self.pid).is_some_and(|stat| stat.alive && stat.started == self.started)
    }
}

/// Empty where the system hides it, which leaves the pid and the start time to go by.
fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}
