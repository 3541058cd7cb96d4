//! The runner owns one job. It journals what it sees and obeys what ticks order, and decides
//! nothing itself.

use std::time::SystemTime;

use tokio::time::sleep;

use super::error::PipelineError;
use super::progress::{Job, JobState, LeftBehind, Nudge, Progress, Work};
use super::relay::{Outcome, Relay};
use super::report::GateRun;
use super::store::Role;
use super::workspace::Reservation;
use super::{Pipeline, RECHECK, brief, receipt};
use crate::contract::adapter::Capability;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::failure::Failure;
use crate::contract::task::Task;
use crate::decide::recovery::HostRecovery;
use crate::supervise::{Run, made_safe};
use crate::support::journal::Lock;
use crate::support::text::tail;

const EVIDENCE_BYTES: usize = 4 << 10;

/// How a job went.
#[derive(Default)]
struct Ending {
    failure: Option<Failure>,
    output: String,
    left_behind: Option<LeftBehind>,
    diagnosis: Option<Diagnosis>,
}

impl Pipeline {
    /// Owns the job that a tick has left unclaimed, if there is one, until it ends.
    ///
    /// Only a [detached runner](Self::detach_with) calls this.
    pub async fn serve(&self) -> Result<(), PipelineError> {
        let Some((_ownership, progress, job)) = self.claim().await? else { return Ok(()) };
        let ending = match self.await_work_tree().await? {
            None => Ending { failure: Some(Failure::cancelled()), ..Ending::default() },
            Some(_reservation) => match &job.work {
                Work::Worker { note } => self.work(&progress, &job, note.as_deref()).await?,
                Work::Gates => self.check(&progress, &job).await?,
            },
        };
        let Ending { failure, output, left_behind, diagnosis } = ending;
        let ended = JobState::Ended { failure, output: tail(&output, EVIDENCE_BYTES).to_owned() };
        let end = |job: &mut Job| {
            (job.life, job.left_behind) = (ended, left_behind);
            job.seen.diagnosis = diagnosis.or(job.seen.diagnosis.take());
        };
        self.update_job(&job.id, end).await
    }

    /// Takes the reservation over from the tick. `None` if the job is told to stop first.
    async fn await_work_tree(&self) -> Result<Option<Reservation>, PipelineError> {
        loop {
            if let granted @ Reservation::Granted(_) = self.reserve_work_tree().await? {
                return Ok(Some(granted));
            }
            if self.is_told_to_stop().await? {
                return Ok(None);
            }
            sleep(RECHECK).await;
        }
    }

    pub(super) async fn is_told_to_stop(&self) -> Result<bool, PipelineError> {
        Ok(self.store.load().await?.and_then(|all| all.job).is_none_or(|job| job.must_stop))
    }

    async fn claim(&self) -> Result<Option<(Lock, Progress, Job)>, PipelineError> {
        let waiting = |progress: &Progress| {
            progress.job.clone().filter(|job| job.life == JobState::Unclaimed && !job.must_stop)
        };
        // Ticks hold the lock for a moment too, to see whether it is free.
        let ownership = loop {
            let Some(progress) = self.store.load().await?.filter(|p| waiting(p).is_some()) else {
                return Ok(None);
            };
            self.check_unedited(&progress)?;
            match self.store.try_lock(Role::Runner).await? {
                Some(ownership) => break ownership,
                None => sleep(RECHECK).await,
            }
        };
        let claim = move |progress: &mut Progress| {
            let job = waiting(progress)?;
            progress.job.as_mut()?.life = JobState::Claimed;
            Some(job)
        };
        let (progress, job) = self.store.update(claim).await?;
        Ok(job.map(|job| (ownership, progress, job)))
    }

