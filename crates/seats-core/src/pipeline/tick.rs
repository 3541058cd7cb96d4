//! One cycle: observe, decide, write the intent, and only then act on it.

use std::io;
use std::time::SystemTime;

use tokio::time::{Instant, sleep};

use super::action::TickAction;
use super::decide::{Decider, Decision, Facts, Presence};
use super::error::PipelineError;
use super::progress::{Intent, Job, JobState, Progress, Work};
use super::receipt::{self, Claim, Receipt};
use super::report::{Report, Tick};
use super::store::Role;
use super::workspace::Reservation;
use super::{PATIENCE, Pipeline, RECHECK, blocking};
use crate::contract::state::State;
use crate::support::panics::lock;

impl Pipeline {
    /// Does one cycle, and takes at most one action.
    ///
    /// A worker that it starts is left with a runner, which later ticks find, in this process or
    /// another. If another tick is under way, this one only reports.
    pub async fn tick(&self) -> Result<Report, PipelineError> {
        let Some(_lock) = self.store.try_lock(Role::Tick).await? else {
            return Ok(Report { action: TickAction::Wait, ..self.status().await? });
        };
        match self.store.load().await? {
            Some(progress) => self.check_unedited(&progress)?,
            None => self.store.create(self.begin().await?).await?,
        }
        let (progress, presence) = self.find_job(true).await?;
        let receipt = self.receipt(&progress).await?;
        let scope_violation = self.judge_scope(&progress, presence, receipt.is_ok()).await?;
        let facts = Facts { presence, scope_violation, receipt };
        let decision = self.decide(&progress, &facts);
        let (state, action) = (decision.state, decision.action());
        if action != TickAction::None {
            let tick = self.describe(&progress, &decision);
            self.store.update_noting(Some(tick), |progress| decision.apply(progress)).await?;
        }
        let mut report = Report::of(&self.carry_out().await?, state, action);
        if state == State::Stalled {
            // A restart has put another job in the place of the one that stalled.
            report.diagnosis = progress.job.and_then(|job| job.seen.diagnosis);
        }
        Ok(report)
    }

    /// Reports without acting, and without checking the scope.
    pub async fn status(&self) -> Result<Report, PipelineError> {
        let Some(progress) = self.store.load().await? else {
            return Ok(Report::of(
                &self.fresh_progress(None, String::new()),
                State::Idle,
                TickAction::None,
            ));
        };
        self.check_unedited(&progress)?;
        let (progress, presence) = self.find_job(false).await?;
        let facts =
            Facts { presence, scope_violation: None, receipt: self.receipt(&progress).await? };
        Ok(Report::of(&progress, self.decide(&progress, &facts).state, progress.last_action))
    }

    fn decide(&self, progress: &Progress, facts: &Facts) -> Decision {
        let has_fallback = self.fallback.is_some();
        Decider { progress, facts, classifier: &*self.classifier, has_fallback }.decide()
    }

    fn describe(&self, progress: &Progress, decision: &Decision) -> Tick {
        let (state, action) = (decision.state, decision.action());
        let job = progress.job.as_ref().map_or("first", |job| &job.id);
        Tick {
            at: SystemTime::now(),
            key: format!("{job}/{state}/{action}"),
            phase: progress.phase().id.clone(),
            observation: decision.observation,
            state,
            action,
        }
    }

    async fn judge_scope(
        &self,
        progress: &Progress,
        presence: Presence,
        has_receipt: bool,
    ) -> Result<Option<String>, PipelineError> {
        let Some(job) = progress.worker() else { return Ok(None) };
        match (&job.left_behind, presence) {
            (Some(left), Presence::Gone) => Ok(left.scope_violation.clone()),
            (None, Presence::Gone) => {
                Ok(self.judge_ending(progress, has_receipt).await?.scope_violation)
            }
            _ => Ok(self.violation_so_far(progress).await),
        }
    }

