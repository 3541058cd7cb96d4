//! From the facts to a state and one step. Nothing here does I/O.

use super::action::TickAction;
use super::progress::{Intent, Job, JobState, Nudge, PhaseProgress, Progress, Work, working};
use super::receipt::Receipt;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::{Observation, Wait};
use crate::contract::state::State;
use crate::decide::classifier::{Classifier, Precedence, classify_safely};
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{FailedAttempt, Next, Recovery};
use crate::support::window::Window;

/// Far more than bad luck brings, so the work itself or the journal must be the cause.
const MOST_LOST_RUNNERS: u32 = 100;

/// What a tick found outside the journal.
#[derive(Debug)]
pub(super) struct Facts {
    pub(super) presence: Presence,
    /// What the worker has done to the work tree that the grant does not cover.
    pub(super) scope_violation: Option<String>,
    /// The worker's receipt, or what is wrong with it.
    pub(super) receipt: Result<Receipt, String>,
}

/// Whether the latest job still exists.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Presence {
    /// A runner has it, or is about to.
    Owned,
    /// It has no runner, but may still have processes.
    Dying,
    Gone,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Decision {
    pub(super) observation: Observation,
    pub(super) state: State,
    pub(super) step: Step,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Step {
    /// Changes no intent.
    Only(TickAction),
    Nudge,
    RestartAfterStall,
    RestartAfterLoss,
    HandOff(String),
    Finish,
    Verify(Option<String>),
    Advance(Option<String>),
    Halt(TickAction, String),
}

pub(super) struct Decider<'a> {
    pub(super) progress: &'a Progress,
    pub(super) facts: &'a Facts,
    pub(super) classifier: &'a dyn Classifier,
    pub(super) has_fallback: bool,
}

