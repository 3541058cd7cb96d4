//! Takes a batch from its checks to its end.
//!
//! One transaction admits a batch and begins its first request, and each later transaction ends a
//! request and begins the next. So an unfinished batch always has exactly one request marked as
//! running. An executor that gets the batch's lock and finds such a request knows that the previous
//! executor crashed.

use std::sync::Arc;

use rusqlite::Transaction;

use super::admission::Verdict;
use super::attempt::Stop;
use super::crashes::{CRASHED, after_crash};
use super::outcome::{BatchOutcome, Step, StepStatus};
use super::request::{self, ActionRequest};
use super::{Executor, Mode, store};
use crate::support::journal::{JournalError, Lock};

pub(super) enum Prepared<'a> {
    /// There is nothing to run.
    Settled(BatchOutcome),
    Locked {
        batch_id: &'a str,
        requests: Arc<[ActionRequest]>,
        lock: Lock,
    },
}

impl Executor {
    /// All that comes before a batch is admitted. It can be dropped at any point.
    pub(super) async fn prepare<'a>(
        &self,
        batch_id: &'a str,
        reply: &str,
    ) -> Result<Prepared<'a>, JournalError> {
        if self.mode == Mode::Off {
            return Ok(Prepared::Settled(BatchOutcome::Off));
        }
        self.end_crashed_batches().await?;
        let read = || request::read(batch_id, reply, &self.secrets);
        let mut requests = match Self::check_batch_id(batch_id).and_then(|()| read()) {
            Ok(requests) if requests.is_empty() => {
                return Ok(Prepared::Settled(BatchOutcome::NoRequests));
            }
            Ok(requests) => requests,
            Err(refusal) => {
                return Ok(Prepared::Settled(self.report(Verdict::Refused(refusal), &[])));
            }
        };
        requests.iter_mut().for_each(|request| request.lease = self.lease(batch_id));
        let requests = requests.into();
        // If reading the journal settles the outcome, no lock is taken, so no lock file is left.
        match self.look(batch_id, &requests).await? {
            Verdict::Unfinished(_) => {}
            Verdict::Fit if self.mode == Mode::Apply => {}
            verdict => return Ok(Prepared::Settled(self.report(verdict, &requests))),
        }
        Ok(Prepared::Locked { batch_id, requests, lock: self.lock(batch_id).await? })
    }

    pub(super) async fn carry_out(
        &self,
        prepared: Prepared<'_>,
        stop: Stop<'_, impl Future<Output = ()>>,
    ) -> Result<BatchOutcome, JournalError> {
        let (batch_id, requests, _lock) = match prepared {
            Prepared::Settled(outcome) => return Ok(outcome),
            Prepared::Locked { batch_id, requests, lock } => (batch_id, requests, lock),
        };
        if self.mode != Mode::Apply {
            return Ok(self.report(self.look(batch_id, &requests).await?, &requests));
        }
        let outcome = match self.admit(batch_id, &requests).await? {
            Verdict::Fit => BatchOutcome::of(self.run(&requests, stop).await?, false),
            refused @ Verdict::Refused(_) => return Ok(self.report(refused, &requests)),
            verdict => self.report(verdict, &requests),
        };
        self.remove_locks(batch_id).await;
        Ok(outcome)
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

    async fn run(
        &self,
        requests: &[ActionRequest],
        mut stop: Stop<'_, impl Future<Output = ()>>,
    ) -> Result<Vec<Step>, JournalError> {
        let mut steps = Vec::new();
        for request in requests {
            self.journal.checkpoint().await;
            let (status, detail) = self.attempt(request, stop.as_mut()).await;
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

    /// The outcome of a call that runs nothing. For an unfinished batch, the caller holds its lock.
    fn report(&self, verdict: Verdict, requests: &[ActionRequest]) -> BatchOutcome {
        let planned = |request: &ActionRequest| Step {
            batch: request.batch_id().to_owned(),
            number: request.number(),
            action: request.action().to_owned(),
            request: request.concealed.clone(),
            status: StepStatus::Planned,
            detail: None,
        };
        match verdict {
            Verdict::Refused(refusal) => {
                BatchOutcome::Refused { refusal: refusal.concealed(&self.secrets) }
            }
            Verdict::Fit => {
                BatchOutcome::Previewed { requests: requests.iter().map(planned).collect() }
            }
            Verdict::Finished(steps) => BatchOutcome::of(steps, true),
            Verdict::Unfinished(steps) => {
                BatchOutcome::of(steps.into_iter().map(after_crash).collect(), true)
            }
        }
    }
}
