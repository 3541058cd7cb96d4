//! Decides, within one transaction, whether a batch may run.

use std::collections::BTreeMap;

use rusqlite::Transaction;

use super::outcome::{DETAIL_CHARS, Refusal, Step, StepStatus};
use super::request::ActionRequest;
use super::{Executor, store};
use crate::support::journal::StoreError;
use crate::support::panics;
use crate::support::text::one_line;

pub(super) enum Verdict {
    Refused(Refusal),
    /// It is new, and passes every check.
    Fit,
    /// It has begun. Either its executor holds the batch's lock, or that executor crashed.
    Unfinished(Vec<Step>),
    Finished(Vec<Step>),
}

impl Executor {
    pub(super) fn judge(
        &self,
        database: &Transaction<'_>,
        batch_id: &str,
        requests: &[ActionRequest],
    ) -> Result<Verdict, StoreError> {
        // A batch that has run is reported with its stored result, whatever the policy says now.
        let known = store::steps(database, batch_id)?;
        if !known.is_empty() {
            // It may have been journalled by an executor that knew no credential.
            let matches = |(step, request): (&Step, &ActionRequest)| {
                step.request == request.concealed || step.request == request.json()
            };
            let is_same = known.len() == requests.len() && known.iter().zip(requests).all(matches);
            let is_unfinished = known.iter().any(|step| step.status == StepStatus::Running);
            return Ok(match (is_same, is_unfinished) {
                (false, _) => Verdict::Refused(Refusal::ReusedId),
                (true, true) => Verdict::Unfinished(known),
                (true, false) => Verdict::Finished(known),
            });
        }
        let mut counts = BTreeMap::<_, u32>::new();
        for request in requests {
            if let Err(refusal) = self.check(request) {
                return Ok(Verdict::Refused(refusal));
            }
            *counts.entry(request.action()).or_default() += 1;
        }
        for (action, asked) in counts {
            if let Err(refusal) = self.afford(action, store::spent(database, action)?, asked) {
                return Ok(Verdict::Refused(refusal));
            }
        }
        Ok(Verdict::Fit)
    }

    fn check(&self, request: &ActionRequest) -> Result<(), Refusal> {
        let (line, action) = (request.line, one_line(request.action(), DETAIL_CHARS));
        let Some(registered) = self.actions.get(request.action()) else {
            return Err(Refusal::UnknownAction { line, action });
        };
        let checked =
            panics::catch(|| registered.check(request).map_err(|error| error.to_string()));
        checked.unwrap_or_else(|_| Err("its check panicked".to_owned())).map_err(|problem| {
            Refusal::Invalid { line, action, problem: one_line(&problem, DETAIL_CHARS) }
        })
    }

    fn afford(&self, action: &str, spent: u32, asked: u32) -> Result<(), Refusal> {
        let (caps, action) = (self.caps_of(action), action.to_owned());
        match caps.per_batch {
            Some(cap) if asked > cap => Err(Refusal::BatchCap { action, cap, asked }),
            _ if spent.saturating_add(asked) > caps.per_day => {
                Err(Refusal::DailyCap { action, cap: caps.per_day, spent, asked })
            }
            _ => Ok(()),
        }
    }
}
