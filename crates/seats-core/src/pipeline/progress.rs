//! Where a pipeline stands. This is stored as JSON, so it is part of the journal's format.

use serde::{Deserialize, Serialize};

use super::action::TickAction;
use super::plan::{Phase, Plan};
use super::question::Question;
use super::spec::GrantSpec;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::failure::Failure;
use crate::contract::observation::{Observation, Wait};
use crate::contract::state::State;
use crate::contract::warning::Warning;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) repository: String,
    pub(super) branch: Option<String>,
    pub(super) base: String,
    pub(super) task: String,
    /// A worker may be able to reach the file that these came from.
    pub(super) rules: GrantSpec,
    /// Never empty.
    pub(super) phases: Vec<Phase>,
    /// The summary of each phase that is done.
    pub(super) finished: Vec<Option<String>>,
    #[serde(rename = "stage")]
    pub(super) intent: Intent,
    pub(super) this_phase: PhaseProgress,
    /// The latest. No other may start until it is proven gone.
    pub(super) job: Option<Job>,
    pub(super) last_action: TickAction,
    /// What the workers' records warned of, with the index of each phase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<(usize, Warning)>,
}

/// What is intended. A tick writes it first, and then makes it so.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Intent {
    /// Start this as soon as the last job is gone.
    Ready(Work),
    Running,
    Stopped {
        state: State,
        reason: String,
    },
    Done,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PhaseProgress {
    /// What scope is judged against. It is dropped once the scope is found clean, so that what the
    /// gates then write never counts.
    pub(super) snapshot: Option<String>,
    pub(super) was_nudged: bool,
    pub(super) was_restarted: bool,
    pub(super) was_handed_off: bool,
    pub(super) lost_runners: u32,
    pub(super) summary: Option<String>,
    /// A person's answers by question, each good for one request. True allows.
    pub(super) answers: Vec<(String, bool)>,
    /// The other pipeline that had the work tree when the next job was to start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) waits_for: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Work {
    /// The note tells it about the attempt before.
    Worker {
        note: Option<String>,
    },
    Gates,
}

/// One attempt of the worker, or one pass over the gates. Ticks give it orders, and its runner
/// reports on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) id: String,
    pub(super) work: Work,
    pub(super) must_stop: bool,
    pub(super) nudge: Nudge,
    pub(super) life: JobState,
    pub(super) seen: Seen,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) left_behind: Option<LeftBehind>,
}

/// The work tree as a worker left it. By the next tick, another pipeline may have changed it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LeftBehind {
    pub(super) head: String,
    pub(super) has_receipt: bool,
    pub(super) scope_violation: Option<String>,
    /// A digest of each path that it changed out of scope, if they are all known.
    pub(super) strays: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Nudge {
    Impossible,
    Possible,
    Ordered,
    /// Written before it is sent, so that a crash cannot send it twice.
    Sending,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum JobState {
    Unclaimed,
    /// With no runner holding the lock, this means that the runner died.
    Claimed,
    Ended {
        failure: Option<Failure>,
        output: String,
    },
}

/// What the runner last saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Seen {
    pub(super) observation: Observation,
    pub(super) questions: Vec<Question>,
    /// The digest of the receipt that the worker says it has written.
    pub(super) announced: Option<String>,
    pub(super) attach: Option<String>,
    /// Why it is quiet while it is stalled, or was when it ended as `stuck` or `timeout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) diagnosis: Option<Diagnosis>,
}

impl Job {
    pub(super) fn new(work: Work) -> Self {
        Self {
            id: uuid::Uuid::now_v7().to_string(),
            work,
            must_stop: false,
            nudge: Nudge::Impossible,
            life: JobState::Unclaimed,
            seen: Seen {
                observation: working(),
                questions: Vec::new(),
                announced: None,
                attach: None,
                diagnosis: None,
            },
            left_behind: None,
        }
    }

    /// Whether its worker has a turn that a nudge could reach.
    pub(super) fn has_started_up(&self) -> bool {
        self.seen.observation.waiting_for.is_some_and(|wait| wait != Wait::Startup)
    }

    pub(super) fn failure(&self) -> Option<&Failure> {
        match &self.life {
            JobState::Ended { failure, .. } => failure.as_ref(),
            JobState::Unclaimed | JobState::Claimed => None,
        }
    }
}

impl Progress {
    /// The present phase, or the last once all are done.
    pub(super) fn phase(&self) -> &Phase {
        &self.phases[self.finished.len().min(self.phases.len() - 1)]
    }

    /// The job that is meant to be running, unless it is the gates.
    pub(super) fn worker(&self) -> Option<&Job> {
        self.job.as_ref().filter(|job| self.intent == Intent::Running && job.work != Work::Gates)
    }

    /// What differs in `plan` from the one that was accepted, in words.
    pub(super) fn edit_in(&self, plan: &Plan) -> Option<&'static str> {
        let edits = [
            (self.task != plan.task, "task was"),
            (self.phases != plan.phases, "phases were"),
            (self.rules != plan.rules, "grant was"),
            (plan.branch.is_some() && self.branch != plan.branch, "branch was"),
        ];
        edits.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }

    pub(super) fn warn(&mut self, warning: Warning) {
        let warning = (self.finished.len(), warning);
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Gives up on the present job, if there is one.
    pub(super) fn move_to(&mut self, intent: Intent) {
        self.intent = intent;
        self.job.iter_mut().for_each(|job| job.must_stop = true);
    }

    pub(super) fn restart(&mut self, why: &str) {
        let note = format!(
            "{why} This phase is starting again. Nothing was reset, so check what was already done."
        );
        self.move_to(Intent::Ready(Work::Worker { note: Some(note) }));
    }

    /// The requests that wait for a person.
    pub(super) fn questions(&self) -> Vec<Question> {
        let is_asking = matches!(
            self.intent,
            Intent::Running | Intent::Stopped { state: State::WaitingApproval, .. }
        );
        let asked = self.job.iter().filter(|_| is_asking).flat_map(|job| &job.seen.questions);
        let is_answered = |id| self.this_phase.answers.iter().any(|(answered, _)| answered == id);
        asked.filter(|question| !is_answered(&question.id)).cloned().collect()
    }
}

pub(super) fn working() -> Observation {
    Observation { working: true, ..Observation::default() }
}
