//! Proves that the last worker on a lease is gone.

use std::fs::File;
use std::io;
use std::path::Path;

use super::lease::{self, Leader};
use seats_core::unblock;

/// Whether the last worker on `lease` is gone. Ask again until it is.
///
/// A worker that has a keeper is left to it. One that has outlived its keeper is killed, with its
/// process group.
pub(crate) async fn reclaim(lease: &Path) -> io::Result<bool> {
    let lease = lease.to_owned();
    unblock(move || reclaim_blocking(&lease)).await?
}

fn reclaim_blocking(lease: &Path) -> io::Result<bool> {
    let file = match File::open(lease) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(true),
        file => file?,
    };
    // Shared, so that two who ask at once do not take each other for a worker.
    if !lease::is_granted(file.try_lock_shared())? {
        return Ok(false);
    }
    let leader = Leader::named_in(&file);
    // Closing would not be enough if another thread has just forked.
    file.unlock()?;
    let Some(orphan) = leader?.filter(Leader::is_alive) else { return Ok(true) };

    // The handle comes first: if the leader still lives after that, the handle is its own.
    #[cfg(target_os = "linux")]
    if let Ok(handle) = super::pidfd::PidFd::open(orphan.pid)
        && orphan.is_alive()
    {
        handle.kill_group();
    }
    tracing::warn!(leader = orphan.pid, "a worker has outlived its keeper");
    Ok(false)
}
