//! How long a loop waits between two ticks.
//!
//! A tick reads the whole work tree and writes to the disk. So while nothing happens, the loop
//! leaves out more and more of them. At each interval it still sees whether anything has happened.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::timeout;

use super::Pipeline;
use super::error::PipelineError;
use super::progress::{Intent, Progress};
use crate::support::panics::lock;

/// Bounds how long a worker that says nothing can be outside its scope.
const MOST_INTERVALS: u32 = 15;

pub(super) struct Pace<'a> {
    pipeline: &'a Pipeline,
    interval: Duration,
    /// How many the next pause lasts, if nothing happens.
    intervals: u32,
    last_seen: Option<Progress>,
}

impl<'a> Pace<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, interval: Duration) -> Self {
        Self { pipeline, interval, intervals: 1, last_seen: None }
    }

    /// Completes when the next tick is due.
    pub(super) async fn pause(&mut self) -> Result<(), PipelineError> {
        for _ in 0..self.intervals {
            let has_news = timeout(self.interval, self.pipeline.news.notified()).await.is_ok();
            if has_news || !self.is_idle().await? {
                self.intervals = 1;
                return Ok(());
            }
        }
        self.intervals = MOST_INTERVALS.min(2 * self.intervals);
        Ok(())
    }

    /// Whether nothing is known to have happened since the last call.
    async fn is_idle(&mut self) -> Result<bool, PipelineError> {
        let Pipeline { store, own_runner, has_heard, .. } = self.pipeline;
        if lock(own_runner).as_ref().is_some_and(|runner| !runner.is_finished()) {
            return Ok(!has_heard.swap(false, Ordering::Relaxed));
        }
        // Only a tick can tell what a job in another process does, or that a work tree is free.
        let before = std::mem::replace(&mut self.last_seen, store.load().await?);
        let has_stopped = matches!(before, Some(Progress { intent: Intent::Stopped { .. }, .. }));
        Ok(has_stopped && before == self.last_seen)
    }
}
