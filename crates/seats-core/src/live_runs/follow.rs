//! The run's own side of its place on a list.

use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::listed::Listed;
use super::listing::Listing;
use super::writer;
use crate::contract::record::Record;
use crate::supervise::{Follower, Run, RunEvent};
use crate::support::blocking::unblock_or_inline;
use crate::support::panics::lock;

/// How long a run's end waits for its files to go. After that, they go in the background.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct OnList {
    listed: Arc<Listed>,
    writer: Thread,
}

impl Run<'_> {
    /// Puts the run on a [list of live runs](crate::live_runs), such as the one that `seats ps`
    /// shows, from when it is first polled until it ends or is dropped.
    pub fn listed(self, listing: Listing) -> Self {
        self.followed_by(Box::new(|run| {
            let listed = Arc::new(Listed::new(run, listing)?);
            let writer = writer::add(Arc::clone(&listed))
                .inspect_err(|error| tracing::warn!("cannot list a run: {error}"));
            Some(Box::new(OnList { listed, writer: writer.ok()? }))
        }))
    }
}

impl Follower for OnList {
    fn attempt_began(&self, record: &Record) {
        lock(&self.listed.facts).begin_attempt(record);
        self.writer.unpark();
    }

    fn phase_changed(&self) {
        self.writer.unpark();
    }

    fn note(&self, event: &RunEvent) {
        if lock(&self.listed.facts).note(event) {
            self.writer.unpark();
        }
    }

    fn end(self: Box<Self>) -> BoxFuture<'static, ()> {
        let listed = Arc::clone(&self.listed);
        listed.end();
        Box::pin(async move {
            tokio::time::timeout(PATIENCE, unblock_or_inline(move || listed.remove())).await.ok();
        })
    }
}

impl Drop for OnList {
    fn drop(&mut self) {
        // It waits, since a host that drops a run may be about to exit, but not for a hung disk.
        if self.listed.end() {
            let (listed, (done, removed)) = (Arc::clone(&self.listed), mpsc::channel());
            let remove = move || {
                listed.remove();
                done.send(()).ok()
            };
            match thread::Builder::new().spawn(remove) {
                Ok(_) => removed.recv_timeout(PATIENCE).unwrap_or_default(),
                Err(_) => self.listed.remove(),
            }
        }
        self.writer.unpark();
    }
}
