//! Writes what one supervised run does to the journal, and passes the journal's orders to the run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::error::PipelineError;
use super::progress::{Job, Nudge, Progress, Seen, Work, working};
use super::question::Question;
use super::{Pipeline, receipt};
use crate::contract::approval::{Approval, Decision, Request};
use crate::contract::event::Event;
use crate::contract::failure::Failure;
use crate::contract::inquiry::Inquiry;
use crate::contract::record::{self, Record};
use crate::contract::secrets::Secrets;
use crate::contract::state::State;
use crate::decide::classifier::{Classifier, Precedence};
use crate::decide::recovery::NUDGE;
use crate::supervise::{Handle, PendingApproval, Run, RunEvent};
use crate::support::blocking::unblock;
use crate::support::journal::{Changes, sha256};
use crate::support::text::{one_line, tail};

/// After this many checks that found nothing, which take ten seconds, the journal is read anyway.
const MOST_IDLE_CHECKS: u32 = 100;

const OUTPUT_BYTES: usize = 256 << 10;
const SENTINEL_BYTES: usize = 4 << 10;
const QUESTION_CHARS: usize = 4000;

/// How a supervised run went, and the end of what it printed.
pub(super) struct Outcome {
    pub(super) record: Record,
    pub(super) output: String,
}

pub(super) struct Relay<'a> {
    pipeline: &'a Pipeline,
    job_id: &'a str,
    is_worker: bool,
    handle: Handle,
    interrupts: bool,
    secrets: Secrets,
    seen: Seen,
    /// As it was last read.
    progress: Option<Progress>,
    pending: Vec<(Question, PendingApproval)>,
    output: String,
}

impl<'a> Relay<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        job: &'a Job,
        run: &Run<'_>,
        interrupts: bool,
    ) -> Self {
        Self {
            pipeline,
            job_id: &job.id,
            is_worker: job.work != Work::Gates,
            handle: run.handle(),
            interrupts,
            secrets: Secrets::of(&*run.adapter, &run.task),
            seen: job.seen.clone(),
            progress: None,
            pending: Vec::new(),
            output: String::new(),
        }
    }

    pub(super) async fn supervise(mut self, mut run: Run<'_>) -> Result<Outcome, PipelineError> {
        let (mut approvals, mut events) = (run.approvals(), self.handle.events());
        // The order to stop may have come while this runner was suspended.
        self.sync().await?;
        let follow = async {
            let has_event = Arc::new(AtomicBool::new(false));
            let mut changes = self.changes(Arc::clone(&has_event));
            loop {
                tokio::select! {
                    event = events.recv() => match event {
                        Some(event) => self.note(event),
                        None => return Ok(()),
                    },
                    Some(asked) = approvals.recv() => self.take_up(asked).await,
                    // A worker that cannot be journalled must not run on.
                    () = changes.next() => {
                        self.sync().await.inspect_err(|_| self.handle.cancel())?;
                        continue;
                    }
                }
                has_event.store(true, Ordering::Relaxed);
                self.pipeline.has_heard.store(true, Ordering::Relaxed);
            }
        };
        let (mut record, followed): (_, Result<(), PipelineError>) =
            tokio::join!(run.supervise(), follow);
        followed?;
        // A suspended runner learns only now that its worker was stopped without it.
        if record.outcome == record::Outcome::Failed && self.pipeline.is_told_to_stop().await? {
            (record.outcome, record.failure) =
                (record::Outcome::Cancelled, Some(Failure::cancelled()));
        }
        Ok(Outcome { record, output: self.secrets.conceal(tail(&self.output, OUTPUT_BYTES)) })
    }

    /// Tells when there may be something to [`sync`](Self::sync). Its thread also brings back the
    /// receipt's folder after the worker's `git clean`.
    fn changes(&self, has_event: Arc<AtomicBool>) -> Changes {
        let (handle, mut was_written) = (self.handle.clone(), self.pipeline.store.change_check());
        let keep_folder =
            self.is_worker.then(|| receipt::keeping_folder(self.pipeline.workspace.folder()));
        let mut idle_checks = 0;
        Changes::found_by(move || {
            if let Some(keep_folder) = &keep_folder {
                keep_folder();
            }
            let is_due = was_written()
                | has_event.swap(false, Ordering::Relaxed)
                | handle.has_observation()
                | (idle_checks >= MOST_IDLE_CHECKS);
            idle_checks = if is_due { 0 } else { idle_checks + 1 };
            is_due
        })
    }

    /// Leaves a request for a person, unless it is for the receipt, which nothing may prohibit.
    async fn take_up(&mut self, asked: PendingApproval) {
        let question = question(asked.approval(), &self.secrets);
        let request = asked.approval().request.clone();
        let work_tree = self.pipeline.workspace.folder().to_owned();
        match unblock(move || receipt::is_written_by(&request, &work_tree)).await {
            Ok(true) => {
                asked.answer(Decision::Allow);
            }
            _ => self.pending.push((question, asked)),
        }
    }

    fn note(&mut self, event: RunEvent) {
        let text = match event {
            RunEvent::Worker(Event::Terminal { attach }) => return self.seen.attach = Some(attach),
            RunEvent::Worker(Event::ToolOutput { text, .. } | Event::Notice { text }) => text,
            RunEvent::Worker(Event::Message { text }) => text + "\n",
            RunEvent::ToolStopped(diagnosis) => format!("\n[seats stopped a tool: {diagnosis}]\n"),
            RunEvent::Missed(_) => "\n[some output was skipped]\n".to_owned(),
            _ => return,
        };
        self.output += &text;
        // The sentinel may have arrived in two pieces.
        let announced = receipt::announced_digest(tail(&self.output, text.len() + SENTINEL_BYTES));
        self.seen.announced = announced.map(str::to_owned).or(self.seen.announced.take());
        if self.output.len() > 2 * OUTPUT_BYTES {
            self.output = tail(&self.output, OUTPUT_BYTES).to_owned();
        }
    }

    /// Writes what has changed, and takes the orders and answers that are waiting.
    async fn sync(&mut self) -> Result<(), PipelineError> {
        self.pending.retain(|(_, asked)| !asked.is_withdrawn());
        self.seen.questions = self.pending.iter().map(|(question, _)| question.clone()).collect();
        if let Some(observation) = self.handle.take_observation() {
            self.seen.observation = observation;
        }
        // Taken before a tick can see the stall, since a worker that it stops is only cancelled.
        let is_stalled = Precedence.classify(&self.seen.observation) == State::Stalled;
        self.seen.diagnosis = match self.seen.diagnosis.take() {
            None if is_stalled => self.handle.diagnose().await,
            taken => taken.filter(|_| is_stalled),
        };
        let (id, seen) = (self.job_id.to_owned(), self.seen.clone());
        let exchange = move |all: &mut Progress| exchange(all, &id, seen.clone());
        let (progress, orders) = self.pipeline.store.update_if_needed(exchange).await?;
        if self.progress.as_ref() != Some(&progress) {
            self.progress = Some(progress);
            self.pipeline.has_heard.store(true, Ordering::Relaxed);
        }
        let Some(orders) = orders else {
            self.handle.cancel();
            return Ok(());
        };
        for (id, is_allowed) in orders.answers {
            let answered = self.pending.extract_if(.., |(question, _)| question.id == id).next();
            let decision = if is_allowed { Decision::Allow } else { Decision::Deny };
            answered.map(|(_, asked)| asked.answer(decision));
        }
        if orders.nudge {
            // A worker that will not take it stays stalled, and is restarted.
            let taken = match self.interrupts {
                true => self.handle.interrupt(NUDGE).await,
                false => self.handle.nudge(NUDGE).await,
            };
            let seen = if taken.is_ok() { working() } else { self.seen.observation };
            // What was observed before the nudge is out of date.
            self.handle.take_observation();
            self.seen.observation = seen;
            let sent =
                move |job: &mut Job| (job.nudge, job.seen.observation) = (Nudge::Impossible, seen);
            self.pipeline.update_job(self.job_id, sent).await?;
        }
        if orders.has_news {
            self.pipeline.news.notify_one();
        }
        Ok(())
    }
}

