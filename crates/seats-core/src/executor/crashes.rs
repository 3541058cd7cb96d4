//! A batch's locks, by which an executor finds that another has crashed, and what it does then.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Transaction;
use tokio::time::{sleep, timeout};

use super::outcome::{Step, StepStatus};
use super::{Executor, Mode, store};
use crate::support::blocking::unblock;
use crate::support::journal::{JournalError, Lock, sha256};

/// The endings of a batch's two files. Its executor holds the lock, and its workers the lease.
const LOCK: &str = "lock";
const LEASE: &str = "lease";

/// How soon to try again for a file that is locked, at first and after a long wait.
const RECHECK: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The workers of an executor that has died are killed after their grace period.
const LONGEST_STOP: Duration = Duration::from_secs(30);

pub(super) const CRASHED: &str =
    "its executor stopped before it ended, so it may have taken effect";

impl Executor {
    /// Ends each batch whose executor crashed, and returns the requests that were cut short, which
    /// are now [unknown](StepStatus::Unknown). Later requests in those batches are skipped, and no
    /// longer count against their caps. It first waits up to 30 seconds for such a request's
    /// [processes](super::ActionRequest::supervise) to end.
    ///
    /// [`execute`](Self::execute) does this first. Only [`Mode::Apply`] changes anything.
    pub async fn end_crashed_batches(&self) -> Result<Vec<Step>, JournalError> {
        let mut cut_short = Vec::new();
        if self.mode != Mode::Apply {
            return Ok(cut_short);
        }
        for batch_id in self.journal.read(store::unfinished).await? {
            let Some(_lock) = self.journal.try_lock(file_name(&batch_id, LOCK)).await? else {
                continue;
            };
            self.outwait_workers(&batch_id).await?;
            let id = batch_id.clone();
            let end = move |database: &Transaction<'_>| {
                // It may have finished just before its lock was free.
                let mut steps = store::steps(database, &id)?.into_iter();
                let running = steps.find(|step| step.status == StepStatus::Running);
                store::advance(database, &id, StepStatus::Unknown, Some(CRASHED))?;
                Ok(running.map(after_crash))
            };
            cut_short.extend(self.journal.write(end).await?);
            self.remove_locks(&batch_id).await;
        }
        for Step { batch, number, .. } in &cut_short {
            tracing::warn!(batch, number, "a crash cut a request short");
        }
        Ok(cut_short)
    }

    /// Waits for any other executor of this batch, and for the workers of one that crashed.
    pub(super) async fn lock(&self, batch_id: &str) -> Result<Lock, JournalError> {
        let lock = self.wait_for(file_name(batch_id, LOCK)).await?;
        self.outwait_workers(batch_id).await?;
        Ok(lock)
    }

    /// `None` for a journal in memory, whose workers cannot outlive it.
    pub(super) fn lease(&self, batch_id: &str) -> Option<PathBuf> {
        self.journal.folder().map(|folder| folder.join(file_name(batch_id, LEASE)))
    }

    /// A finished batch never changes, so it no longer matters who holds its locks.
    pub(super) async fn remove_locks(&self, batch_id: &str) {
        if let Some(lease) = self.lease(batch_id) {
            let files = [lease.with_extension(LOCK), lease];
            unblock(|| files.map(std::fs::remove_file)).await.ok();
        }
    }

    async fn outwait_workers(&self, batch_id: &str) -> Result<(), JournalError> {
        match timeout(LONGEST_STOP, self.wait_for(file_name(batch_id, LEASE))).await {
            Ok(lease) => drop(lease?),
            Err(_) => tracing::warn!(batch_id, "an action has outlived its executor"),
        }
        Ok(())
    }

    async fn wait_for(&self, name: String) -> Result<Lock, JournalError> {
        let mut pause = RECHECK;
        loop {
            match self.journal.try_lock(name.clone()).await? {
                Some(lock) => return Ok(lock),
                None => sleep(pause).await,
            }
            pause = LONGEST_PAUSE.min(pause + pause / 4);
        }
    }
}

fn file_name(batch_id: &str, ending: &str) -> String {
    format!("batch-{:.32}.{ending}", sha256(batch_id))
}

pub(super) fn after_crash(step: Step) -> Step {
    match step.status {
        StepStatus::Running => {
            Step { status: StepStatus::Unknown, detail: Some(CRASHED.into()), ..step }
        }
        StepStatus::Planned => Step { status: StepStatus::Skipped, ..step },
        _ => step,
    }
}
