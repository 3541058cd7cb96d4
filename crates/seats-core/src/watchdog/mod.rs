//! The state machine for one attempt. It is given events and the time, and says what to do.
//!
//! Nothing here reads a clock or does I/O. Times count from the moment that the worker started.

mod clock;
mod loops;
mod model;
#[cfg(test)]
mod properties;
mod tools;
mod turn;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use self::clock::StallClock;
pub(crate) use self::turn::MOST_APPROVALS;
use self::turn::{Phase, Turn};
use crate::adapter::{RunningCall, Visibility};
use crate::classifier::{Classifier, Precedence, State};
use crate::event::Event;
use crate::failure::{Failure, FailureKind};
use crate::observation::{Observation, Wait};
use crate::policy::StallPolicy;
use crate::record::QuietGaps;
use crate::usage::Usage;
use crate::window::Window;

/// A quiet worker is looked at this often in a window. One look to notice work and one to wait
/// for the last probe together add a tenth to the window at most.
const LOOKS_PER_WINDOW: u32 = 20;
const SHORTEST_LOOK: Duration = Duration::from_millis(1);

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// Step again at this time, or at the next event.
    Wait { until: Option<Duration> },
    /// Ask the worker about these calls, and report to [`Watchdog::probed`] by that time.
    Probe { calls: Vec<RunningCall>, until: Duration },
    /// Interrupt the worker, and tell it to carry on.
    Nudge,
    /// Stop the worker; this is the attempt's result.
    Stop(Result<String, Failure>),
}

/// What an attempt inherits from its run.
pub(crate) struct Terms {
    pub(crate) policy: StallPolicy,
    pub(crate) classifier: Arc<dyn Classifier>,
    pub(crate) visibility: Visibility,
    pub(crate) may_nudge: bool,
    pub(crate) time_left: Option<Duration>,
    /// The run's totals, which this attempt adds to.
    pub(crate) usage: Usage,
    pub(crate) quiet: QuietGaps,
}

/// The present wait, on the real clock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Outlook {
    pub(crate) state: State,
    pub(crate) wait: Wait,
    pub(crate) since: Duration,
    pub(crate) deadline: Option<Duration>,
}

pub(crate) struct Watchdog {
    terms: Terms,
    clock: StallClock,
    turn: Turn,
    state: State,
    probed_at: Duration,
    is_alive: bool,
    failure: Option<Failure>,
}

/// The present wait, on the stall clock.
#[derive(Clone, Copy)]
struct Countdown {
    wait: Wait,
    since: Duration,
    /// The window's length and its end, unless it is off.
    window: Option<(Duration, Duration)>,
}

