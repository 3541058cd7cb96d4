//! The state machine for one attempt. It is given events and the time, and says what to do.
//!
//! Nothing here reads a clock or does I/O. Times count from the moment that the worker started.

mod blocked;
mod call_text;
mod clock;
mod countdown;
mod diagnose;
mod fingerprint;
mod hooks;
mod loops;
mod model;
mod period;
mod probing;
#[cfg(test)]
mod properties;
mod tools;
mod turn_state;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use self::blocked::Inspections;
use self::clock::StallClock;
use self::countdown::Countdown;
pub(crate) use self::turn_state::MOST_APPROVALS;
use self::turn_state::{TurnPhase, TurnState};
use crate::contract::adapter::{RunningCall, Visibility};
use crate::contract::event::{Event, ToolKind};
use crate::contract::evidence::QuietCommand;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::{Observation, Wait};
use crate::contract::record::QuietGaps;
use crate::contract::state::State;
use crate::contract::usage::Usage;
use crate::contract::warning::Warning;
use crate::decide::classifier::{Classifier, Precedence, classify_safely};
use crate::decide::policy::StallPolicy;

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// Step again at this time, or at the next event.
    Wait { until: Option<Duration> },
    /// Ask the worker about these calls, and report to [`Watchdog::probed`] by that time.
    Probe { calls: Vec<RunningCall>, until: Duration },
    /// Ask the worker what its processes wait for, and report to [`Watchdog::inspected`].
    Inspect,
    /// Stop these commands, and tell the agent why.
    StopTools { commands: Vec<QuietCommand>, quiet_for: Duration },
    /// Interrupt the worker, and tell it to carry on.
    Nudge,
    /// The worker keeps making the same calls. This comes once in an attempt.
    Repeating { detail: String },
    /// Stop the worker; this is the attempt's result.
    Stop(Result<String, Failure>),
}

/// What a stall leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnStall {
    Stop,
    /// A nudge at the first, and a stop at the next.
    Nudge,
    /// Nothing: the state is `Stalled`, and the host decides.
    Report,
}

/// What an attempt inherits from its run.
pub(crate) struct AttemptLimits {
    pub(crate) policy: StallPolicy,
    pub(crate) classifier: Arc<dyn Classifier>,
    pub(crate) visibility: Visibility,
    /// Whether the worker is probed while it waits for start-up or the model.
    pub(crate) probes_own_work: bool,
    pub(crate) on_stall: OnStall,
    /// How many more stalled commands may be stopped, before `on_stall` applies.
    pub(crate) tool_stops_left: usize,
    pub(crate) time_left: Option<Duration>,
    /// The run's totals, which this attempt adds to.
    pub(crate) usage: Usage,
    pub(crate) quiet: QuietGaps,
}

/// The present wait, on the real clock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CurrentWait {
    pub(crate) state: State,
    pub(crate) wait: Wait,
    pub(crate) since: Duration,
    pub(crate) deadline: Option<Duration>,
}

/// A request that the agent is retrying, after an error from the provider.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FailingRequest<'a> {
    pub(crate) error: &'a Failure,
    /// How long ago it was first sent.
    pub(crate) age: Duration,
    /// Whether no tool, hook or approval is open beside it, not even in the background.
    pub(crate) is_all_it_does: bool,
}

pub(crate) struct Watchdog {
    limits: AttemptLimits,
    clock: StallClock,
    turn: TurnState,
    state: State,
    /// What the latest state was decided from, until it is taken for the host.
    unreported: Option<Observation>,
    probed_at: Duration,
    inspections: Inspections,
    is_alive: bool,
    was_repeating: bool,
    /// How long the wall clock has stood still for approvals.
    paused: Duration,
    failure: Option<Failure>,
}

impl Watchdog {
    pub(crate) fn new(limits: AttemptLimits) -> Self {
        Self {
            limits,
            clock: StallClock::default(),
            turn: TurnState::default(),
            state: State::Working,
            unreported: None,
            probed_at: Duration::ZERO,
            inspections: Inspections::default(),
            is_alive: true,
            was_repeating: false,
            paused: Duration::ZERO,
            failure: None,
        }
    }

    pub(crate) fn observe(&mut self, event: &Event, now: Duration) {
        self.advance(now);
        let checked = match self.failure {
            None => self.check_budget(event).and_then(|()| self.follow(event)),
            Some(_) => Ok(()),
        };
        if let Err(failure) = checked {
            self.failure = Some(failure);
        }
        if let Event::Usage(usage) = event {
            self.limits.usage += *usage;
        }
    }

