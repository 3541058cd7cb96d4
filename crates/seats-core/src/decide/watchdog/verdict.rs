//! From what the watchdog knows to an observation, a state, and the attempt's result.

use std::time::Duration;

use super::countdown::Countdown;
use super::turn_state::TurnPhase;
use super::{OnStall, Watchdog};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::{Observation, Wait};
use crate::contract::state::State;
use crate::support::window::rounded;

impl Watchdog {
    pub(super) fn observation(&self, countdown: Countdown) -> Observation {
        let idle_streak = countdown.idle_streak();
        let is_live = self.is_alive && !self.has_finished();
        let is_active = is_live && idle_streak == 0;
        let awaits_subagent = self.turn.tools.awaits_subagent();
        let result_stands = self.has_finished()
            || self.turn.phase == TurnPhase::Interim && (countdown.is_expired() || !self.is_alive);
        Observation {
            approval_required: is_live && countdown.wait == Wait::Approval,
            provider_failure: is_live
                && countdown.wait == Wait::Model
                && self.turn.model.error().is_some(),
            working: is_active && !awaits_subagent,
            subagents_working: is_active && awaits_subagent,
            receipt_valid: result_stands,
            evidence_satisfied: result_stands,
            process_alive: self.is_alive,
            idle_streak,
            waiting_for: Some(countdown.wait),
            ..Observation::default()
        }
    }

    /// The attempt's result, if the present state ends it.
    pub(super) fn verdict(
        &self,
        countdown: Countdown,
        is_late: bool,
    ) -> Option<Result<String, Failure>> {
        let is_expired = countdown.is_expired();
        let has_result = matches!(self.turn.phase, TurnPhase::Interim | TurnPhase::Finished);
        let is_gone = !self.is_alive || self.state == State::FailedInfrastructure;
        let failure = match self.state {
            State::BlockedScope | State::BlockedGate => {
                Failure::new(FailureKind::Cancelled, format!("the classifier said {}", self.state))
            }
            _ if has_result && (is_gone || is_late) => return Some(self.result()),
            State::Done if self.has_finished() && !is_expired => return None,
            State::Done => return Some(self.result()),
            State::Stalled if has_result => return Some(self.result()),
            _ if is_gone => {
                Failure::new(FailureKind::Exited, "the worker ended without a final event")
            }
            _ if is_late => self.timed_out(countdown.wait),
            State::Stalled if self.limits.on_stall == OnStall::Report => return None,
            State::Stalled => self.stuck(countdown),
            State::WaitingProvider if is_expired => {
                self.turn.model.error().cloned().unwrap_or_else(|| self.stuck(countdown))
            }
            _ => return None,
        };
        Some(Err(failure))
    }

    pub(super) fn result(&self) -> Result<String, Failure> {
        if self.turn.reply.trim().is_empty() && !self.turn.called_a_tool {
            let detail = "the agent claimed success with no text and no tool call";
            return Err(Failure::new(FailureKind::EmptyReply, detail));
        }
        Ok(self.turn.reply.clone())
    }

    fn timed_out(&self, wait: Wait) -> Failure {
        let timeout = self.limits.policy.timed_out().and(format_args!("waiting for {wait}"));
        match self.turn.model.error() {
            Some(error) => timeout.and(format_args!("the agent was retrying after {error}")),
            None => timeout,
        }
    }

    fn stuck(&self, countdown: Countdown) -> Failure {
        let ago = |then: Duration| rounded(self.clock.now - then);
        let quiet = ago(countdown.since);
        let hook = self.turn.hooks.names().last().map(|name| format!("the hook `{name}`"));
        let silence = match (countdown.wait, hook.or_else(|| self.turn.tools.describe_awaited())) {
            (Wait::Startup, _) => format!("the turn did not start within {quiet}"),
            (Wait::Model, _) => format!("no output from the model for {quiet}"),
            (Wait::Tool, Some(call)) => format!("no sign of work from {call} for {quiet}"),
            (wait, _) => format!("waited {quiet} for {wait}"),
        };
        let last_seen = match self.turn.last_seen {
            Some((what, at)) => format!("{what}, {} ago", ago(at)),
            None => "nothing".to_owned(),
        };
        let stuck = Failure::new(FailureKind::Stuck, format!("{silence}; last seen: {last_seen}"));
        let has_no_stops = self.limits.policy.stop_tools && self.limits.tool_stops_left == 0;
        if has_no_stops && countdown.wait == Wait::Tool {
            return stuck.and("no more tools may be stopped");
        }
        stuck
    }
}
