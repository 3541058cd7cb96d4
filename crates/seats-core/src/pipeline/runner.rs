//! The runner owns one job. It journals what it sees and obeys what ticks order, and decides
//! nothing itself.

use std::time::SystemTime;

use tokio::time::sleep;

use super::error::PipelineError;
use super::progress::{Job, JobState, Nudge, Progress, Work};
use super::relay::{Outcome, Relay, tail};
use super::report::GateRun;
use super::store::Role;
use super::{Pipeline, RECHECK, brief, receipt};
use crate::contract::adapter::Capability;
use crate::contract::task::Task;
use crate::supervise::Run;
use crate::support::journal::Lock;

const EVIDENCE_BYTES: usize = 4 << 10;

impl Pipeline {
    /// Owns the job that a tick has left unclaimed, if there is one, until it ends.
    ///
    /// Only a [detached runner](Self::detach_with) calls this.
    pub async fn serve(&self) -> Result<(), PipelineError> {
        let Some((_ownership, progress, job)) = self.claim().await? else { return Ok(()) };
        let Outcome { failure, output } = match &job.work {
            Work::Worker { note } => self.work(&progress, &job, note.as_deref()).await?,
            Work::Gates => self.check(&progress, &job).await?,
        };
        let ended = JobState::Ended { failure, output: tail(&output, EVIDENCE_BYTES).to_owned() };
        self.update_job(&job.id, |job| job.life = ended).await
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
    ) -> Result<Outcome, PipelineError> {
        let fallback = self.fallback.as_ref().filter(|_| progress.this_phase.was_handed_off);
        let adapter = fallback.unwrap_or(&self.worker);
        let brief = brief::write(&self.plan, progress, &job.id, note, self.workspace.folder());
        let task = self
            .task(brief, progress)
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
        Relay::new(self, job, &run, interrupts).supervise(run).await
    }

    /// Runs the gates in order, up to the first that fails.
    async fn check(&self, progress: &Progress, job: &Job) -> Result<Outcome, PipelineError> {
        let phase = progress.phase();
        for command in &phase.gates {
            let run = Run::new(self.workspace.gate(command), self.task(String::new(), progress));
            let run = run.policy(self.policy.without_caps());
            let relay = Relay::new(self, job, &run, false);
            let Outcome { failure, output } = relay.supervise(run).await?;
            let (phase, command) = (phase.id.clone(), command.clone());
            let evidence = GateRun { at: SystemTime::now(), phase, command, failure, output };
            self.store.note_gate(evidence.clone()).await?;
            if let Some(failure) = evidence.failure {
                let failure = failure.and(format_args!("the gate was `{}`", evidence.command));
                return Ok(Outcome { failure: Some(failure), output: evidence.output });
            }
        }
        Ok(Outcome { failure: None, output: String::new() })
    }

    fn task(&self, prompt: String, progress: &Progress) -> Task {
        let task = Task::new(prompt)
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
