//! What a host does for a pipeline.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use seats_adapters::GitWorkspace;
use seats_core::pipeline::{Pipeline, PipelineError, Report, Workspace};
use seats_core::{Decision, Failure, Journal, Task, unblock};
use serde::{Deserialize, Serialize};
use temporalio_client::{UntypedSignal, UntypedWorkflow, WorkflowSignalOptions};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;

use super::locate::{Locator, claim};
use super::request::PipelineRequest;
use crate::heartbeat::{Heartbeats, Interruption};
use crate::host::Host;
use crate::refusal::setup;
use crate::request::RunRequest;

const INTERVAL: Duration = Duration::from_secs(2);

/// A person's answer to one question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(super) question: String,
    pub(super) allows: bool,
}

pub(crate) struct Pipelines {
    host: Host,
    pub(crate) locator: Locator,
    /// The limit is not on the queue, where a waiting pipeline would keep out its own answer.
    slots: Semaphore,
}

#[activities]
impl Pipelines {
    /// Ticks until the pipeline is done, or has stopped for anything but an approval.
    #[activity(name = "seats_pipeline_drive")]
    pub(crate) async fn drive(
        self: Arc<Self>,
        activity: ActivityContext,
        request: PipelineRequest,
    ) -> Result<Report, ActivityError> {
        let mut heartbeats = Heartbeats::of(&activity).map_err(refusal)?;
        let pipeline = self.open(&request, heartbeats.timeout, true).await.map_err(refusal)?;
        let reports = watch::Sender::new(None);
        let mut slot = None;
        let ticking = async {
            slot = Some(self.slots.acquire().await);
            tick_to_the_end(&pipeline, &reports).await
        };
        let state = || reports.borrow().as_ref().map(|report| (report.phase.clone(), report.state));
        let why = tokio::select! {
            report = ticking => return report.map_err(|error| refusal(setup(error.to_string()))),
            why = heartbeats.keep_beating(state) => why,
            never = tell_workflow(&activity, reports.subscribe()) => match never {},
        };
        // A worker that this fails to stop is one that the next tick finds, by the journal.
        if slot.is_some() {
            pipeline.halt().await.ok();
        }
        Err(interrupted(why))
    }

    #[activity(name = "seats_pipeline_answer")]
    pub(crate) async fn answer(
        self: Arc<Self>,
        activity: ActivityContext,
        request: PipelineRequest,
        answer: Answer,
    ) -> Result<(), ActivityError> {
        let decision = if answer.allows { Decision::Allow } else { Decision::Deny };
        let answer = async |pipeline: Pipeline| pipeline.answer(&answer.question, decision).await;
        self.briefly(&activity, &request, answer).await
    }

    #[activity(name = "seats_pipeline_resume")]
    pub(crate) async fn resume(
        self: Arc<Self>,
        activity: ActivityContext,
        request: PipelineRequest,
    ) -> Result<(), ActivityError> {
        let resume = async |pipeline: Pipeline| match pipeline.resume().await {
            Err(PipelineError::NothingToDo(_)) => Ok(()),
            resumed => resumed,
        };
        self.briefly(&activity, &request, resume).await
    }
}

impl Pipelines {
    /// `None` for a host with nowhere to keep journals.
    pub(crate) fn of(host: &Host) -> Option<Self> {
        let slots = Semaphore::new(host.max_pipelines.get().into());
        let locator = Locator { host: host.name.clone(), state: host.state.clone()? };
        Some(Self { locator, host: host.clone(), slots })
    }

    /// Does one thing to the pipeline, for as long as the server waits to hear of it.
    async fn briefly<F: Future<Output = Result<(), PipelineError>>>(
        &self,
        activity: &ActivityContext,
        request: &PipelineRequest,
        act: impl FnOnce(Pipeline) -> F,
    ) -> Result<(), ActivityError> {
        let mut heartbeats = Heartbeats::of(activity).map_err(refusal)?;
        heartbeats.beat(()).await.map_err(interrupted)?;
        let silence = heartbeats.timeout;
        let acting = async {
            act(self.open(request, silence, false).await?)
                .await
                .map_err(|error| setup(error.to_string()))
        };
        tokio::select! {
            acted = acting => acted.map_err(refusal),
            why = heartbeats.keep_beating(|| ()) => Err(interrupted(why)),
        }
    }