    pub(crate) fn worker_ended(&mut self, now: Duration) {
        self.advance(now);
        self.is_alive = false;
    }

    pub(crate) fn answered(&mut self, approval_id: &str, now: Duration) {
        self.advance(now);
        self.turn.close_approval(approval_id, self.clock.now);
    }

    /// The turn was interrupted, so its next step gets a whole window.
    pub(crate) fn interrupted(&mut self, now: Duration) {
        self.advance(now);
        self.turn.progress(self.clock.now);
        self.turn.tools.forget_history();
    }

    /// Whether the window has run out, so that pending output should be read before a step.
    pub(crate) fn is_overdue(&mut self, now: Duration) -> bool {
        self.advance(now);
        self.failure.is_none() && self.countdown().is_expired()
    }

    /// Observes, classifies, and chooses one action.
    pub(crate) fn step(&mut self, now: Duration) -> Action {
        self.advance(now);
        if let Some(failure) = &self.failure {
            return Action::Stop(Err(failure.clone()));
        }
        if !self.was_repeating
            && let Some(how) = self.turn.tools.loops.same_inputs(self.limits.policy.loop_repeats)
        {
            self.was_repeating = true;
            return Action::Repeating { detail: format!("{how}, with other results") };
        }
        let countdown = self.countdown();
        let is_late = self.deadline().is_some_and(|deadline| now >= deadline);
        // Only probes up to the deadline come before the verdict, or a busy loop would find one
        // due at every step and never reach it.
        let may_probe = self.is_alive && !is_late && countdown.ends_after(self.probed_at);
        if may_probe
            && let Some(look) = self.due_inspection(countdown).or_else(|| self.due_probe(countdown))
        {
            return look;
        }
        let observation = self.observation(countdown);
        self.state = match classify_safely(&*self.limits.classifier, &observation) {
            // Only the worker can finish its turn.
            State::Done => Precedence.classify(&observation),
            opinion => opinion,
        };
        // When background work stalls, the result stands and the state is `Done`.
        let is_stalled =
            self.state == State::Stalled || self.state == State::Done && countdown.is_expired();
        if is_stalled
            && self.is_alive
            && !is_late
            && let Some(action) = self.stop_tools(countdown)
        {
            return action;
        }
        self.unreported = (self.limits.on_stall == OnStall::Report).then_some(observation);
        match self.verdict(countdown, is_late) {
            None => self.due_probe(countdown).unwrap_or_else(|| self.wait(countdown)),
            Some(Err(stall)) if stall.kind() == FailureKind::Stuck && self.can_nudge() => {
                self.limits.on_stall = OnStall::Stop;
                self.interrupted(now);
                Action::Nudge
            }
            Some(result) => Action::Stop(result),
        }
    }

    /// The result if the run is cancelled now: a turn that has finished stands.
    pub(crate) fn result_if_cancelled(&self) -> Result<String, Failure> {
        match self.turn.phase {
            TurnPhase::Finished => self.result(),
            _ => Err(Failure::cancelled()),
        }
    }

    pub(crate) fn current_wait(&self) -> CurrentWait {
        let Countdown { wait, since, window, .. } = self.countdown();
        let deadline = window.map(|(_, deadline)| self.clock.real_time_of(deadline));
        CurrentWait { state: self.state, wait, since: self.clock.real_time_of(since), deadline }
    }

    /// For a host that decides on stalls: the observation behind the state, if there is a new one.
    pub(crate) fn take_observation(&mut self) -> Option<Observation> {
        self.unreported.take()
    }

    pub(crate) fn has_started(&self) -> bool {
        self.turn.phase != TurnPhase::Starting
    }

    /// Whether the turn has succeeded or failed, or the worker is gone.
    pub(crate) fn is_over(&self) -> bool {
        self.has_finished() || self.failure.is_some() || !self.is_alive
    }

    fn has_finished(&self) -> bool {
        self.turn.phase == TurnPhase::Finished
    }

    pub(crate) fn model_spoke(&self) -> bool {
        self.turn.model_spoke
    }

    pub(crate) fn model_took_a_step(&self) -> bool {
        self.turn.model_took_a_step
    }

