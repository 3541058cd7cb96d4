//! What a pipeline tells its host.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::action::TickAction;
use super::progress::{Intent, JobState, Progress};
use super::question::Question;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::failure::Failure;
use crate::contract::observation::Observation;
use crate::contract::state::State;
use crate::contract::warning::Warning;

/// Where a pipeline stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The present phase's id.
    pub phase: String,
    /// [`State::Done`] only when every phase is.
    pub state: State,
    /// What the latest tick did.
    pub action: TickAction,
    /// Why the pipeline has stopped short, and needs a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The end of a failed gate's or worker's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// Why the worker is quiet while it is stalled, or why the worker or gate that stopped the
    /// pipeline was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    /// The requests that wait for [`Pipeline::answer`](super::Pipeline::answer).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// The shell command that attaches to the worker's terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attach: Option<String>,
    /// The other pipeline that has the work tree, for which this one waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    /// What the records of its workers have warned of, in any phase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// Every phase, in order. It is left out of the JSON.
    #[serde(skip)]
    pub phases: Vec<PhaseReport>,
}

impl Report {
    /// Whether more ticks are pointless until a person acts.
    pub fn has_stopped_short(&self) -> bool {
        self.reason.is_some()
    }

    /// `observed` is the present phase's state, which a stored ending overrides.
    pub(super) fn of(progress: &Progress, observed: State, action: TickAction) -> Self {
        let mut questions = progress.questions();
        let waits_for = progress.this_phase.waits_for.clone();
        let waits_for = waits_for.filter(|_| matches!(progress.intent, Intent::Ready(_)));
        let (observed, action) = match action {
            TickAction::Start if waits_for.is_some() => (State::Idle, TickAction::Wait),
            _ => (observed, action),
        };
        let (state, reason) = match (&progress.intent, observed, questions.first()) {
            (Intent::Done, ..) => (State::Done, None),
            (Intent::Stopped { state, reason }, ..) => (*state, Some(reason.clone())),
            (_, State::WaitingApproval, Some(first)) => (observed, Some(first.as_reason())),
            (_, State::Done | State::WaitingApproval, _) => (State::Working, None),
            _ => (observed, None),
        };
        if state != State::WaitingApproval {
            questions.clear();
        }
        let (evidence, attach) = match progress.job.as_ref().map(|job| (&job.life, &job.seen)) {
            Some((JobState::Ended { output, .. }, _)) if reason.is_some() && !output.is_empty() => {
                (Some(output.clone()), None)
            }
            Some((JobState::Claimed, seen)) if progress.intent == Intent::Running => {
                (None, seen.attach.clone())
            }
            _ => (None, None),
        };
        let quiet = progress.job.as_ref().filter(|_| state == State::Stalled || reason.is_some());
        let diagnosis = quiet.and_then(|job| job.seen.diagnosis.clone());
        let phases = progress.phases.iter().enumerate().map(|(index, phase)| PhaseReport {
            id: phase.id.clone(),
            state: match index.cmp(&progress.finished.len()) {
                std::cmp::Ordering::Less => Some(State::Done),
                std::cmp::Ordering::Equal => Some(state),
                std::cmp::Ordering::Greater => None,
            },
            summary: progress.finished.get(index).cloned().flatten(),
            warnings: warnings_in(progress, |phase| phase == index),
        });
        let (phase, phases) = (progress.phase().id.clone(), phases.collect());
        let warnings = warnings_in(progress, |_| true);
        Self {
            phase,
            state,
            action,
            reason,
            evidence,
            diagnosis,
            questions,
            attach,
            waits_for,
            warnings,
            phases,
        }
    }
}

fn warnings_in(progress: &Progress, is_wanted: impl Fn(usize) -> bool) -> Vec<Warning> {
    let mut distinct = Vec::new();
    for (phase, warning) in &progress.warnings {
        if is_wanted(*phase) && !distinct.contains(warning) {
            distinct.push(warning.clone());
        }
    }
    distinct
}

/// One phase of a [`Report`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhaseReport {
    /// Its id.
    pub id: String,
    /// `None` until its turn comes.
    pub state: Option<State>,
    /// What its receipt said, once it is done.
    pub summary: Option<String>,
    /// What the records of its workers have warned of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// What the journal keeps of a pipeline's past, oldest first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct History {
    /// The latest 1,000 decisions. One that was repeated, as a wait is, appears once.
    pub ticks: Vec<Tick>,
    /// The latest 100 runs of a gate.
    pub gates: Vec<GateRun>,
}

/// One decision.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Tick {
    /// When it was last made.
    pub at: SystemTime,
    /// Its idempotency key: the job, the state and the action.
    pub key: String,
    /// The phase's id.
    pub phase: String,
    /// What was seen.
    pub observation: Observation,
    /// The phase's state.
    pub state: State,
    /// What was done about it.
    pub action: TickAction,
}

/// One run of one gate.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GateRun {
    /// When it ended.
    pub at: SystemTime,
    /// The phase's id.
    pub phase: String,
    /// The shell command.
    pub command: String,
    /// `None` if it passed. If it was stuck, the detail ends with its diagnosis in a sentence.
    pub failure: Option<Failure>,
    /// The last 256 KiB of what it printed, on both pipes.
    pub output: String,
}
