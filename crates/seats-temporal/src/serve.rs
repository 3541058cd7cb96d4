//! The Temporal workers that one host needs.

use std::error::Error;
use std::pin::pin;

use futures::future::try_join_all;
use temporalio_client::Client;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::host::Host;
use crate::pipeline::{self, PipelineWorkflow, Pipelines};
use crate::run::RunWorkflow;

/// For tasks that start no agent, or that wait for their turn by themselves.
const PLENTY: usize = 1000;

/// A Temporal worker could not start, or failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot serve the task queue: {0}; check the server and its namespace")]
pub struct ServeError(#[source] Box<dyn Error + Send + Sync>);

fn failed(error: impl Error + Send + Sync + 'static) -> ServeError {
    ServeError(error.into())
}

impl Host {
    /// Serves `seats_run` and `seats_pipeline` on a task queue. Only a host with a
    /// [state folder](Self::state_folder) takes a pipeline's work.
    ///
    /// Once `shutdown` completes it takes no more work, and returns when its runs have ended. A run
    /// that it had to stop fails as `exited`, which Temporal may retry.
    pub async fn serve(
        self,
        runtime: &Runtime,
        client: Client,
        task_queue: &str,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), ServeError> {
        let queue = |name: String, activities| {
            WorkerOptions::new(name).tuner(slots(activities)).graceful_shutdown_period(self.drain)
        };
        let shared = queue(task_queue.to_owned(), self.max_runs.get().into())
            .register_activities(self.clone())
            .register_workflow::<RunWorkflow>()
            .and_then(|options| options.register_workflow::<PipelineWorkflow>());
        let mut options = vec![shared.map_err(failed)?.build()];
        if let Some(pipelines) = Pipelines::of(&self) {
            // With one poll each, hosts are asked in turn.
            let search = queue(pipeline::search_queue(task_queue), PLENTY)
                .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1));
            let own = queue(pipeline::host_queue(task_queue, &self.name), PLENTY);
            options.push(search.register_activities(pipelines.locator.clone()).build());
            options.push(own.register_activities(pipelines).build());
        }

        let start = |options| Worker::new(runtime, client.clone(), options).map_err(failed);
        let mut workers = options.into_iter().map(start).collect::<Result<Vec<_>, _>>()?;
        let stops: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
        let mut serving = pin!(try_join_all(workers.iter_mut().map(Worker::run)));
        let served = tokio::select! {
            served = &mut serving => served,
            () = shutdown => {
                stops.iter().for_each(|stop| stop());
                serving.await
            }
        };
        served.map(drop).map_err(failed)
    }
}

fn slots(activities: usize) -> TunerHolder {
    TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(activities))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(PLENTY))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(PLENTY))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(PLENTY))
        .build()
}
