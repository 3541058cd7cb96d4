//! How a turn ends, from the rollout and the screen together.
//!
//! The screen may lag behind the rollout, so an ending that it could change waits a few looks.

use seats_core::transcript::{CallKind, CallStatus, ToolFinished, ToolStarted};
use seats_core::{Event, Failure, FailureKind, ToolCall, ToolKind};

use super::{Rollout, TurnState};
use crate::codec::Output;
use crate::codex::terminal::pending::denied;
use crate::codex::terminal::status::{Status, Stop};
use crate::codex::wire::Error;
use crate::codex::{STOPPED_BY_REVIEW, failure};

/// After this many looks, the screen is taken to have nothing more to say.
const PATIENCE: u32 = 30;

/// Until this many, the footer may still show an earlier goal.
const FOOTER_LAG: u32 = 3;

impl Rollout {
    /// Whether an ending has been read, and further looks may yet decide it.
    pub(in crate::codex::terminal) fn is_settling(&self) -> bool {
        let has_ending = matches!(
            self.turn,
            TurnState::Untaken | TurnState::Aborted | TurnState::Completed { .. }
        );
        has_ending && self.looks_since_ending <= PATIENCE
    }

    /// Takes in a look at the screen, and reports the turn's result once nothing can add to it.
    pub(in crate::codex::terminal) fn settle(
        &mut self,
        status: &Status,
        has_more_to_hear: bool,
        out: &mut Output,
    ) {
        self.follow_own_work(status, out);
        self.goal.update(status.goal);
        self.looks_since_ending = self.looks_since_ending.saturating_add(1);
        let is_patient = self.looks_since_ending <= PATIENCE;
        match (&self.turn, &status.stop) {
            (TurnState::Untaken | TurnState::Aborted, Some(Stop::Hook { reason }))
                if !self.has_interrupted =>
            {
                self.fail(stopped_by_hook(reason), out);
            }
            (TurnState::Aborted, Some(Stop::Review))
                if self.was_reviewed && !self.has_interrupted =>
            {
                // codex records the last denial as an interrupted call.
                if let Some(call) = self.last_call.take() {
                    out.emit(Event::Denied(denied(&call)));
                }
                self.fail(blocked(STOPPED_BY_REVIEW), out);
            }
            (TurnState::Untaken, _) if !is_patient => {
                self.fail(blocked("codex ended the turn without giving the model the prompt"), out);
            }
            (TurnState::Completed { .. }, Some(Stop::Error { message }))
                if self.may_have_failed =>
            {
                let error = Error { message: message.clone(), ..Error::default() };
                self.fail(failure::name(&error, self.limits.reset_time()), out);
            }
            (TurnState::Completed { .. }, _) if self.may_have_failed && is_patient => {}
            // Only the screen shows that a Stop hook halted the turn.
            (TurnState::Completed { .. }, _) if status.is_busy && is_patient => {}
            (TurnState::Completed { .. }, Some(Stop::Hook { reason })) => {
                self.fail(stopped_by_hook(reason), out);
            }
            (TurnState::Completed { .. }, _) => {
                let is_footer_sure = status.goal.is_some()
                    && !status.is_busy
                    && self.looks_since_ending > FOOTER_LAG;
                let may_go_on = self.goal.is_this_runs() && is_patient && !is_footer_sure;
                self.report(has_more_to_hear, self.goal.is_active() || may_go_on, out);
            }
            _ => {}
        }
    }

    fn report(&mut self, has_more_to_hear: bool, awaits_goal: bool, out: &mut Output) {
        let TurnState::Completed { reply, is_reported } = &mut self.turn else { return };
        if !has_more_to_hear && !awaits_goal {
            let of_the_goal = || self.goal.failure(reply);
            if let Some(failure) = self.agent.calls.sandbox.failure().or_else(of_the_goal) {
                return self.fail(failure, out);
            }
            if !self.subagents.are_working() {
                self.subagents.stop_waiting(out);
                out.emit(Event::Finished { reply: std::mem::take(reply) });
                self.turn = TurnState::None;
                return;
            }
        }
        // No result is reported that could pass for the end of a goal.
        if !awaits_goal && !std::mem::replace(is_reported, true) {
            out.emit(Event::Interim { reply: reply.clone() });
        }
        self.agent.calls.leave_running(out);
        self.subagents.keep_waiting(out);
    }

    pub(super) fn fail(&mut self, failure: Failure, out: &mut Output) {
        self.turn = TurnState::None;
        out.emit(Event::Failed(failure));
    }

    fn follow_own_work(&mut self, status: &Status, out: &mut Output) {
        let shown = status.own_work.as_ref().filter(|_| self.is_running());
        let is_over = |call: &mut ToolCall| shown.is_none_or(|(_, name)| *name != call.name);
        if let Some(call) = self.own_work.take_if(is_over) {
            self.transcript.finish(ToolFinished::new(&call.id, CallStatus::Ok, ""), out);
            out.emit(Event::ToolFinished { id: call.id, output: String::new() });
        }
        if let Some((kind, name)) = shown.filter(|_| self.own_work.is_none()) {
            self.own_works += 1;
            let call = ToolCall::new(format!("own-{}", self.own_works), *kind, name);
            // The others have an item.
            if *kind == ToolKind::Hook {
                self.transcript.begin(ToolStarted::new(&call.id, CallKind::Hook, name), None, out);
            }
            out.emit(Event::ToolStarted(self.own_work.insert(call).clone()));
        }
    }
}

fn stopped_by_hook(reason: &str) -> Failure {
    blocked(format!("a hook stopped the turn: {reason}"))
}

fn blocked(detail: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Blocked, detail)
}
