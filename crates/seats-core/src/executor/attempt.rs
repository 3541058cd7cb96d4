//! Runs one request's action, within its time limit.

use std::pin::Pin;

use futures_util::FutureExt;
use futures_util::future::MaybeDone;
use tokio::time::timeout;

use super::Executor;
use super::outcome::{DETAIL_CHARS, StepStatus};
use super::request::{ActionRequest, CutShort};
use crate::support::panics;
use crate::support::text::one_line;

/// Completes when the host ends the batch, and may be polled again after that.
pub(super) type Stop<'a, F> = Pin<&'a mut MaybeDone<F>>;

impl Executor {
    /// Returns the request's status and detail, once nothing is left of the runs that it began.
    pub(super) async fn attempt(
        &self,
        request: &ActionRequest,
        mut stop: Stop<'_, impl Future<Output = ()>>,
    ) -> (StepStatus, Option<String>) {
        if stop.as_mut().now_or_never().is_some() {
            return (StepStatus::Skipped, Some("the batch was cancelled".to_owned()));
        }
        let ending = tokio::select! {
            biased;
            ending = panics::catch_async(self.apply(request)) => {
                ending.unwrap_or_else(|_| Err((StepStatus::Failed, "the action panicked".into())))
            }
            () = stop => Err((StepStatus::Unknown, "it was cancelled".to_owned())),
        };
        let may_be_running = request.runs.stop().await.iter().any(|run| run.may_be_running);
        let Err((status, mut detail)) = ending else { return (StepStatus::Done, None) };
        if may_be_running {
            detail.insert_str(0, "its processes may still be running; ");
        }
        (status, Some(one_line(&self.secrets.conceal(&detail), DETAIL_CHARS)))
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), (StepStatus, String)> {
        let action = &self.actions[request.action()];
        let limit = self.caps_of(request.action()).time_limit;
        let limit = limit.unwrap_or_else(|| action.time_limit());
        match timeout(limit, action.apply(request)).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) if error.is::<CutShort>() => {
                Err((StepStatus::Unknown, error.to_string()))
            }
            Ok(Err(error)) => Err((StepStatus::Failed, error.to_string())),
            Err(_) => Err((StepStatus::Unknown, format!("it was stopped after {limit:?}"))),
        }
    }
}
