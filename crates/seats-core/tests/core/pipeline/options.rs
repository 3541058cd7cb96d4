//! The template's options reach every worker, and no gate.

use seats_core::Capability::{Instructions, Plan as Plans};
use seats_core::{Approval, Control, Decision, Grant, Inquiry, Request};

use super::*;

fn template() -> Task {
    let task = Task::new("unused").with_instructions("Be brief.").resuming("unused");
    task.in_folder("unused").with_grant(Grant::new(["rm"]).unwrap())
}

#[tokio::test(start_paused = true)]
async fn they_hold_through_a_restart_and_a_hand_off() {
    let agent = Scripted::new(turn().hang()).then(failing(FailureKind::Quota));
    let spare = Scripted::new(works()).with_capabilities([Instructions]);
    let rig = Rig::new(plan(&["impl"]), agent.with_capabilities([Instructions]))
        .with(|pipeline| pipeline.template(template()).fallback(spare.clone()));
    assert_eq!(rig.run_with(|_| sign(&spare)).await.state, State::Done);

    let attempts = [rig.agent.attempts(), spare.attempts()].concat();
    assert_eq!(attempts.len(), 3);
    for task in attempts.iter().map(|attempt| &attempt.task) {
        assert_eq!((task.instructions(), task.conversation_id()), (Some("Be brief."), None));
        assert_eq!(task.folder(), Some(rig.repository.folder()));
        assert!(task.prompt().contains("Do impl") && !task.prompt().contains("unused"));
        assert!(!task.grant().allows(&crate::support::command("rm"), "."));
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_if_the_fallback_would_lose_one() {
    let rig = Rig::new(plan(&["impl"]), Scripted::new(works()).with_capabilities([Instructions]))
        .with(|pipeline| pipeline.template(template()).fallback(Scripted::new(works())));
    let refusal = rig.pipeline.tick().await.unwrap_err().to_string();
    assert!(refusal.contains("cannot take instructions"), "{refusal}");
    assert!(rig.agent.attempts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_person_reads_a_proposed_plan_and_accepts_it() {
    let proposal = Approval::new("plan", Request::Other { description: "go ahead".into() })
        .with_inquiry(Inquiry::Plan { text: "Retry thrice.".into() });
    let script = turn().event(Event::ApprovalRequested(proposal)).await_control();
    let agent = Scripted::new(script.sleep(secs(3)).reply("done")).with_capabilities([Plans]);
    let rig = Rig::new(plan(&["impl"]), agent)
        .with(|pipeline| pipeline.template(Task::default().planning_first()));
    let report = rig.run().await;
    assert_stopped(&report, State::WaitingApproval, "Retry thrice.");

    rig.pipeline.answer(&report.questions[0].id, Decision::Allow).await.unwrap();
    assert_eq!(rig.run_signed().await.state, State::Done);
    let accepted = Control::Answer { id: "plan".into(), decision: Decision::Allow };
    assert_eq!(rig.agent.controls(), [accepted]);
}