impl Watchdog {
    pub(crate) fn new(terms: Terms) -> Self {
        Self {
            terms,
            clock: StallClock::default(),
            turn: Turn::default(),
            state: State::Working,
            probed_at: Duration::ZERO,
            is_alive: true,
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
            self.terms.usage += *usage;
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

    pub(crate) fn probed(&mut self, found_work: bool, now: Duration) {
        self.advance(now);
        self.probed_at = self.clock.now;
        if found_work {
            self.turn.tool_progress(self.clock.now);
            self.turn.last_seen = Some(("a tool's processes at work", self.clock.now));
        }
    }

    /// Whether the window has run out, so that pending output should be read before a step.
    pub(crate) fn is_overdue(&mut self, now: Duration) -> bool {
        self.advance(now);
        self.idle_streak(self.countdown()) >= 2
    }

    /// Observes, classifies, and chooses one action.
    pub(crate) fn step(&mut self, now: Duration) -> Action {
        self.advance(now);
        if let Some(failure) = &self.failure {
            return Action::Stop(Err(failure.clone()));
        }
        let countdown = self.countdown();
        let is_late = self.terms.time_left.is_some_and(|left| now >= left);
        if let Some(probe) = self.due_probe(countdown).filter(|_| self.is_alive && !is_late) {
            return probe;
        }
        self.state = self.classify(&self.observation(countdown));
        match self.verdict(countdown, is_late) {
            None => self.wait(countdown),
            Some(Err(stall)) if stall.kind() == FailureKind::Stuck && self.can_nudge() => {
                self.terms.may_nudge = false;
                self.interrupted(now);
                Action::Nudge
            }
            Some(result) => Action::Stop(result),
        }
    }

    /// The result if the run is cancelled now: a turn that has finished stands.
    pub(crate) fn result_if_cancelled(&self) -> Result<String, Failure> {
        match self.turn.phase {
            Phase::Finished => self.result(),
            _ => Err(Failure::cancelled()),
        }
    }

    pub(crate) fn outlook(&self) -> Outlook {
        let Countdown { wait, since, window } = self.countdown();
        let deadline = window.map(|(_, deadline)| self.clock.real_time_of(deadline));
        Outlook { state: self.state, wait, since: self.clock.real_time_of(since), deadline }
    }

    pub(crate) fn has_started(&self) -> bool {
        self.turn.phase != Phase::Starting
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.turn.phase == Phase::Finished
    }

    pub(crate) fn model_spoke(&self) -> bool {
        self.turn.model_spoke
    }

    pub(crate) fn running_tools(&self) -> Vec<String> {
        self.turn.tools.names()
    }

    pub(crate) fn totals(&self) -> (Usage, QuietGaps) {
        (self.terms.usage, self.terms.quiet)
    }

    fn advance(&mut self, now: Duration) {
        self.clock.advance(now);
        let (wait, since) = self.turn.wait();
        self.terms.quiet.note(wait, self.clock.now - since);
    }

    fn window(&self, wait: Wait) -> Option<Duration> {
        self.terms.policy.window(wait, self.terms.visibility)
    }

    fn follow(&mut self, event: &Event) -> Result<(), Failure> {
        self.turn.observe(event, &self.clock, self.window(Wait::Model))?;
        let repeats = self.terms.policy.loop_repeats;
        let cycle = match self.turn.tools.cycle(repeats) {
            None => return Ok(()),
            Some(1) => "one tool call".to_owned(),
            Some(length) => format!("a cycle of {length} tool calls"),
        };
        let detail = format!("{cycle} gave the same results {repeats} times in a row");
        Err(Failure::new(FailureKind::Looping, detail))
    }

    /// A cap ends the run when the agent goes on past it, so a reply that just fits stands.
    fn check_budget(&self, event: &Event) -> Result<(), Failure> {
        let goes_on = match event {
            Event::Usage(usage) => usage.turns.is_some(),
            Event::TurnStarted | Event::Delta { .. } | Event::Message { .. } => true,
            Event::ToolStarted(_) | Event::ToolPolled { .. } => true,
            Event::ToolFinished { .. } => self.turn.wait().0 == Wait::Tool,
            _ => false,
        };
        if goes_on { self.terms.policy.check_budget(&self.terms.usage) } else { Ok(()) }
    }

    fn countdown(&self) -> Countdown {
        let (wait, since) = self.turn.wait();
        let window = self.window(wait).map(|length| match wait {
            Wait::Model => (length, self.turn.model.deadline(length)),
            _ => (length, since + length),
        });
        Countdown { wait, since, window }
    }

    fn idle_streak(&self, countdown: Countdown) -> u64 {
        let Some((length, deadline)) = countdown.window else { return 0 };
        let idle = (self.clock.now + length).saturating_sub(deadline);
        (2 * idle.as_nanos() / length.as_nanos()).try_into().unwrap_or(u64::MAX)
    }

    fn observation(&self, countdown: Countdown) -> Observation {
        let idle_streak = self.idle_streak(countdown);
        let is_live = self.is_alive && !self.has_finished();
        let is_active = is_live && idle_streak == 0;
        let awaits_subagent = self.turn.tools.awaits_subagent();
        let result_stands = self.has_finished()
            || self.turn.phase == Phase::Interim && (idle_streak >= 2 || !self.is_alive);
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

    fn classify(&self, seen: &Observation) -> State {
        catch_unwind(AssertUnwindSafe(|| self.terms.classifier.classify(seen)))
            .unwrap_or_else(|_| Precedence.classify(seen))
    }

    /// The attempt's result, if the present state ends it.
    fn verdict(&self, countdown: Countdown, is_late: bool) -> Option<Result<String, Failure>> {
        let is_expired = self.idle_streak(countdown) >= 2;
        let has_result = matches!(self.turn.phase, Phase::Interim | Phase::Finished);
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
            _ if is_late => {
                self.terms.policy.timed_out().and(format_args!("waiting for {}", countdown.wait))
            }
            State::Stalled => self.stuck(countdown),
            State::WaitingProvider if is_expired => {
                self.turn.model.error().cloned().unwrap_or_else(|| self.stuck(countdown))
            }
            _ => return None,
        };
        Some(Err(failure))
    }

    fn can_nudge(&self) -> bool {
        self.terms.may_nudge && self.turn.phase == Phase::Running
    }

    /// When a silent tool is next to be probed. The last probe falls on the deadline.
    fn next_probe(&self, countdown: Countdown) -> Option<Duration> {
        let (length, deadline) = countdown.window?;
        let is_for_tools = matches!(countdown.wait, Wait::Tool | Wait::Background);
        let next = countdown.since.max(self.probed_at) + look(length);
        let next = if self.probed_at < deadline { next.min(deadline) } else { next };
        (is_for_tools && self.turn.tools.can_be_probed()).then_some(next)
    }

    fn due_probe(&mut self, countdown: Countdown) -> Option<Action> {
        self.next_probe(countdown).filter(|at| *at <= self.clock.now)?;
        let (length, _) = countdown.window?;
        let until = self.wake_at(Some(self.clock.now + look(length)))?;
        Some(Action::Probe { calls: self.turn.tools.to_probe(&self.clock), until })
    }

    fn wait(&mut self, countdown: Countdown) -> Action {
        let now = self.clock.now;
        let next = countdown.window.and_then(|(length, deadline)| {
            // The regular look is what bounds how much of a freeze goes unnoticed.
            let times = [now + look(length), deadline - length / 2, deadline];
            times.into_iter().chain(self.next_probe(countdown)).filter(|at| *at > now).min()
        });
        Action::Wait { until: self.wake_at(next) }
    }

    fn wake_at(&mut self, at: Option<Duration>) -> Option<Duration> {
        self.clock.set_alarm(at).into_iter().chain(self.terms.time_left).min()
    }

    fn result(&self) -> Result<String, Failure> {
        if self.turn.reply.trim().is_empty() && !self.turn.called_a_tool {
            let detail = "the agent claimed success with no text and no tool call";
            return Err(Failure::new(FailureKind::EmptyReply, detail));
        }
        Ok(self.turn.reply.clone())
    }

    fn stuck(&self, countdown: Countdown) -> Failure {
        let ago = |then: Duration| rounded(self.clock.now - then);
        let quiet = ago(countdown.since);
        let silence = match (countdown.wait, self.turn.tools.describe_awaited()) {
            (Wait::Startup, _) => format!("the turn did not start within {quiet}"),
            (Wait::Model, _) => format!("no output from the model for {quiet}"),
            (Wait::Tool, Some(call)) => format!("no sign of work from {call} for {quiet}"),
            (wait, _) => format!("waited {quiet} for {wait}"),
        };
        let last_seen = match self.turn.last_seen {
            Some((what, at)) => format!("{what}, {} ago", ago(at)),
            None => "nothing".to_owned(),
        };
        Failure::new(FailureKind::Stuck, format!("{silence}; last seen: {last_seen}"))
    }
}

fn look(window: Duration) -> Duration {
    (window / LOOKS_PER_WINDOW).max(SHORTEST_LOOK)
}

/// Whole seconds from ten seconds up, and tenths below.
fn rounded(length: Duration) -> String {
    match length.as_millis() {
        0..1000 => format!("{}ms", length.as_millis()),
        1000..10_000 => format!("{:.1}s", length.as_secs_f64()),
        _ => Window::from_secs(length.as_secs()).to_string(),
    }
}
