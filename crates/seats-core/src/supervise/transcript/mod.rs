//! Numbers and conceals a run's items, and passes them to its subscribers and sinks.

mod conceal;
mod items;
mod sink;
mod streams;

use std::sync::Arc;
use std::time::SystemTime;

use self::conceal::concealed;
use self::items::Items;
pub use self::sink::Sink;
use self::sink::{FULL_BYTES, SinkQueue};
use self::streams::HeldText;
use super::events::RunEvent;
use crate::contract::secrets::Secrets;
use crate::contract::transcript::{Item, Line, Text, VERSION};
use crate::support::feed::Feed;

/// It does no work while nobody listens.
#[derive(Debug)]
pub(super) struct Transcript {
    run_id: String,
    seq: u64,
    attempt: u32,
    subscribers: Arc<Feed<Line>>,
    sinks: Vec<SinkQueue>,
    secrets: Secrets,
    items: Items,
    held: HeldText,
    has_record: bool,
}

impl Transcript {
    pub(super) fn new(run_id: String, subscribers: Arc<Feed<Line>>) -> Self {
        let (sinks, secrets, items, held, has_record) = Default::default();
        Self { run_id, seq: 0, attempt: 0, subscribers, sinks, secrets, items, held, has_record }
    }

    pub(super) fn start_sinks(&mut self, sinks: Vec<Box<dyn Sink>>) {
        self.sinks.extend(sinks.into_iter().map(SinkQueue::start));
    }

    pub(super) fn conceal(&mut self, secrets: Secrets) {
        self.secrets.add(secrets);
    }

    pub(super) fn begin_attempt(&mut self, attempt: u32, worker_reports_items: bool) {
        (self.attempt, self.items.are_reported) = (attempt, worker_reports_items);
    }

    /// Ends the calls and requests that the worker left open, unless it lives on with them.
    pub(super) fn end_attempt(&mut self, calls_go_on: bool) {
        self.held.release_all().into_iter().for_each(|item| self.send(item));
        if !calls_go_on {
            self.items.endings().into_iter().for_each(|item| self.add(item));
        }
    }

    pub(super) fn follow(&mut self, event: &RunEvent) {
        if let Some(item) = self.is_heard().then(|| self.items.of(event)).flatten() {
            self.add(item);
        }
    }

    pub(super) fn add_prompt(&mut self, prompt: &str) {
        if self.is_heard() && !prompt.is_empty() {
            self.add(Item::Prompt(Text::new(prompt, None)));
        }
    }

    /// A worker may report items without its adapter saying so, as when a host has wrapped that.
    pub(super) fn add_reported(&mut self, item: Item) {
        self.items.are_reported |= matches!(item, Item::Conversation(_) | Item::ToolStarted(_));
        self.add(item);
    }

    pub(super) fn add(&mut self, mut item: Item) {
        if self.is_heard() && !self.has_record {
            self.has_record = matches!(item, Item::Record { .. });
            self.items.follow(&mut item);
            self.held.release(item, &self.secrets).into_iter().for_each(|item| self.send(item));
        }
    }

    pub(super) fn is_heard(&self) -> bool {
        !self.sinks.is_empty() || self.subscribers.has_subscribers()
    }

    /// Whether a sink is so far behind that the worker should wait.
    pub(super) fn is_full(&self) -> bool {
        self.sinks.iter().any(|sink| sink.holds_more_than(FULL_BYTES))
    }

    /// Waits until it is not full. Cancel-safe.
    pub(super) async fn room(&mut self) {
        for sink in &mut self.sinks {
            sink.drain_to(FULL_BYTES).await;
        }
    }

    /// Waits until each sink has every line or has failed, or until `killed`. Gives the first
    /// failure.
    pub(super) async fn flush(&mut self, killed: impl Future<Output = ()>) -> Option<String> {
        let drained = futures_util::future::join_all(self.sinks.iter_mut().map(|s| s.drain_to(0)));
        tokio::select! {
            biased;
            _ = drained => {}
            () = killed => {}
        }
        let behind = self.sinks.iter().filter(|sink| sink.holds_more_than(0));
        behind.for_each(|sink| sink.give_up("the run was killed first"));
        self.sinks.iter().find_map(SinkQueue::failure).map(|why| self.secrets.conceal(&why))
    }

    fn send(&mut self, item: Item) {
        self.seq += 1;
        let line = Line {
            v: VERSION,
            seq: self.seq,
            at: SystemTime::now(),
            run_id: self.run_id.clone(),
            attempt: self.attempt,
            item: concealed(item, &self.secrets),
        };
        self.subscribers.publish(&line);
        if let Some((last, others)) = self.sinks.split_last() {
            others.iter().for_each(|sink| sink.push(line.clone()));
            last.push(line);
        }
    }
}
