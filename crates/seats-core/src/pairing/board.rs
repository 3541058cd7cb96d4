//! What observers may know of each worker, and what is queued for it. Nothing here waits.

use std::collections::VecDeque;

use super::messages::{PostError, Snapshot};
use crate::classifier::State;
use crate::event::Event;
use crate::failure::FailureKind;
use crate::record::Record;
use crate::secrets::Secrets;
use crate::supervise::{Handle, RunEvent};
use crate::text::one_line;

const MOST_MESSAGES: usize = 8;
const MOST_TOOLS: usize = 64;

/// One less than their limits, to leave room for an ellipsis.
const MESSAGE_CHARS: usize = 499;
const TOOL_CHARS: usize = 99;

/// How much of a message is searched for credentials before it is cut down to an excerpt.
const SEARCHED_CHARS: usize = 2000;

pub(super) struct Board {
    /// Counts the milestones of all subjects, so that one cursor serves when the subject changes.
    cursor: u64,
    /// The workers in order, then their follow-ups as they were queued.
    pub(super) subjects: Vec<Subject>,
    /// By worker.
    pub(super) steers: Vec<u32>,
    pub(super) steer_limit: u32,
}

/// One run: a worker's turn, or a follow-up to it.
pub(super) struct Subject {
    pub(super) name: String,
    pub(super) worker: usize,
    pub(super) stage: Stage,
    pub(super) state: State,
    pub(super) has_begun_turn: bool,
    /// It was cancelled to make way for a follow-up.
    pub(super) was_interrupted: bool,
    pub(super) last_milestone: u64,
    messages: VecDeque<String>,
    tools: VecDeque<String>,
}

pub(super) enum Stage {
    /// Waits with this prompt.
    Queued(String),
    /// Has no handle for the instant before its run is built.
    Running(Option<Handle>),
    Ended(Option<FailureKind>),
}

impl Board {
    pub(super) fn new(workers: impl Iterator<Item = String>, steer_limit: u32) -> Self {
        let running = |(worker, name)| Subject::new(name, worker, Stage::Running(None));
        let subjects: Vec<_> = workers.enumerate().map(running).collect();
        Self { cursor: 0, steers: vec![0; subjects.len()], subjects, steer_limit }
    }

    /// The subject of that name; by default the first that runs, or else the last that did.
    pub(super) fn find(&self, name: Option<&str>) -> Result<usize, PostError> {
        let mut subjects = self.subjects.iter();
        match name {
            Some(name) => subjects.position(|subject| subject.name == name),
            None => subjects.position(Subject::is_running).or(self.subjects.len().checked_sub(1)),
        }
        .ok_or(PostError::UnknownSubject)
    }

    /// Takes an event, and says whether it was a milestone.
    pub(super) fn note(&mut self, index: usize, event: &RunEvent, secrets: &Secrets) -> bool {
        let subject = &mut self.subjects[index];
        match event {
            RunEvent::Worker(Event::TurnStarted) => subject.has_begun_turn = true,
            RunEvent::Worker(Event::Message { text }) => {
                let excerpt =
                    one_line(&secrets.conceal(&one_line(text, SEARCHED_CHARS)), MESSAGE_CHARS);
                keep_latest(&mut subject.messages, excerpt, MOST_MESSAGES);
            }
            RunEvent::Worker(Event::ToolStarted(call)) => {
                let name = one_line(&call.name, TOOL_CHARS);
                subject.tools.retain(|known| *known != name);
                keep_latest(&mut subject.tools, name, MOST_TOOLS);
            }
            RunEvent::State(state) if *state != subject.state => subject.state = *state,
            // What was missed may have held one.
            RunEvent::Missed(_) => {}
            _ => return false,
        }
        self.mark(index);
        true
    }

    pub(super) fn mark(&mut self, index: usize) {
        self.cursor += 1;
        self.subjects[index].last_milestone = self.cursor;
    }

    /// Queues a follow-up for a worker, and returns its name.
    pub(super) fn queue(&mut self, worker: usize, prompt: String) -> String {
        let number = self.subjects.iter().filter(|subject| subject.worker == worker).count();
        let name = format!("{}+{number}", self.subjects[worker].name);
        self.subjects.push(Subject::new(name.clone(), worker, Stage::Queued(prompt)));
        name
    }

    /// Ends a subject. Returns the follow-up that takes its place, with its prompt; after a
    /// failure there is none, and those that were queued end too.
    pub(super) fn end(
        &mut self,
        index: usize,
        record: &Record,
        goes_on: bool,
    ) -> Option<(usize, String)> {
        let ended = &mut self.subjects[index];
        ended.stage = Stage::Ended(record.failure_kind());
        // An observer should not be told that a dead worker is still at work.
        ended.state = match (&record.failure, ended.state) {
            (None, _) => State::Done,
            (Some(_), state @ (State::Stalled | State::WaitingProvider)) => state,
            (Some(_), _) => State::FailedInfrastructure,
        };
        let can_resume =
            record.conversation_id.is_some() && (record.failure.is_none() || ended.was_interrupted);
        let worker = ended.worker;
        self.mark(index);

        for index in 0..self.subjects.len() {
            let next = &mut self.subjects[index];
            let (Stage::Queued(prompt), true) = (&mut next.stage, next.worker == worker) else {
                continue;
            };
            let prompt = std::mem::take(prompt);
            if goes_on && can_resume {
                (next.stage, next.state) = (Stage::Running(None), State::Working);
                return Some((index, prompt));
            }
            next.stage = Stage::Ended(Some(FailureKind::Cancelled));
            self.mark(index);
        }
        None
    }

    pub(super) fn snapshot(&self, index: usize, timed_out: bool) -> Snapshot {
        let subject = &self.subjects[index];
        let unfinished = self.subjects.iter().filter(|subject| !subject.has_ended());
        Snapshot {
            subject: subject.name.clone(),
            state: subject.state,
            has_ended: subject.has_ended(),
            failure: if let Stage::Ended(failure) = subject.stage { failure } else { None },
            cursor: self.cursor,
            messages: subject.messages.iter().cloned().collect(),
            tools: subject.tools.iter().cloned().collect(),
            steers: self.steers[subject.worker],
            steer_limit: self.steer_limit,
            unfinished: unfinished.map(|subject| subject.name.clone()).collect(),
            timed_out,
        }
    }
}

impl Subject {
    fn new(name: String, worker: usize, stage: Stage) -> Self {
        Self {
            name,
            worker,
            state: if matches!(stage, Stage::Queued(_)) { State::Idle } else { State::Working },
            stage,
            has_begun_turn: false,
            was_interrupted: false,
            last_milestone: 0,
            messages: VecDeque::new(),
            tools: VecDeque::new(),
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running(_))
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }
}

fn keep_latest(items: &mut VecDeque<String>, item: String, most: usize) {
    items.push_back(item);
    items.drain(..items.len().saturating_sub(most));
}