impl Decider<'_> {
    pub(super) fn decide(&self) -> Decision {
        let only =
            |state, action| Decision { observation: working(), state, step: Step::Only(action) };
        let job = match (&self.progress.intent, &self.progress.job) {
            (Intent::Running, Some(job)) => job,
            (Intent::Done, _) => return only(State::Done, TickAction::None),
            (Intent::Stopped { state, .. }, _) => return only(*state, TickAction::None),
            _ if self.facts.presence == Presence::Gone => {
                return only(State::Working, TickAction::Start);
            }
            _ => return only(State::Idle, TickAction::Wait),
        };
        let observation = self.observe(job);
        let state = match self.classify(&observation) {
            State::FailedInfrastructure if self.failed_with(job, FailureKind::Stuck) => {
                State::Stalled
            }
            state => state,
        };
        Decision { observation, state, step: self.step(job, state) }
    }

    /// No classifier can finish a phase that has not earned it, or wait for a job that is gone.
    fn classify(&self, seen: &Observation) -> State {
        match (Precedence.classify(seen), classify_safely(self.classifier, seen)) {
            (fact @ (State::BlockedScope | State::BlockedGate), _) | (fact, State::Done) => fact,
            (fact, State::Working | State::Idle) if !seen.process_alive => fact,
            (_, opinion) => opinion,
        }
    }

    fn observe(&self, job: &Job) -> Observation {
        let scope_violation = self.facts.scope_violation.is_some();
        let receipt_valid = job.work == Work::Gates || self.facts.receipt.is_ok();
        let base = Observation { scope_violation, receipt_valid, ..Observation::default() };
        let gone = Observation { process_alive: false, ..base };
        let is_being_nudged =
            job.nudge == Nudge::Sending || job.nudge == Nudge::Ordered && job.has_started_up();
        match (self.facts.presence, &job.work) {
            (Presence::Dying, _) => base,
            (Presence::Owned, _) if is_being_nudged => base,
            (Presence::Owned, _) => Observation {
                scope_violation,
                receipt_valid,
                evidence_satisfied: false,
                approval_required: !self.progress.questions().is_empty(),
                // Its runner is still making sure that nothing is left.
                process_alive: true,
                ..job.seen.observation
            },
            (Presence::Gone, Work::Gates) => Observation {
                gate_failure: !was_lost(job) && job.failure().is_some(),
                evidence_satisfied: !was_lost(job) && job.failure().is_none(),
                ..gone
            },
            (Presence::Gone, Work::Worker { .. }) if !receipt_valid => Observation {
                provider_failure: job.failure().is_some_and(|why| why.kind().is_provider_failure()),
                ..gone
            },
            (Presence::Gone, _) if self.progress.phase().gates.is_empty() => {
                Observation { evidence_satisfied: true, ..gone }
            }
            // The worker is gone, but the phase's work goes on with its gates.
            (Presence::Gone, _) => Observation { working: true, ..base },
        }
    }

    fn step(&self, job: &Job, state: State) -> Step {
        let used = &self.progress.this_phase;
        let (is_owned, is_gone) =
            (self.facts.presence == Presence::Owned, self.facts.presence == Presence::Gone);
        let receipt = self.facts.receipt.as_ref().ok();
        let summary = receipt.map_or(used.summary.clone(), |receipt| receipt.summary.clone());
        let is_announced = receipt.is_some_and(|r| job.seen.announced.as_ref() == Some(&r.digest));
        let failure = job.failure().map(ToString::to_string).unwrap_or_default();
        let is_last_loss =
            job.life == JobState::Claimed && used.lost_runners >= MOST_LOST_RUNNERS - 1;

        match state {
            State::BlockedScope => Step::Halt(TickAction::Stop, self.scope_reason()),
            State::BlockedGate => Step::Halt(TickAction::Stop, format!("a gate failed: {failure}")),
            State::WaitingApproval => Step::Only(TickAction::Escalate),
            State::Done => Step::Advance(summary),
            State::FailedInfrastructure if is_gone && is_last_loss => Step::Halt(
                TickAction::Escalate,
                format!("its runner died {MOST_LOST_RUNNERS} times in this phase"),
            ),
            _ if is_gone && receipt.is_some() => Step::Verify(summary),
            _ if is_gone && job.work == Work::Gates => Step::Verify(summary),
            _ if is_owned && job.must_stop => Step::Only(TickAction::Wait),
            _ if is_owned && is_announced => Step::Finish,
            State::WaitingProvider if is_gone => self.step_for_provider(failure),
            State::Stalled if job.work != Work::Gates => self.step_for_stall(job),
            State::FailedInfrastructure if is_gone && was_lost(job) => Step::RestartAfterLoss,
            State::FailedInfrastructure => Step::Halt(TickAction::Stop, self.ending_reason(job)),
            _ => Step::Only(TickAction::Wait),
        }
    }

    /// A phase has one nudge, one restart after a stall, and one hand-off. This is what remains.
    fn recovery(&self) -> Recovery {
        let used = &self.progress.this_phase;
        let policy =
            StallPolicy::default().nudge(!used.was_nudged).retries(u32::from(!used.was_restarted));
        Recovery::new(policy.backoff(Window::OFF).timeout(Window::OFF))
            .retrying_only_stalls()
            .with_fallback(self.has_fallback && !used.was_handed_off)
    }

    fn step_for_provider(&self, failure: String) -> Step {
        // The classifier may blame the provider for a failure of any name.
        let blamed = Failure::new(FailureKind::ProviderUnavailable, &failure);
        match self.recovery().after_failure(&FailedAttempt::new(blamed)) {
            Next::HandOff => Step::HandOff(failure),
            _ => Step::Halt(TickAction::Escalate, failure),
        }
    }

    fn step_for_stall(&self, job: &Job) -> Step {
        if self.facts.receipt.is_ok() {
            return Step::Finish;
        }
        let wait = job.seen.observation.waiting_for.unwrap_or(Wait::Model);
        let is_listening = self.facts.presence == Presence::Owned && wait != Wait::Startup;
        match self.recovery().after_stall(is_listening && job.nudge == Nudge::Possible) {
            Next::Nudge => Step::Nudge,
            Next::Retry { .. } => Step::RestartAfterStall,
            _ => {
                let reason =
                    format!("the worker stalled again after a restart, waiting for {wait}");
                Step::Halt(TickAction::Escalate, reason)
            }
        }
    }

    fn failed_with(&self, job: &Job, kind: FailureKind) -> bool {
        job.failure().is_some_and(|failure| failure.kind() == kind)
    }

    fn scope_reason(&self) -> String {
        let by_classifier = || "the classifier found a change outside the scope".to_owned();
        self.facts.scope_violation.clone().unwrap_or_else(by_classifier)
    }

    fn ending_reason(&self, job: &Job) -> String {
        let problem = self.facts.receipt.as_ref().err().map_or("", String::as_str);
        match job.failure() {
            Some(failure) => format!("the worker failed ({failure}), and {problem}"),
            None => format!("the worker ended, but {problem}"),
        }
    }
}

