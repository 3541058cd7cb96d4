//! Takes a batch from its checks to its end.
//!
//! One transaction admits a batch and begins its first request, and each later transaction ends a
//! request and begins the next. So an unfinished batch always has exactly one request marked as
//! running. An executor that gets the batch's lock and finds such a request knows that the previous
//! executor crashed.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Transaction;
use tokio::time::{sleep, timeout};

use super::admission::Verdict;
use super::outcome::{BatchOutcome, DETAIL_CHARS, Step, StepStatus};
use super::request::ActionRequest;
use super::{Executor, Mode, store};
use crate::support::blocking::unblock;
use crate::support::journal::{JournalError, Lock, sha256};
use crate::support::panics;
use crate::support::text::one_line;

/// How soon to try again for a batch that another executor has locked.
const RECHECK: Duration = Duration::from_millis(20);

const CRASHED: &str = "its executor stopped before it ended, so it may have taken effect";

impl Executor {
    pub(super) async fn carry_out(
        &self,
        batch_id: &str,
        requests: Arc<[ActionRequest]>,
    ) -> Result<BatchOutcome, JournalError> {
        // If reading the journal settles the outcome, no lock is taken, so no lock file is left.
        match self.look(batch_id, &requests).await? {
            Verdict::Unfinished(_) => {}
            Verdict::Fit if self.mode == Mode::Apply => {}
            verdict => return Ok(report(verdict, &requests)),
        }
        let _lock = self.wait_for(batch_id).await?;
        if self.mode != Mode::Apply {
            return Ok(report(self.look(batch_id, &requests).await?, &requests));
        }
        let outcome = match self.admit(batch_id, &requests).await? {
            Verdict::Fit => BatchOutcome::of(self.run(&requests).await?, false),
            Verdict::Refused(refusal) => return Ok(BatchOutcome::Refused { refusal }),
            verdict => report(verdict, &requests),
        };
        self.remove_lock(batch_id).await;
        Ok(outcome)
    }

    /// Ends each batch whose executor crashed, and returns the requests that were cut short, which
    /// are now [unknown](StepStatus::Unknown). Later requests in those batches are skipped, and no
    /// longer count against their caps.
    ///
    /// [`execute`](Self::execute) does this first. Only [`Mode::Apply`] changes anything.
    pub async fn end_crashed_batches(&self) -> Result<Vec<Step>, JournalError> {
        let mut cut_short = Vec::new();
        if self.mode != Mode::Apply {
            return Ok(cut_short);
        }
        for batch_id in self.journal.read(store::unfinished).await? {
            let Some(_lock) = self.journal.try_lock(lock_name(&batch_id)).await? else { continue };
            let id = batch_id.clone();
            let end = move |database: &Transaction<'_>| {
                // It may have finished just before its lock was free.
                let mut steps = store::steps(database, &id)?.into_iter();
                let running = steps.find(|step| step.status == StepStatus::Running);
                store::advance(database, &id, StepStatus::Unknown, Some(CRASHED))?;
                Ok(running.map(after_crash))
            };
            cut_short.extend(self.journal.write(end).await?);
            self.remove_lock(&batch_id).await;
        }
        for Step { batch, number, .. } in &cut_short {
            tracing::warn!(batch, number, "a crash cut a request short");
        }
        Ok(cut_short)
    }

    /// A finished batch never changes, so it no longer matters who holds its lock.
    async fn remove_lock(&self, batch_id: &str) {
        if let Some(file) = self.journal.folder().map(|folder| folder.join(lock_name(batch_id))) {
            unblock(|| std::fs::remove_file(file)).await.ok();
        }
    }

    async fn wait_for(&self, batch_id: &str) -> Result<Lock, JournalError> {
        loop {
            match self.journal.try_lock(lock_name(batch_id)).await? {
                Some(lock) => return Ok(lock),
                None => sleep(RECHECK).await,
            }
        }
    }

    async fn look(
        &self,
        id: &str,
        requests: &Arc<[ActionRequest]>,
    ) -> Result<Verdict, JournalError> {
        let (executor, id, requests) = (self.clone(), id.to_owned(), Arc::clone(requests));
        self.journal.read(move |database| executor.judge(database, &id, &requests)).await
    }

    /// Judges the batch and reserves its caps, or ends it if its executor crashed.
    async fn admit(
        &self,
        id: &str,
        requests: &Arc<[ActionRequest]>,
    ) -> Result<Verdict, JournalError> {
        let (executor, id, requests) = (self.clone(), id.to_owned(), Arc::clone(requests));
        let admit = move |database: &Transaction<'_>| {
            let verdict = executor.judge(database, &id, &requests)?;
            match verdict {
                Verdict::Fit => store::begin(database, &id, &requests)?,
                Verdict::Unfinished(_) => {
                    store::advance(database, &id, StepStatus::Unknown, Some(CRASHED))?;
                }
                Verdict::Refused(_) | Verdict::Finished(_) => {}
            }
            Ok(verdict)
        };
        self.journal.write(admit).await
    }

    async fn run(&self, requests: &[ActionRequest]) -> Result<Vec<Step>, JournalError> {
        let mut steps = Vec::new();
        for request in requests {
            let (status, detail) = self.attempt(request).await;
            let detail = detail.map(|detail| one_line(&detail, DETAIL_CHARS));
            let id = request.batch_id().to_owned();
            let advance = move |database: &Transaction<'_>| {
                store::advance(database, &id, status, detail.as_deref())?;
                store::steps(database, &id)
            };
            steps = self.journal.write(advance).await?;
            if status != StepStatus::Done {
                break;
            }
        }
        Ok(steps)
    }

    async fn attempt(&self, request: &ActionRequest) -> (StepStatus, Option<String>) {
        let attempt = async {
            let action = &self.actions[request.action()];
            let limit = self.caps_of(request.action()).time_limit;
            let limit = limit.unwrap_or_else(|| action.time_limit());
            match timeout(limit, action.apply(request)).await {
                Ok(Ok(())) => (StepStatus::Done, None),
                Ok(Err(error)) => (StepStatus::Failed, Some(error.to_string())),
                Err(_) => (StepStatus::Unknown, Some(format!("it was stopped after {limit:?}"))),
            }
        };
        let ending = panics::catch_async(attempt).await;
        ending.unwrap_or_else(|_| (StepStatus::Failed, Some("the action panicked".to_owned())))
    }
}

fn lock_name(batch_id: &str) -> String {
    format!("batch-{:.32}.lock", sha256(batch_id))
}

fn after_crash(step: Step) -> Step {
    match step.status {
        StepStatus::Running => {
            Step { status: StepStatus::Unknown, detail: Some(CRASHED.into()), ..step }
        }
        StepStatus::Planned => Step { status: StepStatus::Skipped, ..step },
        _ => step,
    }
}

/// The outcome of a call that runs nothing. For an unfinished batch, the caller holds its lock.
fn report(verdict: Verdict, requests: &[ActionRequest]) -> BatchOutcome {
    let planned = |request: &ActionRequest| Step {
        batch: request.batch_id().to_owned(),
        number: request.number(),
        action: request.action().to_owned(),
        request: request.json().to_owned(),
        status: StepStatus::Planned,
        detail: None,
    };
    match verdict {
        Verdict::Refused(refusal) => BatchOutcome::Refused { refusal },
        Verdict::Fit => {
            BatchOutcome::Previewed { requests: requests.iter().map(planned).collect() }
        }
        Verdict::Finished(steps) => BatchOutcome::of(steps, true),
        Verdict::Unfinished(steps) => {
            BatchOutcome::of(steps.into_iter().map(after_crash).collect(), true)
        }
    }
}
