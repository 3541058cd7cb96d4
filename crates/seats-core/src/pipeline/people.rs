//! What a person can do to a pipeline.

use tokio::time::{Instant, sleep};

use super::error::PipelineError;
use super::plan::Plan;
use super::progress::{Intent, Nudge, PhaseProgress, Progress, Work};
use super::scope::LOST_SNAPSHOT;
use super::store::Role;
use super::{PATIENCE, Pipeline, RECHECK};
use crate::contract::approval::Decision;
use crate::contract::state::State;
use crate::support::journal::Lock;

impl Pipeline {
    /// Answers a [`Question`](super::Question) by its id.
    ///
    /// If its worker has been stopped, the next tick starts the phase again, and the answer is given
    /// when the same request comes.
    pub async fn answer(&self, question: &str, decision: Decision) -> Result<(), PipelineError> {
        let (_lock, id) = (self.lock_ticks().await?, question.to_owned());
        let answer = move |progress: &mut Progress| {
            progress.questions().iter().find(|question| question.id == id)?;
            progress.this_phase.answers.push((id, decision == Decision::Allow));
            if progress.intent != Intent::Running && progress.questions().is_empty() {
                progress
                    .restart("The last attempt was stopped to ask a person, who has now answered.");
            }
            Some(())
        };
        let (_, answered) = self.store.update(answer).await?;
        answered.ok_or(PipelineError::NothingToDo("no such request is waiting for an answer"))
    }

    /// Lets a pipeline that has stopped short go on from its phase, at the next tick, with a fresh
    /// nudge, restart and hand-off.
    ///
    /// It also accepts an edited plan, if the finished phases still come first. A running phase
    /// starts again if its prompt or gates changed, and so does a worker whose grant changed.
    pub async fn resume(&self) -> Result<(), PipelineError> {
        let _lock = self.lock_ticks().await?;
        let plan = Plan::clone(&self.plan);
        let resume = move |progress: &mut Progress| {
            let is_edited = progress.edit_in(&plan).is_some();
            let Plan { task, phases, rules, branch, .. } = plan;
            let done = &progress.phases[..progress.finished.len().min(progress.phases.len())];
            if !done.iter().map(|old| &old.id).eq(phases.iter().take(done.len()).map(|new| &new.id))
            {
                let problem = "the phases that are done must stay first, with their ids and order";
                return Err(PipelineError::Edited(problem.to_owned()));
            }
            let is_new_work =
                task != progress.task || phases.get(done.len()) != progress.phases.get(done.len());
            let has_old_grant = progress.worker().is_some() && rules != progress.rules;
            let has_lost_snapshot = matches!(
                &progress.intent,
                Intent::Stopped { reason, .. } if reason == LOST_SNAPSHOT
            );
            (progress.task, progress.phases, progress.rules) = (task, phases, rules);
            progress.branch = branch.or(progress.branch.take());
            let why = match &progress.intent {
                _ if is_edited && progress.finished.len() == progress.phases.len() => {
                    progress.move_to(Intent::Done);
                    return Ok(());
                }
                Intent::Stopped { reason, .. } => {
                    format!("The last attempt was stopped: {reason}.")
                }
                Intent::Done if is_new_work => {
                    progress.move_to(Intent::Ready(Work::Worker { note: None }));
                    return Ok(());
                }
                _ if is_new_work || has_old_grant => "The plan was edited.".to_owned(),
                _ if is_edited => return Ok(()),
                _ => return Err(PipelineError::NothingToDo("the pipeline has not stopped short")),
            };
            // The snapshot stays, so that a change outside the scope must be undone or allowed.
            let snapshot = progress.this_phase.snapshot.take().filter(|_| !has_lost_snapshot);
            progress.this_phase = PhaseProgress { snapshot, ..PhaseProgress::default() };
            progress.restart(&why);
            Ok(())
        };
        self.store.update(resume).await?.1
    }

    /// Resumes on an agent's word, which can neither accept an edited plan nor set aside a request
    /// that waits for a person.
    #[cfg(feature = "executor")]
    pub(crate) async fn resume_as_planned(&self) -> Result<(), PipelineError> {
        let progress = self.store.load().await?.ok_or(PipelineError::NOT_BEGUN)?;
        self.check_unedited(&progress)?;
        if !progress.questions().is_empty() {
            return Err(PipelineError::NothingToDo("the pipeline waits for a person's answer"));
        }
        self.resume().await
    }

    /// Tells the worker to carry on, as after a stall. Its runner may be in any process.
    ///
    /// An attempt can be nudged only once, by this call or by a tick.
    pub async fn nudge(&self) -> Result<(), PipelineError> {
        let _lock = self.lock_ticks().await?;
        let order = |progress: &mut Progress| {
            let job = progress.job.as_mut().filter(|job| !job.must_stop)?;
            (job.nudge == Nudge::Possible).then(|| job.nudge = Nudge::Ordered)
        };
        let (_, ordered) = self.store.update(order).await?;
        ordered.ok_or(PipelineError::NothingToDo("no worker is running that can take a nudge"))
    }

    /// Stops the worker or gate, wherever its runner is, and returns once it is gone. If it is not
    /// seen to end, the error is [`PipelineError::NotStopped`].
    ///
    /// The next tick starts the phase again. If the worker was waiting for a person, the pipeline
    /// stays stopped until they [answer](Self::answer).
    pub async fn halt(&self) -> Result<(), PipelineError> {
        // A tick that is stuck must not keep the worker alive, though it may yet start another.
        let lock = match self.lock_ticks().await {
            Err(PipelineError::Busy) => None,
            lock => Some(lock?),
        };
        let halt = |progress: &mut Progress| {
            let intent = match progress.questions().first() {
                Some(asked) => {
                    Intent::Stopped { state: State::WaitingApproval, reason: asked.as_reason() }
                }
                None => progress.intent.clone(),
            };
            progress.move_to(intent);
        };
        self.store.update(halt).await?;
        self.await_departure().await?.confirm()?;
        lock.map(drop).ok_or(PipelineError::Busy)
    }

    /// Waits for any tick that is under way.
    async fn lock_ticks(&self) -> Result<Lock, PipelineError> {
        let deadline = Instant::now() + self.policy.grace_period() + PATIENCE;
        let lock = loop {
            match self.store.try_lock(Role::Tick).await? {
                None if Instant::now() < deadline => sleep(RECHECK).await,
                lock => break lock,
            }
        };
        self.check_repository(&self.store.load().await?.ok_or(PipelineError::NOT_BEGUN)?)?;
        lock.ok_or(PipelineError::Busy)
    }
}
