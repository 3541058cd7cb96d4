//! What has yet to be written and sent about a run that has ended.

use std::collections::VecDeque;
use std::io;

use futures_util::future::BoxFuture;

use super::log;
use super::trouble::Troubles;

/// A write that blocks, and its name for when it fails.
pub(super) type Write = (&'static str, Box<dyn FnOnce() -> io::Result<()> + Send>);

/// Each part is done exactly once: by [`finish`](Self::finish), or else when this is dropped, as it
/// is when the host's own time limit falls in the middle.
pub(super) struct Pending {
    pub(super) writes: VecDeque<Write>,
    pub(super) notice: Option<BoxFuture<'static, ()>>,
    pub(super) troubles: Troubles,
}

impl Pending {
    pub(super) async fn finish(mut self) {
        // A write that has begun goes on in its thread, even if this future is dropped.
        while let Some((name, write)) = self.writes.pop_front() {
            self.troubles.check(name, log::write(write).await);
        }
        if let Some(notice) = &mut self.notice {
            notice.await;
        }
        self.notice = None;
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        // Here and now, since a runtime that is shutting down would drop a task.
        for (name, write) in self.writes.drain(..) {
            self.troubles.check(name, write());
        }
        if let Some((notice, runtime)) =
            self.notice.take().zip(tokio::runtime::Handle::try_current().ok())
        {
            runtime.spawn(notice);
        }
    }
}
