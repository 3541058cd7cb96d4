//! Feeds a host's sink from a task of its own, in bounded memory.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout_at};

use crate::contract::transcript::Line;
use crate::support::feed::Item;
use crate::support::panics;

/// With more than this waiting, the worker's output is left in its pipe.
pub(super) const FULL_BYTES: usize = 4 << 20;

/// The worker is read all the same when a window runs out, so the queue can grow past full.
const MOST_BYTES: usize = 128 << 20;

/// What a line takes beside its texts.
const LINE_BYTES: usize = 2 * size_of::<Line>();

/// A sink is flushed at least this often.
const BATCH_LINES: usize = 32;

/// How long a run waits for a sink that takes nothing.
const PATIENCE: Duration = Duration::from_secs(30);

/// Where a run's whole transcript goes. [`JsonLines`](crate::transcript::JsonLines) writes a file,
/// and a tokio channel's `Sender<Line>` is a sink too.
///
/// It runs in a task of its own. While it is 4 MiB behind, the agent's output waits in its pipe; no
/// deadline waits. The run returns once the sink has the last line. A sink that gives an error,
/// panics, or holds the run up for 30 seconds without taking a line gets no more, and the record
/// warns [`transcript_incomplete`](crate::Warning::TranscriptIncomplete).
#[async_trait]
pub trait Sink: Send + Sync {
    /// Takes the next line.
    async fn write(&self, line: Line) -> io::Result<()>;

    /// Stores what it has buffered. It is called after every few lines, and whenever none waits.
    async fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}

#[async_trait]
impl<S: Sink + ?Sized> Sink for Arc<S> {
    async fn write(&self, line: Line) -> io::Result<()> {
        (**self).write(line).await
    }

    async fn flush(&self) -> io::Result<()> {
        (**self).flush().await
    }
}

#[async_trait]
impl Sink for mpsc::Sender<Line> {
    async fn write(&self, line: Line) -> io::Result<()> {
        self.send(line).await.map_err(|_| io::Error::other("the receiver is gone"))
    }
}

/// The lines that a sink has yet to take.
#[derive(Debug)]
pub(super) struct SinkQueue {
    lines: mpsc::UnboundedSender<(Line, usize)>,
    backlog: watch::Sender<Backlog>,
    changes: watch::Receiver<Backlog>,
    task: AbortHandle,
}

#[derive(Debug)]
struct Backlog {
    bytes: usize,
    /// When the sink last took something, or had nothing to take.
    moved_at: Instant,
    failure: Option<String>,
}

impl SinkQueue {
    pub(super) fn start(sink: Box<dyn Sink>) -> Self {
        let (lines, queued) = mpsc::unbounded_channel();
        let (backlog, changes) =
            watch::channel(Backlog { bytes: 0, moved_at: Instant::now(), failure: None });
        let task = tokio::spawn(feed(sink, queued, backlog.clone())).abort_handle();
        Self { lines, backlog, changes, task }
    }

    pub(super) fn push(&self, line: Line) {
        if self.failure().is_some() {
            return;
        }
        let bytes = line.size() + LINE_BYTES;
        self.backlog.send_modify(|backlog| {
            if backlog.bytes == 0 {
                backlog.moved_at = Instant::now();
            }
            backlog.bytes += bytes;
        });
        self.lines.send((line, bytes)).ok();
        if self.holds_more_than(MOST_BYTES) {
            self.give_up("it fell 128 MiB behind");
        }
    }

    pub(super) fn holds_more_than(&self, bytes: usize) -> bool {
        let backlog = self.backlog.borrow();
        backlog.bytes > bytes && backlog.failure.is_none()
    }

    /// Waits until it holds no more than this, or has failed. Cancel-safe.
    pub(super) async fn drain_to(&mut self, bytes: usize) {
        while self.holds_more_than(bytes) {
            let deadline = self.backlog.borrow().moved_at + PATIENCE;
            if timeout_at(deadline, self.changes.changed()).await.is_err() {
                self.give_up("it took nothing for 30s");
            }
        }
    }

    pub(super) fn give_up(&self, why: &str) {
        self.task.abort();
        self.backlog.send_modify(|backlog| {
            backlog.failure.get_or_insert_with(|| why.to_owned());
        });
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.backlog.borrow().failure.clone()
    }
}

async fn feed(
    sink: Box<dyn Sink>,
    mut queued: mpsc::UnboundedReceiver<(Line, usize)>,
    backlog: watch::Sender<Backlog>,
) {
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, BATCH_LINES).await > 0 {
        let bytes: usize = batch.iter().map(|(_, bytes)| bytes).sum();
        let write = async {
            for (line, _) in batch.drain(..) {
                sink.write(line).await?;
                backlog.send_modify(|backlog| backlog.moved_at = Instant::now());
            }
            sink.flush().await
        };
        // A run that was dropped is no longer there to give up on its sink.
        let abandoned = async {
            backlog.closed().await;
            sleep(PATIENCE).await;
        };
        let failure = tokio::select! {
            written = panics::catch_async(write) => match written {
                Ok(written) => written.err().map(|error| error.to_string()),
                Err(panic) => Some(format!("it panicked: {}", panic.0)),
            },
            () = abandoned => return,
        };
        if failure.is_some() {
            return backlog.send_modify(|backlog| backlog.failure = failure);
        }
        backlog.send_modify(|backlog| {
            (backlog.bytes, backlog.moved_at) = (backlog.bytes - bytes, Instant::now());
        });
    }
}
