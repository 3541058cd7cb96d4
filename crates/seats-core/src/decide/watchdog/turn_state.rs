//! Follows a worker's events, to know what it is waiting for and since when.

use std::collections::HashSet;
use std::time::Duration;

use super::clock::StallClock;
use super::fingerprint::digest;
use super::hooks::Hooks;
use super::model::{ModelWait, Response};
use super::tools::Tools;
use crate::contract::event::{DeltaKind, Event, ToolKind};
use crate::contract::failure::Failure;
use crate::contract::observation::Wait;

/// A worker with more open questions than this is denied the rest.
pub(crate) const MOST_APPROVALS: usize = 64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum TurnPhase {
    #[default]
    Starting,
    Running,
    Interim,
    Finished,
}

#[derive(Debug, Default)]
pub(super) struct TurnState {
    pub(super) phase: TurnPhase,
    pub(super) model: ModelWait,
    pub(super) tools: Tools,
    pub(super) hooks: Hooks,
    /// The latest message, or the result once there is one.
    pub(super) reply: String,
    pub(super) called_a_tool: bool,
    pub(super) model_spoke: bool,
    /// Whether it got as far as a whole message or call.
    pub(super) model_took_a_step: bool,
    /// The latest event worth naming in a failure, and its time.
    pub(super) last_seen: Option<(&'static str, Duration)>,
    /// When the worker last reported progress, on the real clock.
    pub(super) really_reported_at: Duration,
    response: Response,
    progress_at: Duration,
    approvals: HashSet<u64>,
}

impl TurnState {
    /// What the worker waits for, and when that wait last saw progress.
    pub(super) fn wait(&self) -> (Wait, Duration) {
        if let Some(active_at) = self.hooks.active_at().filter(|_| self.approvals.is_empty()) {
            return (Wait::Tool, active_at.max(self.progress_at));
        }
        match (self.phase, self.tools.active_at()) {
            (TurnPhase::Finished, _) => (Wait::Exit, self.progress_at),
            _ if !self.approvals.is_empty() => (Wait::Approval, self.progress_at),
            (TurnPhase::Starting, _) => (Wait::Startup, self.progress_at),
            (TurnPhase::Interim, _) => (Wait::Background, self.progress_at),
            (TurnPhase::Running, Some(active_at)) => (Wait::Tool, active_at),
            (TurnPhase::Running, None) => (Wait::Model, self.model.since),
        }
    }

    /// Fails if the event ends the attempt.
    pub(super) fn observe(
        &mut self,
        event: &Event,
        clock: &StallClock,
        model_window: Option<Duration>,
    ) -> Result<(), Failure> {
        self.last_seen = describe(event).map(|what| (what, clock.now)).or(self.last_seen);
        let before = self.model.since;
        let followed = self.follow(event, clock, model_window);
        if self.model.since != before {
            self.really_reported_at = clock.real;
        }
        followed
    }

    fn follow(
        &mut self,
        event: &Event,
        clock: &StallClock,
        model_window: Option<Duration>,
    ) -> Result<(), Failure> {
        let now = clock.now;
        match event {
            Event::ToolStarted(call) if call.kind == ToolKind::Hook => {
                self.hooks.start(call, clock)
            }
            Event::ToolOutput { id, .. } if self.hooks.has(id) => self.hooks.restart_window(now),
            Event::ToolFinished { id, .. } | Event::ToolYielded { id } if self.hooks.has(id) => {
                if let Some(pause) = self.hooks.finish(id, now) {
                    self.carry_on_after_hooks(pause, now);
                }
            }
            Event::TurnStarted => {
                self.response = Response::default();
                self.phase = TurnPhase::Running;
                self.progress(now);
            }
            Event::Delta { text, .. } => {
                if self.response.extend(text) {
                    self.model_output(now);
                } else {
                    self.model.repeated_at = Some(now);
                    if self.response.repeats_itself() {
                        self.last_seen = Some(("text that only repeats itself", now));
                    }
                }
            }
            Event::Message { text } => {
                if !(self.response.is_replaying() && *text == self.reply) {
                    self.reply.clone_from(text);
                    self.model_took_a_step = true;
                    self.model_output(now);
                }
            }
            Event::Progress => self.model_output(now),
            Event::ToolStarted(call) => {
                self.tools.start(call, clock);
                self.called_a_tool |= call.kind != ToolKind::Compaction;
                self.model_took_a_step |= self.called_a_tool;
                self.response = Response::default();
                // After an interim result it is a subagent's call, and the turn is still over.
                if self.phase != TurnPhase::Interim {
                    self.model_output(now);
                }
                self.progress(now);
            }
            Event::ToolOutput { id, text } => {
                if self.tools.output(id, text, now) {
                    self.tool_progress(now);
                }
            }
            Event::ToolFailed { id } => self.tools.fail(id),
            Event::ToolFinished { id, output } => {
                if self.tools.finish(id, output, now) {
                    self.tool_progress(now);
                }
            }
            Event::ToolYielded { id } => {
                // The model gets a whole window, but the tool's own carries on at the next poll.
                if self.tools.stop_awaiting(id, clock) {
                    self.model = ModelWait::starting(now);
                }
            }
            Event::ToolPolled { id } => self.tools.await_again(id, now),
            Event::ApprovalRequested(approval) => {
                if self.approvals.is_empty() {
                    self.tool_progress(now);
                }
                if self.approvals.len() < MOST_APPROVALS {
                    self.approvals.insert(digest(&approval.id));
                }
            }
            Event::ApprovalWithdrawn { id } => self.close_approval(id, now),
            Event::Usage(usage) if usage.turns.is_some() => self.response = Response::default(),
            Event::Ping => self.model.ping(now),
            Event::Retry { cause, delay } if self.phase != TurnPhase::Finished => {
                self.model.retry(cause, *delay, now, model_window);
                self.response.retry(cause)?;
            }
            Event::Interim { reply } => self.result(TurnPhase::Interim, reply, now),
            Event::Finished { reply } => self.result(TurnPhase::Finished, reply, now),
            Event::Failed(failure) if self.phase != TurnPhase::Finished => {
                return Err(failure.clone());
            }
            Event::Conversation { .. }
            | Event::Terminal { .. }
            | Event::Undelivered { .. }
            | Event::Denied(_)
            | Event::Warning { .. }
            | Event::Usage(_)
            | Event::Retry { .. }
            | Event::Notice { .. }
            | Event::Unknown { .. }
            | Event::Item(_)
            | Event::HostToolCalled { .. }
            | Event::Ready { .. }
            | Event::Failed(_) => {}
        }
        Ok(())
    }