struct Orders {
    nudge: bool,
    answers: Vec<(String, bool)>,
    has_news: bool,
}

/// `None` means stop. A job that is stopped keeps its questions, for a person to answer later.
fn exchange(progress: &mut Progress, job_id: &str, mut seen: Seen) -> Option<Orders> {
    let job = progress.job.as_mut().filter(|job| job.id == job_id && !job.must_stop)?;
    let mut answers = Vec::new();
    seen.questions.retain(|question| {
        let answer =
            progress.this_phase.answers.extract_if(.., |(id, _)| *id == question.id).next();
        let is_open = answer.is_none();
        answers.extend(answer);
        is_open
    });
    let has_news = std::mem::replace(&mut job.seen, seen) != job.seen;
    // Sending waits for a turn, and nothing would be journalled meanwhile.
    let nudge = job.nudge == Nudge::Ordered && job.has_started_up();
    if nudge {
        job.nudge = Nudge::Sending;
    }
    Some(Orders { nudge, answers, has_news })
}

fn question(Approval { request, inquiry, .. }: &Approval, secrets: &Secrets) -> Question {
    let whole = match (request, inquiry) {
        // A tool's input has the plan already, and its id may be in a journal.
        (Request::Tool { input, .. }, _) => format!("{request} {input}"),
        (_, Some(Inquiry::Plan { text })) => format!("{request}: {text}"),
        (Request::Command { line, cwd: Some(cwd) }, _) => format!("{line} (in {})", cwd.display()),
        _ => request.to_string(),
    };
    // A person must see that a line breaks, since what follows is another command.
    let shown = one_line(&secrets.conceal(&whole).replace('\n', "\\n"), QUESTION_CHARS);
    Question { id: format!("{:.12}", sha256(whole)), request: shown }
}
