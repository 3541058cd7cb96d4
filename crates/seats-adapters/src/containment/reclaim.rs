//! Deals with the last worker on a lease, from outside the process that started it.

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
    let Some(file) = open(lease)? else { return Ok(true) };
    let orphan = match holder(&file)? {
        Holder::Nobody => return Ok(true),
        Holder::Lock => return Ok(false),
        Holder::Orphan(orphan) => orphan,
    };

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

/// Whether a lease, or any other lock file, is held. This signals nothing.
pub(crate) fn is_in_use(file: &File) -> bool {
    matches!(holder(file), Ok(Holder::Lock | Holder::Orphan(_)))
}

/// Has the keeper on `lease` stop its tree, as its host would. Says whether there was one to ask.
pub(crate) async fn ask_keeper_to_stop(lease: &Path) -> io::Result<bool> {
    let lease = lease.to_owned();
    unblock(move || Ok(open(&lease)?.and_then(|file| signal_keeper(&file)).is_some())).await?
}

#[cfg(target_os = "linux")]
fn signal_keeper(lease: &File) -> Option<()> {
    // While the lock is held, the leader's parent is the keeper that holds it.
    let keeper = || {
        let leader = Leader::named_in(lease).ok()?.filter(Leader::is_alive)?;
        let parent = super::procfs::Stat::of(leader.pid)?.parent;
        matches!(holder(lease), Ok(Holder::Lock)).then_some(parent)
    };
    let pid = keeper()?;
    // The handle comes first: if that is still the keeper afterwards, the handle is its own.
    let handle = super::pidfd::PidFd::open(pid).ok()?;
    (keeper()? == pid && handle.signal(rustix::process::Signal::URG)).then_some(())
}

#[cfg(not(target_os = "linux"))]
fn signal_keeper(_: &File) -> Option<()> {
    None
}

enum Holder {
    Nobody,
    Lock,
    /// The leader has outlived its keeper.
    Orphan(Leader),
}

fn holder(lease: &File) -> io::Result<Holder> {
    // Shared, so that two who ask at once do not take each other for a worker.
    if !lease::is_granted(lease.try_lock_shared())? {
        return Ok(Holder::Lock);
    }
    let leader = Leader::named_in(lease);
    // Closing would not be enough if another thread has just forked.
    lease.unlock()?;
    Ok(leader?.filter(Leader::is_alive).map_or(Holder::Nobody, Holder::Orphan))
}

fn open(lease: &Path) -> io::Result<Option<File>> {
    match File::open(lease) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}
