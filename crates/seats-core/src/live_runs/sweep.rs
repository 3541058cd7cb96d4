//! Keeps a list's folder from growing. Hosts do it as their runs begin, since there is no daemon.

use std::path::Path;

use super::files::{Files, MOST_RUNS};
use super::host::Life;
use super::live_run::LiveRun;

/// Removes the lost runs that have expired, those that one of `successors` has taken up, and the
/// oldest if there is no room for `wanted` more. Returns how many more runs fit.
pub(super) fn sweep(folder: &Path, successors: &[LiveRun], wanted: usize) -> usize {
    let (mut live, mut lost) = (0, Vec::new());
    for files in Files::all_in(folder).unwrap_or_default() {
        match files.find() {
            None if files.are_stray() => drop(files.remove()),
            None => {}
            Some(found) if found.life != Life::Dead => live += 1,
            Some(found) => {
                let is_taken_up = found.entry.as_ref().is_some_and(|entry| {
                    successors.iter().any(|successor| takes_up(successor, &entry.run))
                });
                if is_taken_up || found.has_expired() {
                    files.remove().ok();
                } else {
                    lost.push(files);
                }
            }
        }
    }
    let excess = (live + lost.len() + wanted).saturating_sub(MOST_RUNS).min(lost.len());
    lost.drain(..excess).for_each(|files| drop(files.remove()));
    MOST_RUNS.saturating_sub(live + lost.len())
}

/// A pipeline goes on in a new conversation, and is known by its command.
fn takes_up(run: &LiveRun, lost: &LiveRun) -> bool {
    let are_equal = |a: &Option<String>, b: &Option<String>| a.is_some() && a == b;
    run.agent == lost.agent && are_equal(&run.conversation_id, &lost.conversation_id)
        || run.seat == lost.seat && are_equal(&run.resume, &lost.resume)
}
