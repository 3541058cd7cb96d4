//! What a supervising agent can do to a pipeline.

use seats_core::Capability;
use seats_core::executor::{Caps, Executor, Mode};

use super::*;
use crate::executor::block;

/// The exit code of one request.
async fn ask(rig: &Rig, batch: &str, action: &str) -> u8 {
    let executor = Executor::new(rig.journal.clone(), Mode::Apply).cap(action, Caps::UNLIMITED);
    executor.register_pipeline("retries", rig.pipeline.clone());
    let line = json!({"action": action, "pipeline": "retries", "reason": "it is slow"});
    executor.execute(batch, &block(&line.to_string())).await.unwrap().exit_code()
}

#[tokio::test(start_paused = true)]
async fn a_worker_is_nudged_once_and_then_interrupted() {
    let agent = Scripted::new(turn().hang()).with_capabilities([Capability::Nudge]);
    let rig = Rig::new(plan(&["impl"]), agent);
    rig.start().await;
    assert_eq!(ask(&rig, "1", "nudge_pipeline").await, 0);
    sleep(secs(1)).await;
    assert_eq!(ask(&rig, "2", "nudge_pipeline").await, 4);
    assert_eq!((rig.agent.controls().len(), rig.agent.live_workers()), (1, 1));
    assert_eq!(ask(&rig, "3", "interrupt_pipeline").await, 0);
    assert_eq!(rig.agent.live_workers(), 0);
}

#[tokio::test(start_paused = true)]
async fn resuming_accepts_no_edit_of_the_plan() {
    let mut rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
    assert!(rig.run().await.has_stopped_short());
    rig.edit(plan(&["other"]));
    assert_eq!(ask(&rig, "1", "resume_pipeline").await, 4);
    rig.edit(plan(&["impl"]));
    assert_eq!(ask(&rig, "2", "resume_pipeline").await, 0);
    assert_eq!(rig.run_signed().await.state, State::Done);
}

#[tokio::test]
async fn only_a_registered_pipeline_is_offered_or_reached() {
    let rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
    let executor = Executor::new(rig.journal, Mode::Preview).cap("nudge_pipeline", Caps::UNLIMITED);
    let reply = block(r#"{"action": "nudge_pipeline", "pipeline": "retries"}"#);
    executor.register_pipeline("retries", rig.pipeline);
    assert!(executor.preamble().contains(r#"`pipeline` ("retries")"#));
    assert_eq!(executor.execute("1", &reply).await.unwrap().exit_code(), 0);

    executor.forget_pipeline("retries");
    assert!(executor.preamble().contains("`pipeline` (none at present)"));
    let said = executor.execute("1", &reply).await.unwrap().to_string();
    assert!(said.starts_with("refused: ") && said.ends_with("no pipeline is named `retries`"));
}
