//! What observers may know of each worker, and what is queued for it. Nothing here waits.

use std::collections::VecDeque;

use super::messages::{PostError, Snapshot};
use crate::contract::event::Event;
use crate::contract::failure::FailureKind;
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::state::State;
use crate::contract::transcript::{CallStatus, Item};
use crate::supervise::{Handle, RunEvent};
use crate::support::text::one_line;
use crate::transcript::RecentCalls;

const MOST_MESSAGES: usize = 8;
const MOST_TOOLS: usize = 64;
const MOST_CALLS: usize = 16;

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
    pub(super) lifecycle: Lifecycle,
    pub(super) state: State,
    pub(super) has_begun_turn: bool,
    /// It was cancelled to make way for a follow-up.
    pub(super) was_interrupted: bool,
    pub(super) last_milestone: u64,
    has_run: bool,
    messages: VecDeque<String>,
    tools: VecDeque<String>,
    calls: RecentCalls,
}

pub(super) enum Lifecycle {
    /// Waits with this prompt.
    Queued(String),
    /// Has no handle for the instant before its run is built.
    Running(Option<Handle>),
    Ended(Option<FailureKind>),
}

impl Board {
    pub(super) fn new(workers: impl Iterator<Item = String>, steer_limit: u32) -> Self {
        let running = |(worker, name)| Subject::new(name, worker, Lifecycle::Running(None));
        let subjects: Vec<_> = workers.enumerate().map(running).collect();
        Self { cursor: 0, steers: vec![0; subjects.len()], subjects, steer_limit }
    }

    /// The subject of that name; by default the first that runs, or else the last to end.
    pub(super) fn find(&self, name: Option<&str>) -> Result<usize, PostError> {
        let mut subjects = self.subjects.iter();
        let last = || self.have_run().max_by_key(|(_, subject)| subject.last_milestone);
        match name {
            Some(name) => subjects.position(|subject| subject.name == name),
            None => subjects.position(Subject::is_running).or_else(|| Some(last()?.0)),
        }
        .ok_or(PostError::UnknownSubject)
    }

    /// The subject whose news has waited longest, so that its cursor passes over no other's. A
    /// first look is at one that runs.
    pub(super) fn next_news(&self, after: u64) -> Option<usize> {
        self.have_run()
            .filter(|(_, subject)| subject.last_milestone > after)
            .min_by_key(|(_, subject)| (after == 0 && subject.has_ended(), subject.last_milestone))
            .map(|(index, _)| index)
    }

    /// The subject that a worker is running.
    pub(super) fn current(&self, worker: usize) -> Option<usize> {
        self.subjects.iter().position(|subject| subject.worker == worker && subject.is_running())
    }

    pub(super) fn is_over(&self) -> bool {
        self.subjects.iter().all(Subject::has_ended)
    }

    fn have_run(&self) -> impl Iterator<Item = (usize, &Subject)> {
        self.subjects.iter().enumerate().filter(|(_, subject)| subject.has_run)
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

    /// Takes an item of the transcript, and says whether it was a milestone: a call that began, or
    /// that ended badly.
    pub(super) fn note_call(&mut self, index: usize, item: &Item) -> bool {
        let call = self.subjects[index].calls.note(item);
        let is_milestone = call.is_some_and(|call| call.status != Some(CallStatus::Ok));
        if is_milestone {
            self.mark(index);
        }
        is_milestone
    }

    pub(super) fn mark(&mut self, index: usize) {
        self.cursor += 1;
        self.subjects[index].last_milestone = self.cursor;
    }

    /// Queues a message for a worker, and returns the name of the follow-up that has it. One that
    /// is already waiting takes this too, so that no guidance is a whole turn late.
    pub(super) fn queue(&mut self, worker: usize, message: String) -> String {
        if let Some((index, prompt)) = self.queued(worker) {
            *prompt += &format!("\n\n{message}");
            return self.subjects[index].name.clone();
        }
        let number = self.subjects.iter().filter(|subject| subject.worker == worker).count();
        let name = format!("{}+{number}", self.subjects[worker].name);
        self.subjects.push(Subject::new(name.clone(), worker, Lifecycle::Queued(message)));
        name
    }

    fn queued(&mut self, worker: usize) -> Option<(usize, &mut String)> {
        self.subjects.iter_mut().enumerate().find_map(|(index, subject)| {
            match &mut subject.lifecycle {
                Lifecycle::Queued(prompt) if subject.worker == worker => Some((index, prompt)),
                _ => None,
            }
        })
    }

    /// Ends a subject. Returns the follow-up that takes its place, with its prompt; after a
    /// failure there is none, and one that was queued ends too.
    pub(super) fn end(
        &mut self,
        index: usize,
        record: &Record,
        goes_on: bool,
    ) -> Option<(usize, String)> {
        let ended = &mut self.subjects[index];
        ended.lifecycle = Lifecycle::Ended(record.failure_kind());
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

        let (index, prompt) = self.queued(worker)?;
        let prompt = std::mem::take(prompt);
        let next = &mut self.subjects[index];
        if goes_on && can_resume {
            (next.lifecycle, next.state, next.has_run) =
                (Lifecycle::Running(None), State::Working, true);
            return Some((index, prompt));
        }
        next.lifecycle = Lifecycle::Ended(Some(FailureKind::Cancelled));
        self.mark(index);
        None
    }

    pub(super) fn snapshot(&self, index: usize, after: u64, timed_out: bool) -> Snapshot {
        let subject = &self.subjects[index];
        let unfinished = self.subjects.iter().filter(|subject| !subject.has_ended());
        Snapshot {
            subject: subject.name.clone(),
            state: subject.state,
            has_ended: subject.has_ended(),
            failure: if let Lifecycle::Ended(failure) = subject.lifecycle { failure } else { None },
            cursor: subject.last_milestone.max(after.min(self.cursor)),
            messages: subject.messages.iter().cloned().collect(),
            tools: subject.tools.iter().cloned().collect(),
            steers: self.steers[subject.worker],
            steer_limit: self.steer_limit,
            unfinished: unfinished.map(|subject| subject.name.clone()).collect(),
            timed_out,
            calls: subject.calls.last(MOST_CALLS),
        }
    }
}

impl Subject {
    fn new(name: String, worker: usize, lifecycle: Lifecycle) -> Self {
        let has_run = !matches!(lifecycle, Lifecycle::Queued(_));
        Self {
            name,
            worker,
            state: if has_run { State::Working } else { State::Idle },
            has_run,
            lifecycle,
            has_begun_turn: false,
            was_interrupted: false,
            last_milestone: 0,
            messages: VecDeque::new(),
            tools: VecDeque::new(),
            calls: RecentCalls::default(),
        }
    }

    fn is_running(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Running(_))
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Ended(_))
    }
}

fn keep_latest(items: &mut VecDeque<String>, item: String, most: usize) {
    items.push_back(item);
    items.drain(..items.len().saturating_sub(most));
}