/// It ended because its supervisor did, through no fault of its own.
fn was_lost(job: &Job) -> bool {
    match &job.life {
        JobState::Ended { failure, .. } => {
            failure.as_ref().is_some_and(|failure| failure.kind() == FailureKind::Cancelled)
        }
        JobState::Unclaimed | JobState::Claimed => true,
    }
}

impl Decision {
    pub(super) fn action(&self) -> TickAction {
        match self.step {
            Step::Only(action) | Step::Halt(action, _) => action,
            Step::Nudge => TickAction::Nudge,
            Step::RestartAfterStall | Step::RestartAfterLoss => TickAction::Restart,
            Step::HandOff(_) => TickAction::HandOff,
            Step::Finish => TickAction::Finish,
            Step::Verify(_) => TickAction::Verify,
            Step::Advance(_) => TickAction::Advance,
        }
    }

    /// Writes the intent. Only what ticks own is touched, since the runner may have written since.
    pub(super) fn apply(self, progress: &mut Progress) {
        if self.action() != TickAction::None {
            progress.last_action = self.action();
        }
        let runner_died = progress.job.as_ref().is_some_and(|job| job.life == JobState::Claimed);
        if runner_died && matches!(self.step, Step::RestartAfterLoss | Step::Verify(_)) {
            progress.this_phase.lost_runners += 1;
        }
        match self.step {
            Step::Only(_) => {}
            Step::Nudge => {
                progress.this_phase.was_nudged = true;
                progress.job.iter_mut().for_each(|job| job.nudge = Nudge::Ordered);
            }
            Step::RestartAfterStall => {
                (progress.this_phase.was_nudged, progress.this_phase.was_restarted) = (true, true);
                progress.restart("The last attempt stalled, and was stopped.");
            }
            Step::RestartAfterLoss => {
                progress.restart("The last attempt was interrupted when its supervisor stopped.");
            }
            Step::HandOff(failure) => {
                progress.this_phase.was_handed_off = true;
                progress.restart(&format!("Another agent's provider failed ({failure})."));
            }
            Step::Finish => progress.move_to(Intent::Running),
            Step::Verify(summary) => {
                (progress.this_phase.snapshot, progress.this_phase.summary) = (None, summary);
                progress.move_to(Intent::Ready(Work::Gates));
            }
            Step::Advance(summary) => {
                progress.finished.push(summary);
                progress.this_phase = PhaseProgress::default();
                let is_last = progress.finished.len() >= progress.phases.len();
                progress.move_to(if is_last {
                    Intent::Done
                } else {
                    Intent::Ready(Work::Worker { note: None })
                });
            }
            Step::Halt(_, reason) => {
                progress.move_to(Intent::Stopped { state: self.state, reason })
            }
        }
    }
}
