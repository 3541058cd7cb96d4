//! Starting, steering and interrupting codex's turns, and deciding what follows each.

use seats_core::transcript::CallStatus;
use seats_core::{Event, Failure, FailureKind};
use serde_json::json;

use super::params::{image_input, text_input};
use super::warm::TaskPhase;
use super::{AppServer, RequestPurpose};
use crate::codec::Output;
use crate::codex::calls::Scope;
use crate::codex::failure;
use crate::codex::meanings::{self, TurnStatus};
use crate::codex::requests::{Kind, Open};
use crate::codex::wire::{Error, TurnInfo};

impl AppServer {
    /// Between turns: starts the next one, or finishes if there is nothing left to say.
    pub(super) fn carry_on(&mut self, out: &mut Output) {
        if self.stage != TaskPhase::Working {
            return self.end_cancelling(out);
        }
        if self.is_busy || self.thread_id.is_none() {
            return;
        }
        self.subagents.stop_waiting(out);
        self.is_lingering = false;
        if !self.queued.is_empty() {
            self.start_turn(out);
        } else if self.goal.is_active() || self.requests.await_the_host() {
            // Another turn is to come. No result is reported that could pass for the end.
            self.linger(out);
        } else if self.is_steering() && !self.subagents.are_working() {
            // The answer to that message says whether it needs a turn of its own.
        } else if let Some(failure) = self.unfinished_work().filter(|_| !self.is_steering()) {
            fail(failure, out);
        } else if self.propose_plan(out) {
            self.linger(out);
        } else if self.subagents.are_working() {
            out.emit(Event::Interim { reply: self.reply.text() });
            self.linger(out);
        } else {
            self.finish(out);
        }
    }

    fn start_turn(&mut self, out: &mut Output) {
        // A message supersedes the plan. Accepted now, that would join a turn that only plans.
        self.requests.withdraw(|open| matches!(open.kind, Kind::Plan(_)), out);
        let images = self.images.drain(..).map(|image| image_input(&image));
        let input = images.chain(self.queued.drain(..).map(text_input)).collect();
        (self.is_busy, self.wants_interrupt) = (true, false);
        let mut params = self.options.for_turn(&self.planning);
        (params["threadId"], params["input"]) = (json!(self.thread_id), input);
        self.request("turn/start", params, RequestPurpose::Turn, out);
    }

    fn linger(&mut self, out: &mut Output) {
        self.is_lingering = true;
        self.agent.calls.leave_running(out);
        self.subagents.keep_waiting(out);
    }

    /// Why a turn that codex calls complete has not done its work.
    fn unfinished_work(&self) -> Option<Failure> {
        let of_the_goal = || self.goal.failure(&self.reply.text());
        self.agent.calls.sandbox.failure().or_else(of_the_goal)
    }

    /// A lingering run waits for a message to send, an answer, the last subagent's end, or the
    /// goal's.
    pub(super) fn end_lingering(&mut self, out: &mut Output) {
        if self.is_lingering && !(self.queued.is_empty() && self.subagents.are_working()) {
            self.carry_on(out);
        }
    }

    fn is_steering(&self) -> bool {
        self.asked.iter().any(|(_, asked)| matches!(asked, RequestPurpose::Steer(_)))
    }

    /// Adds a message to the turn, or else queues it for the next.
    pub(super) fn nudge(&mut self, text: String, out: &mut Output) {
        let Some(turn_id) = self.turn_id.as_ref().filter(|_| !self.wants_interrupt) else {
            return self.queued.push(text);
        };
        let input = [text_input(text.clone())];
        let params = json!({"threadId": self.thread_id, "expectedTurnId": turn_id, "input": input});
        self.request("turn/steer", params, RequestPurpose::Steer(text), out);
    }

