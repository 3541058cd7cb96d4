//! The workflow `seats_pipeline`.
//!
//! Stored histories replay through this code, so a change to what it schedules needs a patch marker.
#![expect(missing_docs, missing_debug_implementations, reason = "what the SDK's macros generate")]

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use seats_core::pipeline::{PacketSpec, Report};
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult, WorkflowTermination,
};

use super::activities::{Answer, Pipelines, final_failure};
use super::host_queue;
use super::locate::{Holding, find_host};
use super::request::PipelineRequest;
use crate::heartbeat;
use crate::input::Input;
use crate::refusal::setup;

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// The workflow `seats_pipeline`. Its input is a pipeline file as JSON, and its result is the last
/// [`PipelineStatus`], whether every phase is done or the pipeline has stopped short.
///
/// It answers the query `status`. The signals `approve` and `deny` take a question's id; only the
/// denial of a lone question can go without.
///
/// ```no_run
/// # use seats_temporal::{Input, PipelineWorkflow};
/// # async fn example(client: temporalio_client::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let pipeline = client.get_workflow_handle::<PipelineWorkflow>("issue-12");
/// let status = pipeline.query(PipelineWorkflow::status, (), Default::default()).await?;
/// if status.report.is_some_and(|report| report.questions.len() == 1) {
///     pipeline.signal(PipelineWorkflow::deny, Input::default(), Default::default()).await?;
/// }
/// # Ok(())
/// # }
/// ```
#[workflow]
#[derive(Debug, Default)]
pub struct PipelineWorkflow {
    status: PipelineStatus,
    answers: Vec<Answer>,
}

/// Where a pipeline stands. As JSON, the report's keys are at the top.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PipelineStatus {
    /// The host that has the work tree, once it is found.
    pub host: Option<String>,
    /// The latest report, once the pipeline has had its first tick.
    #[serde(flatten)]
    pub report: Option<Report>,
    /// Why the latest `approve` or `deny` had no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered: Option<String>,
}

#[workflow_methods]
impl PipelineWorkflow {
    #[run(name = "seats_pipeline")]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        input: Input,
    ) -> WorkflowResult<PipelineStatus> {
        let checked = input.parse().and_then(|request: PipelineRequest| {
            request.check()?;
            Ok((heartbeat::timeout(request.heartbeat)?, request))
        });
        let (silence, request) = checked.map_err(|why| final_failure(&why))?;
        let host = match request.host.clone() {
            Some(host) => host,
            None => locate(ctx, &request).await?,
        };
        let on_host = |retries| {
            let mut options = heartbeat::options(silence, retries);
            options.task_queue = Some(host_queue(ctx.task_queue(), &host));
            options
        };
        ctx.state_mut(|this| this.status.host = Some(host.clone()));

        // A lost host is waited for, since no other has the work tree.
        let for_ever = RetryPolicy::builder().maximum_interval(LONGEST_BACKOFF).build();
        if request.resume {
            let options = on_host(for_ever.clone());
            let resumed = ctx.execute_activity(Pipelines::resume, request.clone(), options).await;
            resumed.map_err(|error| ending(ctx, reason(&error)))?;
        }
        let drive = ctx.execute_activity(Pipelines::drive, request.clone(), on_host(for_ever));
        // An answer that came twice could allow a later request that looks the same.
        let once = on_host(RetryPolicy::builder().maximum_attempts(1).build());
        let driven = match select(pin!(drive), pin!(pass_on_answers(ctx, &request, once))).await {
            Either::Left((driven, _)) => driven,
            Either::Right(((), cancelled)) => cancelled.await,
        };
        let report = driven.map_err(|error| ending(ctx, reason(&error)))?;
        Ok(ctx.state_mut(|this| {
            this.status.report = Some(report);
            this.status.clone()
        }))
    }

    #[query]
    pub fn status(&self, _: &WorkflowContextView) -> PipelineStatus {
        self.status.clone()
    }

    #[signal]
    pub fn approve(&mut self, _: &mut SyncWorkflowContext<Self>, question: Input) {
        self.take_answer(question, true);
    }

    #[signal]
    pub fn deny(&mut self, _: &mut SyncWorkflowContext<Self>, question: Input) {
        self.take_answer(question, false);
    }

    #[signal]
    fn seats_report(&mut self, _: &mut SyncWorkflowContext<Self>, report: Input) {
        self.status.report = serde_json::from_value(report.0).ok().or(self.status.report.take());
    }
}

impl PipelineWorkflow {
    fn take_answer(&mut self, Input(input): Input, allows: bool) {
        let waiting = self.status.report.as_ref().map_or(&[][..], |report| &report.questions);
        let question = match (serde_json::from_value::<Option<String>>(input), waiting) {
            (Ok(Some(id)), _) if waiting.iter().any(|question| question.id == id) => Ok(id),
            // Without an id, a signal that came late could allow a request that nobody saw.
            (Ok(None), [only]) if !allows => Ok(only.id.clone()),
            (Ok(None), [_, ..]) => Err("give the request's id"),
            (Ok(_), _) => Err("no such request is waiting for an answer"),
            (Err(_), _) => Err("the input must be a request's id, as a JSON string"),
        };
        self.status.unanswered = question.as_ref().err().map(ToString::to_string);
        self.answers.extend(question.map(|question| Answer { question, allows }));
    }
}

async fn locate(
    ctx: &WorkflowContext<PipelineWorkflow>,
    request: &PipelineRequest,
) -> WorkflowResult<String> {
    let PacketSpec { repository, id, .. } = &request.packet;
    let lacking = match find_host(ctx, repository, id).await {
        (_, Holding::Nothing) => format!("the work tree `{}`", repository.display()),
        (_, Holding::WorkTree) if request.resume => format!("begun the packet `{id}`"),
        (host, _) => return Ok(host),
    };
    Err(ending(ctx, format!("no host that was asked has {lacking}; set `host`")))
}

fn ending(ctx: &WorkflowContext<PipelineWorkflow>, problem: String) -> WorkflowTermination {
    match ctx.cancellation_token().is_cancelled() {
        true => WorkflowTermination::cancelled(),
        false => final_failure(&setup(problem)).into(),
    }
}

/// What the activity said, without the "Activity task failed" around it.
fn reason(error: &ActivityExecutionError) -> String {
    error.cause().map_or(error.to_string(), |cause| cause.failure().message.clone())
}

/// Returns once the workflow is cancelled.
async fn pass_on_answers(
    ctx: &WorkflowContext<PipelineWorkflow>,
    request: &PipelineRequest,
    options: ActivityOptions,
) {
    while ctx.wait_condition(|this| !this.answers.is_empty()).await.is_ok() {
        let input = (request.clone(), ctx.state_mut(|this| this.answers.remove(0)));
        if let Err(error) = ctx.execute_activity(Pipelines::answer, input, options.clone()).await {
            ctx.state_mut(|this| this.status.unanswered = Some(reason(&error)));
        }
    }
}
