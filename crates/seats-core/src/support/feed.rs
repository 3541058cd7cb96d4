//! Carries events to subscribers, none of whom can hold up their source.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};

use futures_util::{Stream, StreamExt};

use crate::support::panics::lock;

const MOST_EVENTS: usize = 1024;
const MOST_BYTES: usize = 4 << 20;

/// What a feed carries. It is out of reach of other crates, so that it can change.
#[allow(unreachable_pub, reason = "a bound on a public type")]
pub trait Item: Clone {
    /// Roughly the bytes that it keeps on the heap.
    fn size(&self) -> usize;

    /// What stands for items that a subscriber missed.
    fn missed(count: u64) -> Self;
}

/// The events of a run or a pair, from the moment of subscribing. The stream ends when that does.
///
/// It holds the latest 1,024 unread events or 4 MiB, and counts the rest, as
/// [`RunEvent::Missed`](crate::RunEvent::Missed) does.
#[derive(Debug)]
pub struct Events<E>(Arc<Mutex<Backlog<E>>>);

impl<E: Item> Events<E> {
    /// The next event, or `None` at the end. Cancel-safe.
    pub async fn recv(&mut self) -> Option<E> {
        self.next().await
    }
}

impl<E: Item> Stream for Events<E> {
    type Item = E;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<E>> {
        let mut backlog = lock(&self.0);
        if backlog.missed > 0 {
            return Poll::Ready(Some(E::missed(std::mem::take(&mut backlog.missed))));
        }
        let next = backlog.pop();
        if next.is_none() && !backlog.is_closed {
            backlog.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(next)
    }
}

#[derive(Debug)]
struct Backlog<E> {
    events: VecDeque<E>,
    bytes: usize,
    missed: u64,
    is_closed: bool,
    reader: Option<Waker>,
}

impl<E: Item> Backlog<E> {
    fn new() -> Self {
        Self { events: VecDeque::new(), bytes: 0, missed: 0, is_closed: false, reader: None }
    }

    fn push(&mut self, event: E) {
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
        self.bytes - self.events.front().map_or(0, E::size)
    }

    fn pop(&mut self) -> Option<E> {
        self.events.pop_front().inspect(|event| self.bytes -= event.size())
    }
}

type Subscriber<E> = Weak<Mutex<Backlog<E>>>;

/// The subscribers of one source; `None` once it has ended.
#[derive(Debug)]
pub(crate) struct Feed<E>(Mutex<Option<Vec<Subscriber<E>>>>);

impl<E: Item> Feed<E> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(crate) fn subscribe(&self) -> Events<E> {
        let backlog = Arc::new(Mutex::new(Backlog::new()));
        match lock(&self.0).as_mut() {
            Some(subscribers) => {
                subscribers.retain(|subscriber| subscriber.strong_count() > 0);
                subscribers.push(Arc::downgrade(&backlog));
            }
            None => lock(&backlog).is_closed = true,
        }
        Events(backlog)
    }

    pub(crate) fn has_subscribers(&self) -> bool {
        lock(&self.0).iter().flatten().any(|subscriber| subscriber.strong_count() > 0)
    }

    pub(crate) fn publish(&self, event: &E) {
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

fn update<E>(subscriber: &Subscriber<E>, change: impl FnOnce(&mut Backlog<E>)) {
    let reader = subscriber.upgrade().and_then(|backlog| {
        let mut backlog = lock(&backlog);
        change(&mut backlog);
        backlog.reader.take()
    });
    if let Some(reader) = reader {
        reader.wake();
    }
}
