//! When to ask a silent worker what its processes are doing, and what its answers change.

use std::time::Duration;

use super::countdown::Countdown;
use super::turn_state::TurnPhase;
use super::{Action, Watchdog, blocked};
use crate::contract::adapter::RunningCall;
use crate::contract::evidence::{Activity, Inspection, Traffic};
use crate::contract::observation::Wait;

impl Watchdog {
    pub(crate) fn probed(&mut self, activity: &Activity, now: Duration) {
        self.advance(now);
        let countdown = self.countdown();
        let is_baseline = countdown.is_first_look(self.probed_at);
        self.probed_at = countdown.now;
        if is_baseline {
            return;
        }
        let waits_for_model =
            countdown.wait == Wait::Model || self.turn.tools.has_model_call(countdown.wait);
        match activity.traffic {
            Traffic::Stream if self.is_repeating_text() => {}
            Traffic::Stream if waits_for_model => self.turn.found_stream(countdown.now),
            // The agent may have left the command, without saying so.
            Traffic::Stream => self.inspections.doubt(),
            Traffic::Trickle => self.turn.model.ping(countdown.now),
            Traffic::Unknown | Traffic::NoConnection | Traffic::Silent => {}
        }
        if activity.is_working {
            self.turn.found_work(countdown.now);
        }
    }

    /// The calls to inspect, and how long they have been quiet.
    pub(crate) fn what_to_inspect(&mut self, now: Duration) -> (Vec<RunningCall>, Duration) {
        self.advance(now);
        let (wait, since) = self.turn.wait();
        (self.to_probe(wait).collect(), self.clock.now - since)
    }

    /// Answers [`Action::Inspect`].
    pub(crate) fn inspected(&mut self, inspection: Inspection, now: Duration) {
        self.advance(now);
        let countdown = self.countdown();
        let is_blocked = match countdown.wait {
            _ if inspection.traffic == Traffic::Stream => false,
            Wait::Background if !self.awaits_a_tool(Wait::Background) => {
                blocked::only_listen_or_watch(&inspection.commands, self.turn.tools.count())
            }
            _ => blocked::are_worth_stopping(&inspection.commands),
        };
        self.inspections.note(inspection, is_blocked, countdown);
    }

    /// Whether the shorter window applies to this wait, if its commands turn out to be blocked.
    pub(super) fn may_be_blocked(&self, wait: Wait) -> bool {
        match wait {
            // With no stop left, the shorter window would only abandon a subagent sooner.
            Wait::Background if self.awaits_a_tool(wait) => self.limits.tool_stops_left > 0,
            Wait::Background => self.turn.tools.are_all_commands(),
            _ => self.limits.policy.stop_tools && self.awaits_a_tool(wait),
        }
    }

    /// For a stall: the inspection that a stop of its commands needs, and then that stop.
    pub(super) fn stop_tools(&mut self, countdown: Countdown) -> Option<Action> {
        if self.limits.tool_stops_left == 0 || !self.awaits_a_tool(countdown.wait) {
            return None;
        }
        if !self.inspections.has_one_from(self.probed_at.max(countdown.from)) {
            return Some(self.inspect());
        }
        let commands = Some(self.inspections.take_stoppable()).filter(|all| !all.is_empty())?;
        self.limits.tool_stops_left = self.limits.tool_stops_left.saturating_sub(commands.len());
        self.turn.progress(countdown.now);
        self.turn.tools.allow_silence_until(countdown.now + self.limits.policy.grace_period());
        Some(Action::StopTools { commands, quiet_for: countdown.now - countdown.since })
    }

    pub(super) fn due_inspection(&mut self, countdown: Countdown) -> Option<Action> {
        self.inspections.is_due(countdown, self.probed_at).then(|| self.inspect())
    }

    pub(super) fn due_probe(&mut self, countdown: Countdown) -> Option<Action> {
        self.next_probe(countdown).filter(|at| *at <= countdown.now)?;
        let patience = countdown.look().or(countdown.blocked_window)?;
        let until = self.wake_at(Some(countdown.now + patience))?;
        Some(Action::Probe { calls: self.to_probe(countdown.wait).collect(), until })
    }

    pub(super) fn next_probe(&self, countdown: Countdown) -> Option<Duration> {
        let wait = countdown.wait;
        let may_stream = || self.limits.probes_own_work && self.turn.tools.has_model_call(wait);
        countdown
            .next_probe(self.probed_at)
            .filter(|_| self.to_probe(wait).next().is_some() || may_stream())
    }

    /// The calls whose processes may show work during this wait.
    pub(super) fn to_probe(&self, wait: Wait) -> impl Iterator<Item = RunningCall> {
        let (turn, clock) = (&self.turn, &self.clock);
        let own_work = matches!(wait, Wait::Startup | Wait::Model) && self.limits.probes_own_work;
        let own_work = own_work.then(|| RunningCall::hook(clock.real - turn.really_reported_at));
        let calls = matches!(wait, Wait::Tool | Wait::Background)
            .then(|| turn.tools.to_probe(wait, clock).chain(turn.hooks.to_probe(clock)));
        calls.into_iter().flatten().chain(own_work)
    }

    /// Whether deltas that are no progress account for whatever is being streamed.
    pub(super) fn is_repeating_text(&self) -> bool {
        let memory = self.window(Wait::Model).unwrap_or_default() / 2;
        self.turn.model.repeated_at.is_some_and(|at| self.clock.now - at <= memory)
    }

    /// In the background, it is a subagent that waits. A hook is the CLI's own, and is never stopped.
    fn awaits_a_tool(&self, wait: Wait) -> bool {
        let is_subagents = wait == Wait::Background && self.turn.tools.has_model_call(wait);
        (wait == Wait::Tool && self.turn.phase == TurnPhase::Running || is_subagents)
            && self.turn.hooks.active_at().is_none()
            && self.to_probe(wait).any(|call| !call.is_background)
    }

    /// An inspection may take a while, which is no sign that the supervisor was frozen.
    fn inspect(&mut self) -> Action {
        self.clock.set_alarm(None);
        Action::Inspect
    }
}
