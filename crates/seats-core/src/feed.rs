//! Carries a run's events to subscribers, none of whom can hold it up.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures::{Stream, StreamExt};

use super::lock;
use crate::approval::{Approval, Decision};
use crate::classifier::State;
use crate::event::Event;
use crate::failure::Failure;

const MOST_EVENTS: usize = 1024;
const MOST_BYTES: usize = 4 << 20;

/// Something that happened in a run: what the worker did, or what the supervisor did about it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RunEvent {
    /// A worker has started.
    #[non_exhaustive]
    Started {
        /// Counts from 1.
        attempt: u32,
        /// The adapter's name.
        agent: String,
    },
    /// The worker reported this.
    Worker(Event),
    /// The state changed.
    State(State),
    /// An approval request was answered.
    #[non_exhaustive]
    Answered {
        /// The request.
        approval: Approval,
        /// The answer.
        decision: Decision,
    },
    /// The worker stalled, and was interrupted and told to carry on.
    Nudged,
    /// The attempt is over, and its worker is being stopped.
    #[non_exhaustive]
    Stopping {
        /// Why, unless it succeeded.
        failure: Option<Failure>,
    },
    /// The same agent will try again.
    #[non_exhaustive]
    Retrying {
        /// The pause before it does.
        after: Duration,
    },
    /// The fallback is taking over.
    #[non_exhaustive]
    HandingOff {
        /// The fallback's name.
        agent: String,
    },
    /// In a pair, this happened in one of its workers' runs.
    #[cfg(feature = "pairing")]
    #[non_exhaustive]
    Subject {
        /// The worker's name, or its follow-up's.
        name: String,
        /// What happened.
        event: Box<RunEvent>,
    },
    /// In a pair, an observer steered a worker. This is supervision, and not part of the work: show
    /// it to people, but keep it out of an agent's context and memory.
    #[cfg(feature = "pairing")]
    #[non_exhaustive]
    Supervision {
        /// The observer's name.
        observer: String,
        /// What it asked for, with the subject filled in.
        steer: Box<crate::pairing::Steer>,
    },
    /// This subscriber fell behind, and missed this many events.
    Missed(u64),
}

impl RunEvent {
    fn size(&self) -> usize {
        match self {
            Self::Worker(event) => event.size(),
            Self::Answered { approval, .. } => approval.id.len() + approval.request.size(),
            #[cfg(feature = "pairing")]
            Self::Subject { event, .. } => event.size(),
            _ => 0,
        }
    }
}

/// A run's events from the moment of subscribing. The stream ends when the run does.
///
/// It holds the latest 1,024 unread events or 4 MiB, and reports the rest as [`RunEvent::Missed`].
#[derive(Debug)]
pub struct Events(Arc<Mutex<Backlog>>);

impl Events {
    /// The next event, or `None` once the run has ended. Cancel-safe.
    pub async fn recv(&mut self) -> Option<RunEvent> {
        self.next().await
    }
}

impl Stream for Events {
    type Item = RunEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<RunEvent>> {
        let mut backlog = lock(&self.0);
        if backlog.missed > 0 {
            return Poll::Ready(Some(RunEvent::Missed(std::mem::take(&mut backlog.missed))));
        }
        let next = backlog.pop();
        if next.is_none() && !backlog.is_closed {
            backlog.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(next)
    }
}

#[derive(Debug, Default)]
struct Backlog {
    events: VecDeque<RunEvent>,
    bytes: usize,
    missed: u64,
    is_closed: bool,
    reader: Option<Waker>,
}

impl Backlog {
    fn push(&mut self, event: RunEvent) {
        // Room is made first, so that one event of any size gets through and is not at once
        // pushed out by the small one behind it.
        while self.events.len() >= MOST_EVENTS || self.bytes_behind_first() > MOST_BYTES {
            self.pop();
            self.missed += 1;
        }
        self.bytes += event.size();
        self.events.push_back(event);
    }

    fn bytes_behind_first(&self) -> usize {
        self.bytes - self.events.front().map_or(0, RunEvent::size)
    }

    fn pop(&mut self) -> Option<RunEvent> {
        self.events.pop_front().inspect(|event| self.bytes -= event.size())
    }
}

/// The subscribers of one run; `None` once it has ended.
#[derive(Debug)]
pub(crate) struct Feed(Mutex<Option<Vec<Weak<Mutex<Backlog>>>>>);

impl Feed {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(crate) fn subscribe(&self) -> Events {
        let backlog = Arc::new(Mutex::new(Backlog::default()));
        match lock(&self.0).as_mut() {
            Some(subscribers) => {
                subscribers.retain(|subscriber| subscriber.strong_count() > 0);
                subscribers.push(Arc::downgrade(&backlog));
            }
            None => lock(&backlog).is_closed = true,
        }
        Events(backlog)
    }

    pub(crate) fn publish(&self, event: &RunEvent) {
        for subscriber in lock(&self.0).iter().flatten() {
            update(subscriber, |backlog| backlog.push(event.clone()));
        }
    }

    pub(crate) fn close(&self) {
        for subscriber in lock(&self.0).take().iter().flatten() {
            update(subscriber, |backlog| backlog.is_closed = true);
        }
    }
}

fn update(subscriber: &Weak<Mutex<Backlog>>, change: impl FnOnce(&mut Backlog)) {
    let reader = subscriber.upgrade().and_then(|backlog| {
        let mut backlog = lock(&backlog);
        change(&mut backlog);
        backlog.reader.take()
    });
    if let Some(reader) = reader {
        reader.wake();
    }
}
