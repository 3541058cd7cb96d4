//! Workflows that are under way must survive an upgrade of their workers.

use seats_temporal::{PipelineWorkflow, RunWorkflow};
use temporalio_client::WorkflowHistory;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

/// From `WorkflowHistory::to_json`. Add to these; never record one again.
const HISTORIES: [&str; 3] = [
    include_str!("histories/run.json"),
    include_str!("histories/failed.json"),
    include_str!("histories/pipeline.json"),
];

#[tokio::test]
async fn stored_histories_still_replay() {
    let options = WorkflowReplayerOptions::new().register_workflow::<RunWorkflow>().unwrap();
    let options = options.register_workflow::<PipelineWorkflow>().unwrap();
    let replayer = WorkflowReplayer::new(options.build()).unwrap();
    for json in HISTORIES {
        replayer
            .replay_workflow(WorkflowHistory::from_json(json.as_bytes()).unwrap())
            .await
            .unwrap();
    }
}