    pub(super) async fn receipt(
        &self,
        progress: &Progress,
    ) -> Result<Result<Receipt, String>, PipelineError> {
        let Some(job) = progress.worker() else {
            return Ok(Err(String::new()));
        };
        let path = receipt::path(self.workspace.folder(), &job.id);
        let bytes = match blocking(move || Ok(receipt::read(&path))).await? {
            Ok(bytes) => bytes,
            Err(problem) => return Ok(Err(problem)),
        };
        let head = match &job.left_behind {
            Some(left) => left.head.clone(),
            None => self.head().await?,
        };
        let (packet, phase) = (self.plan.packet.clone(), progress.phase().id.clone());
        let expected = Claim { packet, phase, attempt: job.id.clone(), head };
        let secrets = self.secrets();
        Ok(match receipt::check(&bytes, &expected) {
            Ok(receipt) => {
                Ok(Receipt { summary: receipt.summary.map(|it| secrets.conceal(&it)), ..receipt })
            }
            Err(problem) => Err(secrets.conceal(&problem)),
        })
    }

    pub(super) async fn head(&self) -> Result<String, PipelineError> {
        self.workspace.resolve("HEAD").await.map_err(PipelineError::Workspace)
    }

    /// Makes the stored intent true, as far as it can. Doing so twice changes nothing, so the next
    /// tick completes whatever a crash cut short.
    async fn carry_out(&self) -> Result<Progress, PipelineError> {
        let departure = self.await_departure().await?;
        if matches!(departure.progress.intent, Intent::Stopped { .. }) {
            departure.confirm()?;
        }
        let mut progress = departure.progress;
        let ready = match (&progress.intent, departure.presence) {
            (Intent::Ready(work), Presence::Gone) => Some(work.clone()),
            _ if is_unclaimed(&progress) => None,
            _ => return Ok(progress),
        };
        // Held from before the snapshot until the runner's own lock keeps others out.
        let reservation = self.reserve_work_tree().await?;
        if let Reservation::Taken(other) = reservation {
            let wait = |progress: &mut Progress| progress.this_phase.waits_for = Some(other);
            return Ok(self.store.update(wait).await?.0);
        }
        if let Some(work) = ready {
            progress = self.create_job(&progress, work).await?;
        }
        self.launch_runner().map_err(PipelineError::Runner)?;
        let deadline = Instant::now() + PATIENCE;
        while is_unclaimed(&progress) {
            if Instant::now() >= deadline {
                return Err(PipelineError::Runner(io::ErrorKind::TimedOut.into()));
            }
            sleep(RECHECK).await;
            progress = self.store.load().await?.unwrap_or(progress);
        }
        Ok(progress)
    }

    async fn create_job(&self, progress: &Progress, work: Work) -> Result<Progress, PipelineError> {
        self.check_branch(progress.branch.as_ref()).await?;
        let mut snapshot = progress.this_phase.snapshot.clone();
        if work != Work::Gates {
            let work_tree = self.workspace.folder().to_owned();
            blocking(move || receipt::prepare(&work_tree)).await?;
            snapshot = self.next_snapshot(progress).await?;
        }
        let create = |progress: &mut Progress| {
            (progress.this_phase.snapshot, progress.this_phase.waits_for) = (snapshot, None);
            (progress.intent, progress.job) = (Intent::Running, Some(Job::new(work)));
        };
        Ok(self.store.update(create).await?.0)
    }

    fn launch_runner(&self) -> io::Result<()> {
        if let Some(launch) = &self.launcher {
            return launch();
        }
        let pipeline = self.clone();
        let runner = tokio::spawn(async move {
            // To the next tick, a runner that failed is one that died.
            if let Err(error) = pipeline.serve().await {
                tracing::warn!(%error, "a pipeline's runner failed");
            }
            pipeline.news.notify_one();
        });
        *lock(&self.own_runner) = Some(runner.abort_handle());
        Ok(())
    }
}

fn is_unclaimed(progress: &Progress) -> bool {
    progress.job.as_ref().is_some_and(|job| job.life == JobState::Unclaimed && !job.must_stop)
}
