//! What a host does for a pipeline.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use seats_adapters::GitWorkspace;
use seats_core::pipeline::{Pipeline, PipelineError, Report, Workspace};
use seats_core::{Decision, Failure, Journal, State};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use temporalio_client::{UntypedSignal, UntypedWorkflow, WorkflowSignalOptions};
use temporalio_common::data_converters::{PayloadConverter, RawValue};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;

use super::request::PipelineRequest;
use crate::heartbeat::{Heart, Interruption};
use crate::host::Host;
use crate::refusal::setup;
use crate::request::RunRequest;

const INTERVAL: Duration = Duration::from_secs(2);

/// Answers with its host's name if that has the work tree.
pub(crate) struct Locator(pub(crate) String);

#[activities]
impl Locator {
    #[activity(name = "seats_pipeline_locate")]
    pub(crate) async fn locate(
        self: Arc<Self>,
        _: ActivityContext,
        repository: PathBuf,
    ) -> Result<String, ActivityError> {
        tokio::fs::metadata(repository.join(".git")).await?;
        Ok(self.0.clone())
    }
}

/// A person's answer to one question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(super) question: String,
    pub(super) allows: bool,
}

pub(crate) struct Pipelines {
    host: Host,
    state: PathBuf,
    /// The limit is not on the queue, where a waiting pipeline would keep out its own answer.
    turns: Semaphore,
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
        let mut heart = Heart::of(&activity).map_err(refusal)?;
        let pipeline = self.open(&request, heart.timeout).await.map_err(refusal)?;
        let reports = watch::Sender::new(None);
        let mut turn = None;
        let ticking = async {
            turn = Some(self.turns.acquire().await);
            let resumes = request.resume && activity.info().attempt == 1;
            tick_to_the_end(&pipeline, resumes, &reports).await
        };
        let state = || reports.borrow().as_ref().map(|report| (report.phase.clone(), report.state));
        let why = tokio::select! {
            report = ticking => return report.map_err(|error| refusal(setup(error.to_string()))),
            why = heart.keep_beating(state) => why,
            never = tell_workflow(&activity, reports.subscribe()) => match never {},
        };
        // A worker that this fails to stop is one that the next tick finds, by the journal.
        if turn.is_some() {
            pipeline.halt().await.ok();
        }
        Err(match why {
            Interruption::Cancelled => ActivityError::cancelled(),
            _ => Failure::from(why).into(),
        })
    }

    #[activity(name = "seats_pipeline_answer")]
    pub(crate) async fn answer(
        self: Arc<Self>,
        activity: ActivityContext,
        request: PipelineRequest,
        answer: Answer,
    ) -> Result<(), ActivityError> {
        let decision = if answer.allows { Decision::Allow } else { Decision::Deny };
        let pipeline = self.open(&request, Heart::of(&activity)?.timeout).await?;
        Ok(pipeline.answer(&answer.question, decision).await?)
    }
}

impl Pipelines {
    /// `None` for a host with nowhere to keep journals.
    pub(crate) fn of(host: &Host) -> Option<Self> {
        let turns = Semaphore::new(host.max_pipelines.get().into());
        Some(Self { state: host.state.clone()?, host: host.clone(), turns })
    }

    async fn open(
        &self,
        request: &PipelineRequest,
        silence: Duration,
    ) -> Result<Pipeline, Failure> {
        request.gates().try_for_each(|gate| self.host.check_gate(gate))?;
        let given = &request.packet.repository;
        let unusable = |error| setup(format!("cannot use `{}`: {error}", given.display()));
        let repository = tokio::fs::canonicalize(given).await.map_err(unusable)?;
        // Where `seats pipeline` looks by default, so that it can show the same journal.
        let name = Sha256::digest(repository.as_os_str().as_encoded_bytes());
        let state = self.state.join(format!("pipelines/{name:.16x}"));
        let workspace = GitWorkspace::open(repository, state.join("snapshots")).await;
        let workspace = workspace.map_err(unusable)?;

        let worker = RunRequest { cwd: Some(workspace.folder().into()), ..request.worker.clone() };
        let (adapter, policy) = (self.host.adapter(&worker)?, worker.policy(silence)?);
        let fallback = worker.handed_off().map(|other| self.host.adapter(&other)).transpose()?;
        let journal = Journal::open(state).await.map_err(|error| setup(error.to_string()))?;
        let pipeline = Pipeline::new(request.plan(), workspace, journal, adapter);
        let pipeline = pipeline.map_err(|error| setup(error.to_string()))?.policy(policy);
        Ok(fallback.into_iter().fold(pipeline, Pipeline::fallback))
    }
}

async fn tick_to_the_end(
    pipeline: &Pipeline,
    resumes: bool,
    reports: &watch::Sender<Option<Report>>,
) -> Result<Report, PipelineError> {
    if resumes {
        match pipeline.resume().await {
            Ok(()) | Err(PipelineError::NothingToDo(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let publish = |report: &Report| {
        reports.send_if_modified(|last| last.replace(report.clone()).as_ref() != Some(report));
    };
    loop {
        let report = pipeline.run(INTERVAL, publish).await?;
        if report.state != State::WaitingApproval {
            return Ok(report);
        }
        sleep(INTERVAL).await;
    }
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

/// Only a person can mend it, so it is not retried.
fn refusal(why: Failure) -> ActivityError {
    ActivityError::application(final_failure(&why))
}

pub(super) fn final_failure(why: &Failure) -> ApplicationFailure {
    let failure = ApplicationFailure::builder(why.detail()).type_name(why.kind().name().to_owned());
    failure.non_retryable(true).build()
}