    pub(crate) fn failing_request(&self) -> Option<FailingRequest<'_>> {
        let error = self.turn.model.error().filter(|_| !self.is_over())?;
        let is_all_it_does = self.turn.wait().0 == Wait::Model && self.running_tools().is_empty();
        let age = self.clock.now.saturating_sub(self.turn.model.since);
        Some(FailingRequest { error, age, is_all_it_does })
    }

    pub(crate) fn has_a_model(&self) -> bool {
        self.limits.visibility != Visibility::Output
    }

    pub(crate) fn has_cost_cap(&self) -> bool {
        self.limits.policy.max_cost_usd.is_some()
    }

    pub(crate) fn running_tools(&self) -> Vec<String> {
        self.turn.tools.names().chain(self.turn.hooks.names()).cloned().collect()
    }

    /// What a successful result would hide.
    pub(crate) fn warning_at_success(&self) -> Option<(Warning, String)> {
        let detail = match self.turn.tools.commands_if_all_failed()? {
            1 => "the only shell command failed".to_owned(),
            count => format!("all {count} shell commands failed"),
        };
        Some((Warning::EveryCommandFailed, detail))
    }

    /// How long the wall clock has stood still for approvals.
    pub(crate) fn paused(&self) -> Duration {
        self.paused
    }

    pub(crate) fn grace_period(&self) -> Duration {
        self.limits.policy.grace_period()
    }

    pub(crate) fn totals(&self) -> (Usage, QuietGaps) {
        (self.limits.usage, self.limits.quiet)
    }

    fn advance(&mut self, now: Duration) {
        if self.is_timeout_paused() {
            self.paused += now.saturating_sub(self.clock.real);
        }
        self.clock.advance(now);
        let (wait, since) = self.turn.wait();
        self.limits.quiet.note(wait, self.clock.now - since);
    }

    /// When the wall clock runs out.
    fn deadline(&self) -> Option<Duration> {
        self.limits.time_left.map(|left| left + self.paused)
    }

    fn window(&self, wait: Wait) -> Option<Duration> {
        self.limits.policy.window(wait, self.limits.visibility)
    }

    fn follow(&mut self, event: &Event) -> Result<(), Failure> {
        self.turn.observe(event, &self.clock, self.window(Wait::Model))?;
        // A plain command's stderr comes as notices.
        if let (Event::Notice { text }, Visibility::Output) = (event, self.limits.visibility) {
            self.turn.tools.add_to_newest_output(text);
        }
        match self.turn.tools.loops.same_results(self.limits.policy.loop_repeats) {
            Some(how) => {
                Err(Failure::new(FailureKind::Looping, format!("{how}, with the same results")))
            }
            None => Ok(()),
        }
    }

    /// A cap ends the run when the agent goes on past it, so a reply that just fits stands.
    fn check_budget(&self, event: &Event) -> Result<(), Failure> {
        let goes_on = match event {
            Event::Usage(usage) => usage.turns.is_some() && !self.has_finished(),
            Event::TurnStarted | Event::Delta { .. } | Event::Message { .. } => true,
            Event::ToolStarted(call) => call.kind != ToolKind::Hook,
            Event::ToolPolled { .. } => true,
            Event::ToolFinished { id, .. } => {
                self.turn.wait().0 == Wait::Tool && !self.turn.hooks.has(id)
            }
            _ => false,
        };
        if goes_on { self.limits.policy.check_budget(&self.limits.usage) } else { Ok(()) }
    }

    fn countdown(&self) -> Countdown {
        let (wait, since) = self.turn.wait();
        let from = if matches!(wait, Wait::Tool | Wait::Background) {
            since.max(self.turn.tools.silent_until())
        } else {
            since
        };
        let mut length = self.window(wait);
        let is_shorter = |blocked: &Duration| length.is_none_or(|length| *blocked < length);
        let blocked_window = self.limits.policy.blocked_window().filter(is_shorter);
        let blocked_window = blocked_window.filter(|_| self.may_be_blocked(wait));
        if self.inspections.has_expired(from) {
            length = blocked_window.or(length);
        }
        let window = length.map(|length| match wait {
            Wait::Model => (length, self.turn.model.deadline(length)),
            _ => (length, from + length),
        });
        Countdown { wait, since, from, now: self.clock.now, window, blocked_window }
    }

    fn is_timeout_paused(&self) -> bool {
        self.limits.policy.approvals_pause_timeout && self.turn.wait().0 == Wait::Approval
    }

    fn can_nudge(&self) -> bool {
        self.limits.on_stall == OnStall::Nudge && self.turn.phase == TurnPhase::Running
    }

    fn wait(&mut self, countdown: Countdown) -> Action {
        let next = countdown.next_look().into_iter().chain(self.next_probe(countdown)).min();
        Action::Wait { until: self.wake_at(next) }
    }

    fn wake_at(&mut self, at: Option<Duration>) -> Option<Duration> {
        let timeout = self.deadline().filter(|_| !self.is_timeout_paused());
        self.clock.set_alarm(at).into_iter().chain(timeout).min()
    }
}