    async fn open(
        &self,
        request: &PipelineRequest,
        silence: Duration,
        starts_workers: bool,
    ) -> Result<Pipeline, Failure> {
        request.gates().try_for_each(|gate| self.host.check_gate(gate))?;
        let given = &request.packet.repository;
        let unusable = |error| setup(format!("cannot use `{}`: {error}", given.display()));
        let state = self.locator.folder(given).await.map_err(unusable)?;
        let workspace = GitWorkspace::open(given, state.join("snapshots")).await;
        let workspace = workspace.map_err(unusable)?;

        let worker = RunRequest { cwd: Some(workspace.folder().into()), ..request.worker.clone() };
        let (adapter, policy) = (self.host.adapter(&worker)?, worker.policy(silence)?);
        let fallback = worker.handed_off().map(|other| self.host.adapter(&other)).transpose()?;
        if let Some(servers) = &worker.mcp
            && workspace.is_in_reach(&workspace.folder().join(servers)).await.map_err(unusable)?
        {
            return Err(setup(
                "`mcp` must be outside the repository, since it names programs to start",
            ));
        }
        let template = match worker.task().await {
            Err(_) if !starts_workers => Task::default(),
            template => template?,
        };
        let journal = Journal::open(&state).await.map_err(|error| setup(error.to_string()))?;
        let file = claim(&state, &request.packet.id);
        let claimed = unblock(|| std::fs::write(file, "")).await.flatten();
        claimed
            .map_err(|error| setup(format!("cannot write in `{}`: {error}", state.display())))?;
        let pipeline = Pipeline::new(request.plan(), workspace, journal, adapter);
        let pipeline = pipeline.map_err(|error| setup(error.to_string()))?;
        let mut pipeline = pipeline.template(template).policy(policy);
        if let Some(fallback) = fallback {
            pipeline = pipeline.fallback(fallback);
        }
        if let Some(listing) = &self.host.listing {
            pipeline = pipeline.listed(listing.clone());
        }
        Ok(pipeline)
    }
}

async fn tick_to_the_end(
    pipeline: &Pipeline,
    reports: &watch::Sender<Option<Report>>,
) -> Result<Report, PipelineError> {
    let publish = |report: &Report| {
        reports.send_if_modified(|last| last.replace(report.clone()).as_ref() != Some(report));
    };
    pipeline.run_through_approvals(INTERVAL, publish).await
}

/// Sends each new report, or the newest of those that came while one was on its way.
async fn tell_workflow(
    activity: &ActivityContext,
    mut reports: watch::Receiver<Option<Report>>,
) -> Infallible {
    let workflow = activity.workflow_handle::<UntypedWorkflow>();
    while let (Some(workflow), Ok(())) = (&workflow, reports.changed().await) {
        let report = RawValue::from_value(&*reports.borrow(), &PayloadConverter::default());
        let signal = UntypedSignal::new("seats_report");
        if let Err(error) = workflow.signal(signal, report, WorkflowSignalOptions::default()).await
        {
            tracing::warn!(%error, "a pipeline's report did not reach its workflow");
            sleep(INTERVAL).await;
            reports.mark_changed();
        }
    }
    std::future::pending().await
}

fn interrupted(why: Interruption) -> ActivityError {
    match why {
        Interruption::Cancelled => ActivityError::cancelled(),
        _ => Failure::from(why).into(),
    }
}

/// Only a person can mend it, so it is not retried.
fn refusal(why: Failure) -> ActivityError {
    ActivityError::application(final_failure(&why))
}

pub(super) fn final_failure(why: &Failure) -> ApplicationFailure {
    let failure = ApplicationFailure::builder(why.detail()).type_name(why.kind().name().to_owned());
    failure.non_retryable(true).build()
}
