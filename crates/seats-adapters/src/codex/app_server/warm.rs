//! The turns after the first, in a process that stays warm.

use seats_core::transcript::CallStatus;
use seats_core::{Decision, Event, Image};
use serde_json::json;

use super::{AppServer, RequestPurpose};
use crate::codec::Output;
use crate::codex::calls::Scope;

/// Where the supervisor's turn stands. It may span several of codex's.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum TaskPhase {
    #[default]
    Working,
    Cancelling,
    Idle,
}

impl AppServer {
    /// Ends the supervisor's turn with success.
    pub(super) fn finish(&mut self, out: &mut Output) {
        out.emit(Event::Finished { reply: self.reply.text() });
        if self.stays_warm { self.become_idle(out) } else { out.close_input() }
    }

    pub(super) fn next_turn(&mut self, prompt: String, images: Vec<Image>, out: &mut Output) {
        if self.stage != TaskPhase::Idle {
            return;
        }
        self.stage = TaskPhase::Working;
        for agent in self.subagents.agents().chain([&mut self.agent]) {
            agent.calls.next_task();
        }
        self.reply.clear();
        self.goal.disown();
        self.planning.next_task();
        (self.review_warning, self.last_attempt_ended_at) = (None, None);
        (self.queued, self.images) = (vec![prompt], images);
        self.name_conversation(out);
        self.carry_on(out);
    }

    pub(super) fn cancel_turn(&mut self, out: &mut Output) {
        if self.stage != TaskPhase::Working {
            return;
        }
        (self.stage, self.wants_interrupt) = (TaskPhase::Cancelling, true);
        if self.goal.is_active() {
            let params = json!({"threadId": self.thread_id, "status": "paused"});
            self.request("thread/goal/set", params, RequestPurpose::Stop, out);
        }
        let turns = self.subagents.turns().chain(self.thread_id.clone().zip(self.turn_id.clone()));
        for (thread_id, turn_id) in turns.collect::<Vec<_>>() {
            self.interrupt_turn(&thread_id, &turn_id, out);
        }
        self.interrupted_turn = self.turn_id.clone().or(self.interrupted_turn.take());
        // After the interrupts, so that no model goes on from a refusal.
        for open in self.requests.withdraw(|_| true, out) {
            open.answer(&Decision::Deny.into(), out);
        }
        out.end_commands_first();
        for subagent in self.subagents.ids() {
            self.stop_calls(Some(&subagent), Scope::OfThisTask, out);
        }
        self.stop_calls(None, Scope::OfThisTask, out);
        self.end_cancelling(out);
    }

    /// Reports that the worker is ready, once nothing of a cancelled turn is left.
    pub(super) fn end_cancelling(&mut self, out: &mut Output) {
        let is_pending = |(_, purpose): &(u64, RequestPurpose)| {
            matches!(purpose, RequestPurpose::Stop | RequestPurpose::Steer(_))
        };
        if self.stage != TaskPhase::Cancelling
            || self.is_busy
            || self.subagents.are_working()
            || self.asked.iter().any(is_pending)
        {
            return;
        }
        for agent in self.subagents.agents().chain([&mut self.agent]) {
            for (id, _) in agent.calls.running(Scope::OfThisTask) {
                self.transcript.expect(&id, CallStatus::Interrupted);
            }
            agent.calls.abort(Scope::OfThisTask, out);
        }
        self.transcript.abort(out);
        self.subagents.stop_waiting(out);
        self.become_idle(out);
    }

    fn become_idle(&mut self, out: &mut Output) {
        (self.stage, self.is_lingering) = (TaskPhase::Idle, false);
        self.requests.withdraw(|open| open.is_raised_by_seats(), out);
        out.ready();
    }
}
