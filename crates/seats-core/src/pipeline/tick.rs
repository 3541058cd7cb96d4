//! One cycle: observe, decide, write the intent, and only then act on it.

use std::io;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};

use super::action::TickAction;
use super::decide::{Decider, Decision, Facts, Presence};
use super::error::PipelineError;
use super::progress::{Intent, Job, JobState, Progress, Work};
use super::receipt::{self, Claim, Receipt};
use super::report::{Report, Tick};
use super::store::Role;
use super::{Pipeline, RECHECK, blocking};
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::classifier::State;
use crate::support::panics::lock;

/// How long a runner may take to claim its job, and a job to go beyond its grace period.
const PATIENCE: Duration = Duration::from_secs(30);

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
        let facts = Facts {
            presence,
            out_of_scope: self.out_of_scope(&progress, presence).await?,
            receipt: self.receipt(&progress).await?,
        };
        let decision = self.decide(&progress, &facts);
        let (state, action) = (decision.state, decision.action());
        if action != TickAction::None {
            let tick = self.describe(&progress, &decision);
            self.store.update_noting(Some(tick), |progress| decision.apply(progress)).await?;
        }
        Ok(Report::of(&self.carry_out().await?, state, action))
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
            Facts { presence, out_of_scope: Vec::new(), receipt: self.receipt(&progress).await? };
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

    /// The latest progress, and whether its job still exists.
    async fn find_job(&self, seek_proof: bool) -> Result<(Progress, Presence), PipelineError> {
        // While this is held, no runner can claim or end the job.
        let vacancy = self.store.try_lock(Role::Runner).await?;
        let progress = self.store.load().await?.ok_or(PipelineError::NOT_BEGUN)?;
        let is_vacant = vacancy.is_some();
        drop(vacancy);

        let is_owned = progress.job.as_ref().is_some_and(|job| match job.life {
            JobState::Unclaimed => !job.must_stop,
            JobState::Claimed => !is_vacant,
            JobState::Ended { .. } => false,
        });
        let presence = match self.store.lease() {
            _ if is_owned => Presence::Owned,
            Some(lease) if seek_proof && !self.reclaim(&lease).await? => Presence::Dying,
            _ => Presence::Gone,
        };
        Ok((progress, presence))
    }

    async fn reclaim(&self, lease: &std::path::Path) -> Result<bool, PipelineError> {
        self.workspace.reclaim(lease).await.map_err(PipelineError::Workspace)
    }

    async fn out_of_scope(
        &self,
        progress: &Progress,
        presence: Presence,
    ) -> Result<Vec<String>, PipelineError> {
        let snapshot = progress.this_phase.snapshot.as_ref().filter(|_| self.plan.limits_writes());
        let Some(snapshot) = snapshot.filter(|_| progress.intent == Intent::Running) else {
            return Ok(Vec::new());
        };
        match self.workspace.changes_since(snapshot).await {
            Ok(mut paths) => {
                paths.retain(|path| !self.writable.allows_relative_path(path));
                Ok(paths)
            }
            // Files move under a check while the worker lives. The one after its end decides.
            Err(_) if presence != Presence::Gone => Ok(Vec::new()),
            Err(error) => Err(PipelineError::Workspace(error)),
        }
    }

    async fn receipt(&self, progress: &Progress) -> Result<Result<Receipt, String>, PipelineError> {
        let Some(job) = progress.worker() else {
            return Ok(Err(String::new()));
        };
        let path = receipt::path(self.workspace.folder(), &job.id);
        let bytes = match blocking(move || Ok(receipt::read(&path))).await? {
            Ok(bytes) => bytes,
            Err(problem) => return Ok(Err(problem)),
        };
        let expected = Claim {
            packet: self.plan.packet.clone(),
            phase: progress.phase().id.clone(),
            attempt: job.id.clone(),
            head: self.workspace.resolve("HEAD").await.map_err(PipelineError::Workspace)?,
        };
        let conceal = |receipt: Receipt| Receipt {
            summary: receipt.summary.map(|summary| self.conceal(summary)),
            ..receipt
        };
        Ok(receipt::check(&bytes, &expected).map(conceal))
    }

    fn conceal(&self, text: String) -> String {
        self.agents()
            .fold(text, |text, agent| Secrets::of(&**agent, &Task::default()).conceal(&text))
    }

    /// Waits, for a bounded time, for a job that was told to stop to be gone.
    pub(super) async fn await_departure(&self) -> Result<(Progress, Presence), PipelineError> {
        let deadline = Instant::now() + self.policy.grace_period() + PATIENCE;
        loop {
            let (progress, presence) = self.find_job(true).await?;
            let is_leaving = progress.job.as_ref().is_some_and(|job| job.must_stop);
            if !is_leaving || presence == Presence::Gone || Instant::now() >= deadline {
                return Ok((progress, presence));
            }
            sleep(RECHECK).await;
        }
    }

    /// Makes the stored intent true, as far as it can. Doing so twice changes nothing, so the next
    /// tick completes whatever a crash cut short.
    async fn carry_out(&self) -> Result<Progress, PipelineError> {
        let (mut progress, presence) = self.await_departure().await?;
        if let (Intent::Ready(work), Presence::Gone) = (&progress.intent, presence) {
            progress = self.create_job(&progress, work.clone()).await?;
        }
        if is_unclaimed(&progress) {
            self.launch_runner().map_err(PipelineError::Runner)?;
            let deadline = Instant::now() + PATIENCE;
            while is_unclaimed(&progress) {
                if Instant::now() >= deadline {
                    return Err(PipelineError::Runner(io::ErrorKind::TimedOut.into()));
                }
                sleep(RECHECK).await;
                progress = self.store.load().await?.unwrap_or(progress);
            }
        }
        Ok(progress)
    }

    async fn create_job(&self, progress: &Progress, work: Work) -> Result<Progress, PipelineError> {
        self.check_branch(progress.branch.as_ref()).await?;
        let mut snapshot = progress.this_phase.snapshot.clone();
        if work != Work::Gates {
            let work_tree = self.workspace.folder().to_owned();
            blocking(move || receipt::prepare(&work_tree)).await?;
            if snapshot.is_none() && self.plan.limits_writes() {
                snapshot = Some(self.workspace.snapshot().await.map_err(PipelineError::Workspace)?);
            }
        }
        let create = |progress: &mut Progress| {
            progress.this_phase.snapshot = snapshot;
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