    async fn work(
        &self,
        progress: &Progress,
        job: &Job,
        note: Option<&str>,
    ) -> Result<Ending, PipelineError> {
        let fallback = self.fallback.as_ref().filter(|_| progress.this_phase.was_handed_off);
        let adapter = fallback.unwrap_or(&self.worker);
        let brief = brief::write(&self.plan, progress, &job.id, note, self.workspace.folder());
        let task = self
            .placed(self.template.clone().with_prompt(brief), progress)
            .with_grant(self.approved.clone())
            .with_env("SEATS_ATTEMPT", &job.id)
            .with_env("SEATS_RECEIPT", receipt::path(self.workspace.folder(), &job.id));
        let interrupts = adapter.supports(Capability::Interrupt);
        if interrupts || adapter.supports(Capability::Nudge) {
            self.update_job(&job.id, |job| job.nudge = Nudge::Possible).await?;
        }

        // A person may take all night to answer.
        let policy = self.policy.clone().approvals_pause_timeout(true);
        // What to do about a stall is for a tick to say.
        let run = Run::new(adapter, task).policy(policy).reporting_stalls();
        // A tick hands off after a provider failure, and never retries one.
        let has_fallback = self.fallback.is_some() && fallback.is_none();
        let mut run = run.recovered_by_host(HostRecovery { has_retries: false, has_fallback });
        if let Some(listing) = &self.listing {
            run = run.listed(listing.clone());
        }
        let relay = Relay::new(self, job, &run, interrupts);
        let Outcome { record, output } = relay.supervise(run).await?;
        let warnings = record.warnings.clone();
        let warn = |all: &mut Progress| warnings.into_iter().for_each(|it| all.warn(it));
        let (progress, ()) = self.store.update(warn).await?;
        // If it cannot be seen now, the next tick looks, and reports the error.
        let left_behind = self.left_behind(&progress).await.ok();
        let (failure, diagnosis) = (record.failure.clone(), record.diagnosis.clone());
        #[cfg(feature = "turns")]
        self.log_turn(record, &progress, left_behind.as_ref()).await;
        Ok(Ending { failure, output, left_behind, diagnosis })
    }

    async fn left_behind(&self, progress: &Progress) -> Result<LeftBehind, PipelineError> {
        self.judge_ending(progress, self.receipt(progress).await?.is_ok()).await
    }

    /// Runs the gates in order, up to the first that fails.
    async fn check(&self, progress: &Progress, job: &Job) -> Result<Ending, PipelineError> {
        let phase = progress.phase();
        let policy = self.policy.for_gate(self.worker.visibility());
        for command in &phase.gates {
            let run =
                Run::new(self.workspace.gate(command), self.placed(Task::default(), progress));
            let mut run = run.policy(policy.clone());
            if let Some(listing) = &self.listing {
                run = run.listed(listing.for_part("gate"));
            }
            let relay = Relay::new(self, job, &run, false);
            let Outcome { record, output } = relay.supervise(run).await?;
            // A gate may print what the worker's servers left behind.
            let secrets = self.secrets();
            let failure = record.failure.map(|why| why.map_detail(|text| secrets.conceal(text)));
            let diagnosis = record.diagnosis.map(|diagnosis| made_safe(diagnosis, &secrets));
            let output = secrets.conceal(&output);
            let evidence = GateRun {
                at: SystemTime::now(),
                phase: phase.id.clone(),
                command: command.clone(),
                failure: failure.clone().map(|why| diagnosis.iter().fold(why, Failure::and)),
                output: output.clone(),
            };
            self.store.note_gate(evidence).await?;
            if let Some(failure) = failure {
                let failure = Some(failure.and(format_args!("the gate was `{command}`")));
                return Ok(Ending { failure, output, left_behind: None, diagnosis });
            }
        }
        Ok(Ending::default())
    }

    /// The task in the work tree and the present phase, under the pipeline's lease.
    fn placed(&self, task: Task, progress: &Progress) -> Task {
        let task = task
            .in_folder(self.workspace.folder())
            .with_env("SEATS_PACKET", &self.plan.packet)
            .with_env("SEATS_PHASE", &progress.phase().id);
        match self.store.lease() {
            Some(lease) => task.with_lease(lease),
            None => task,
        }
    }

    pub(super) async fn update_job(
        &self,
        id: &str,
        change: impl FnOnce(&mut Job) + Send + 'static,
    ) -> Result<(), PipelineError> {
        let id = id.to_owned();
        self.store
            .update(move |all| all.job.as_mut().filter(|job| job.id == id).map(change))
            .await?;
        Ok(())
    }
}
