//! The hooks that are running. They belong to the CLI and not to the model, so they may interrupt
//! any wait, and say nothing of the turn's progress.

use std::time::Duration;

use super::clock::StallClock;
use super::fingerprint::digest;
use super::tools::{MOST_CALLS, short_name};
use crate::contract::adapter::RunningCall;
use crate::contract::event::ToolCall;

#[derive(Debug, Default)]
pub(super) struct Hooks {
    running: Vec<Hook>,
    /// Since when at least one has been running.
    since: Duration,
    active_at: Duration,
}

#[derive(Debug)]
struct Hook {
    id: u64,
    name: String,
    really_started_at: Duration,
}

impl Hooks {
    pub(super) fn start(&mut self, call: &ToolCall, clock: &StallClock) {
        if self.running.is_empty() {
            self.since = clock.now;
        }
        let id = digest(&call.id);
        self.running.retain(|hook| hook.id != id);
        if self.running.len() == MOST_CALLS {
            self.running.remove(0);
        }
        self.running.push(Hook { id, name: short_name(call), really_started_at: clock.real });
        self.active_at = clock.now;
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.running.iter().any(|hook| hook.id == digest(id))
    }

    pub(super) fn restart_window(&mut self, now: Duration) {
        self.active_at = now;
    }

    /// If that was the last one, returns how long hooks held up the worker.
    pub(super) fn finish(&mut self, id: &str, now: Duration) -> Option<Duration> {
        self.running.retain(|hook| hook.id != digest(id));
        self.active_at = now;
        self.running.is_empty().then(|| now - self.since)
    }

    /// When one last showed life; `None` if none is running.
    pub(super) fn active_at(&self) -> Option<Duration> {
        (!self.running.is_empty()).then_some(self.active_at)
    }

    pub(super) fn to_probe(&self, clock: &StallClock) -> impl Iterator<Item = RunningCall> {
        self.running.iter().map(|hook| RunningCall::hook(clock.real - hook.really_started_at))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.running.iter().map(|hook| &hook.name)
    }
}