    /// Interrupts the turn now, or as soon as it has started.
    pub(super) fn interrupt(&mut self, out: &mut Output) {
        self.wants_interrupt = true;
        self.requests.withdraw(Open::is_raised_by_seats, out);
        let Some((thread_id, turn_id)) = self.thread_id.clone().zip(self.turn_id.clone()) else {
            return;
        };
        self.interrupt_turn(&thread_id, &turn_id, out);
        self.interrupted_turn = Some(turn_id);
        out.end_commands_first();
        self.stop_calls(None, Scope::Awaited, out);
    }

    pub(super) fn interrupt_turn(&mut self, thread_id: &str, turn_id: &str, out: &mut Output) {
        let params = json!({"threadId": thread_id, "turnId": turn_id});
        self.request("turn/interrupt", params, RequestPurpose::BestEffort, out);
    }

    /// An interrupt alone leaves the turn's commands running.
    pub(super) fn stop_calls(&mut self, subagent: Option<&str>, scope: Scope, out: &mut Output) {
        for (id, process_id) in self.agent(subagent).calls.running(scope) {
            self.stop_call(subagent, &id, process_id.as_deref(), out);
        }
    }

    pub(super) fn stop_call(
        &mut self,
        subagent: Option<&str>,
        id: &str,
        process_id: Option<&str>,
        out: &mut Output,
    ) {
        self.transcript.expect(id, CallStatus::Interrupted);
        if process_id.is_some() {
            let thread_id = subagent.or(self.thread_id.as_deref());
            let params = json!({"threadId": thread_id, "processId": process_id});
            self.request("thread/backgroundTerminals/terminate", params, RequestPurpose::Stop, out);
        }
    }

    pub(super) fn turn_started(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (Some(turn.id), true);
        self.reply.turn_started();
        out.emit(Event::TurnStarted);
        self.subagents.stop_waiting(out);
        if self.wants_interrupt {
            self.interrupt(out);
        }
    }

    pub(super) fn turn_completed(&mut self, turn: TurnInfo, out: &mut Output) {
        (self.turn_id, self.is_busy) = (None, false);
        let halt = self.hooks.turn_ended(None, out);
        if self.stage == TaskPhase::Cancelling {
            return self.end_cancelling(out);
        }
        let name = turn.status.unwrap_or_default();
        let status = meanings::turn_status(&name);
        if status.is_none() {
            out.unknown("turn status", &name);
        }
        let error =
            turn.error.or_else(|| (status == Some(TurnStatus::Failed)).then(Error::default));
        if let Some(error) = error {
            failure::check_type(&error, out);
            return fail(failure::name(&error, self.limits.reset_time()), out);
        }
        match (status, halt) {
            (Some(TurnStatus::Interrupted), _) if self.wants_interrupt => {
                if self.queued.is_empty() {
                    return;
                }
                self.agent.calls.abort(Scope::Awaited, out);
                self.transcript.abort(out);
            }
            (_, Some(halt)) => return fail(halt, out),
            (Some(TurnStatus::Interrupted), None) => return fail(self.interruption(), out),
            (Some(TurnStatus::Completed), None) => {
                let is_result = !self.goal.is_active() && !self.planning.is_drafting();
                if (!self.queued.is_empty() || self.is_steering()) && is_result {
                    out.emit(Event::Interim { reply: self.reply.text() });
                }
            }
            (Some(TurnStatus::Failed | TurnStatus::NotOver) | None, None) => {
                return out.fail(FailureKind::Protocol, format!("the turn ended as `{name}`"));
            }
        }
        self.carry_on(out);
    }

    /// Why codex interrupted its own turn.
    fn interruption(&self) -> Failure {
        let by_review = |warning| Failure::new(FailureKind::Blocked, warning);
        let known = self.review_warning.as_ref().map(by_review).or_else(|| self.unfinished_work());
        known.unwrap_or_else(|| {
            Failure::new(FailureKind::Exited, "something other than seats interrupted the turn")
        })
    }
}

fn fail(failure: Failure, out: &mut Output) {
    out.emit(Event::Failed(failure));
    out.close_input();
}