    pub(super) fn close_approval(&mut self, id: &str, now: Duration) {
        if self.approvals.remove(&digest(id)) {
            self.tool_progress(now);
        }
    }

    pub(super) fn progress(&mut self, now: Duration) {
        self.tools.restart_windows(now, true);
        self.restart_wait(now);
    }

    /// A probe found processes at work.
    pub(super) fn found_work(&mut self, now: Duration) {
        if matches!(self.wait().0, Wait::Startup | Wait::Model) {
            self.restart_wait(now);
            self.last_seen = Some(("the CLI's own processes at work", now));
        } else {
            self.hooks.restart_window(now);
            self.tool_progress(now);
            self.last_seen = Some(("a tool's processes at work", now));
        }
    }

    /// A probe found the provider streaming a response that no event shows.
    pub(super) fn found_stream(&mut self, now: Duration) {
        match self.wait().0 {
            Wait::Model => self.restart_wait(now),
            _ => self.tool_progress(now),
        }
        self.last_seen = Some(("a response being streamed", now));
    }

    /// A hook may run at every poll and every retry, so its end must not restart their windows.
    fn carry_on_after_hooks(&mut self, pause: Duration, now: Duration) {
        if self.phase == TurnPhase::Running {
            self.model.postpone(pause, now);
            self.tools.postpone(pause, now);
        } else {
            self.restart_wait(now);
        }
    }

    fn restart_wait(&mut self, now: Duration) {
        self.progress_at = now;
        self.model = ModelWait::starting(now);
    }

    /// A tool that outlived the final event does not put off the exit.
    pub(super) fn tool_progress(&mut self, now: Duration) {
        if self.phase != TurnPhase::Finished {
            self.progress(now);
        }
    }

    /// What the model says between two polls does not show that the polled tool is alive.
    fn model_output(&mut self, now: Duration) {
        (self.phase, self.model_spoke) = (TurnPhase::Running, true);
        self.tools.restart_windows(now, false);
        self.restart_wait(now);
    }

    /// A result that is merely repeated starts no new wait.
    fn result(&mut self, phase: TurnPhase, reply: &str, now: Duration) {
        if std::mem::replace(&mut self.phase, phase) != phase {
            self.progress(now);
        }
        if !reply.is_empty() {
            reply.clone_into(&mut self.reply);
        }
    }
}

/// Fixed words, so that a failure's detail holds nothing that the agent wrote.
fn describe(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Conversation { .. } => "the handshake",
        Event::TurnStarted => "the turn's start",
        Event::Delta { kind: DeltaKind::Reasoning, .. } => "reasoning",
        Event::Delta { .. } | Event::Message { .. } | Event::Progress => "model output",
        Event::ToolStarted(call) if call.kind == ToolKind::Hook => "the start of a hook",
        Event::ToolStarted(_) => "the start of a tool call",
        Event::ToolOutput { .. } => "tool output",
        Event::ToolYielded { .. } | Event::ToolPolled { .. } => "a check on a running tool",
        Event::ToolFinished { .. } => "a tool's result",
        Event::ApprovalRequested(_) => "an approval request",
        Event::Ping => "a ping",
        Event::Retry { .. } => "a retry notice",
        _ => return None,
    })
}
