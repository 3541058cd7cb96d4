//! Finding out whether a job still exists, and waiting for one that was told to stop.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::decide::Presence;
use super::error::PipelineError;
use super::progress::{JobState, Progress};
use super::store::Role;
use super::{PATIENCE, Pipeline, RECHECK};

/// A runner looks for orders ten times a second, so one that takes this long may be suspended.
const RUNNER_REACTS_WITHIN: Duration = Duration::from_secs(3);

/// The end of a wait for a job.
pub(super) struct Departure {
    pub(super) progress: Progress,
    pub(super) presence: Presence,
    /// It was told to stop, and may still have processes.
    lingers: bool,
}

impl Departure {
    /// Fails unless the processes that were told to stop have been seen to end.
    pub(super) fn confirm(&self) -> Result<(), PipelineError> {
        let why = match self.presence {
            _ if !self.lingers => return Ok(()),
            Presence::Owned => {
                "its runner does not answer; if it is suspended, continue or kill it"
            }
            _ => "some of its processes could not be ended; end them, and try again",
        };
        Err(PipelineError::NotStopped(why))
    }
}

impl Pipeline {
    /// The latest progress, and whether its job still exists.
    pub(super) async fn find_job(
        &self,
        seek_proof: bool,
    ) -> Result<(Progress, Presence), PipelineError> {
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
        let presence = match is_owned {
            true => Presence::Owned,
            false if seek_proof && !self.has_no_processes().await? => Presence::Dying,
            false => Presence::Gone,
        };
        Ok((progress, presence))
    }

    /// Waits, for a bounded time, for a job that was told to stop to be gone. If its runner does
    /// not stop it, the workspace is asked to.
    pub(super) async fn await_departure(&self) -> Result<Departure, PipelineError> {
        let began = Instant::now();
        let (mut bypassed_runner, mut empty_since) = (false, None);
        loop {
            let (progress, presence) = self.find_job(true).await?;
            if bypassed_runner && empty_since.is_none() && self.has_no_processes().await? {
                empty_since = Some(Instant::now());
            }
            // A runner that does answer gets the time to write down how its job ended.
            let lingers = progress.job.as_ref().is_some_and(|job| job.must_stop)
                && presence != Presence::Gone
                && empty_since.is_none_or(|since| since.elapsed() < RUNNER_REACTS_WITHIN);
            if !lingers || began.elapsed() >= self.policy.grace_period() + PATIENCE {
                return Ok(Departure { progress, presence, lingers });
            }
            if !bypassed_runner
                && began.elapsed() >= RUNNER_REACTS_WITHIN
                && let Some(lease) = self.store.lease()
            {
                let asked = self.workspace.stop(&lease).await;
                bypassed_runner = asked.map_err(PipelineError::Workspace)?;
            }
            sleep(RECHECK).await;
        }
    }

    async fn has_no_processes(&self) -> Result<bool, PipelineError> {
        let Some(lease) = self.store.lease() else { return Ok(true) };
        self.workspace.reclaim(&lease).await.map_err(PipelineError::Workspace)
    }
}
