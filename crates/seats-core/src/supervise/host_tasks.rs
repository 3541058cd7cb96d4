//! Runs the host's code in tasks of its own, so that it never holds up the supervisor's loop.

use tokio::task::{AbortHandle, JoinSet};

/// Work in progress, each piece with a key. Dropping this abandons it all.
pub(super) struct HostTasks<K, T> {
    open: Vec<(AbortHandle, K)>,
    running: JoinSet<T>,
}

impl<K, T: Send + 'static> HostTasks<K, T> {
    pub(super) fn new() -> Self {
        Self { open: Vec::new(), running: JoinSet::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    pub(super) fn spawn(&mut self, key: K, work: impl Future<Output = T> + Send + 'static) {
        self.open.push((self.running.spawn(work), key));
    }

    pub(super) fn abandon(&mut self, which: impl Fn(&K) -> bool) {
        self.open.extract_if(.., |(_, key)| which(key)).for_each(|(task, _)| task.abort());
    }

    /// The next piece to end, with no result if it panicked. `None` if none is open. Cancel-safe.
    pub(super) async fn ended(&mut self) -> Option<(K, Option<T>)> {
        loop {
            let (id, result) = match self.running.join_next_with_id().await? {
                Ok((id, result)) => (id, Some(result)),
                Err(error) => (error.id(), None),
            };
            if let Some(index) = self.open.iter().position(|(task, _)| task.id() == id) {
                return Some((self.open.swap_remove(index).1, result));
            }
        }
    }
}
