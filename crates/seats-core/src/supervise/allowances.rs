//! The requests that the host has allowed for a whole conversation.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::contract::approval::{Approval, Request};
use crate::support::panics::lock;

/// Past this many, the host is simply asked again.
const MOST_REMEMBERED: usize = 4096;

/// It keeps keyed hashes, since a request may be of any size.
#[derive(Debug, Clone, Default)]
pub(super) struct Allowances(Arc<Mutex<HashSet<u64>>>);

impl Allowances {
    pub(super) fn remember(&self, approval: &Approval, folder: &Path) {
        let mut allowed = lock(&self.0);
        let room = MOST_REMEMBERED.saturating_sub(allowed.len());
        let parts = parts_of(approval, folder, allowed.hasher());
        allowed.extend(parts.into_iter().take(room));
    }

    pub(super) fn cover(&self, approval: &Approval, folder: &Path) -> bool {
        let allowed = lock(&self.0);
        let parts = parts_of(approval, folder, allowed.hasher());
        !parts.is_empty() && parts.iter().all(|part| allowed.contains(part))
    }
}

fn parts_of(approval: &Approval, folder: &Path, hasher: &impl BuildHasher) -> Vec<u64> {
    match &approval.request {
        _ if approval.needs_a_person => Vec::new(),
        Request::Command { line, cwd } => vec![hasher.hash_one(("command", folder, line, cwd))],
        Request::Write { paths } => {
            paths.iter().map(|path| hasher.hash_one(("write", folder.join(path)))).collect()
        }
        Request::Tool { name, .. } => vec![hasher.hash_one(("tool", name))],
        Request::Other { description } => vec![hasher.hash_one(("other", folder, description))],
    }
}
