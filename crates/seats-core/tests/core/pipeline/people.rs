//! Approvals, resuming and edits.

use seats_core::Decision::{Allow, Deny};
use seats_core::pipeline::PipelineError;
use seats_core::{Approval, Control, Decision, Event, Request};

use super::*;
use crate::support::{ask, command, delta};

fn asking(lines: &[&str]) -> Scripted {
    let script =
        lines.iter().fold(turn(), |script, line| script.event(ask(line, line)).await_control());
    Scripted::new(script.sleep(secs(3)).reply("done"))
}

fn answer(id: &str, decision: Decision) -> Control {
    Control::Answer { id: id.into(), decision }
}

#[tokio::test(start_paused = true)]
async fn a_live_worker_waits_for_its_answer_off_the_clock() {
    for decision in [Allow, Deny] {
        let rig = Rig::new(plan(&["impl"]), asking(&["curl"]));
        let report = rig.run().await;
        assert_stopped(&report, State::WaitingApproval, "curl");
        assert_eq!(report.action, TickAction::Escalate);

        sleep(secs(10 * WINDOW)).await;
        assert!(rig.pipeline.answer("another", decision).await.is_err());
        rig.pipeline.answer(&report.questions[0].id, decision).await.unwrap();
        assert_eq!(rig.run_signed().await.state, State::Done);
        assert_eq!((rig.agent.controls(), rig.briefs().len()), (vec![answer("curl", decision)], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_answered_worker_has_the_rest_of_its_wall_clock() {
    let busy = turn().event(ask("curl", "curl")).await_control().every(secs(1), delta("a"));
    let rig = Rig::new(plan(&["impl"]), Scripted::new(busy));
    let report = rig.run().await;
    sleep(secs(10 * WINDOW)).await;
    rig.pipeline.answer(&report.questions[0].id, Allow).await.unwrap();
    sleep(secs(4 * WINDOW)).await;
    assert_eq!(rig.agent.live_workers(), 1);
    sleep(secs(2 * WINDOW)).await;
    assert_eq!(rig.agent.live_workers(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_halted_workers_answer_goes_to_the_next() {
    for decision in [Allow, Deny] {
        let rig = Rig::new(plan(&["impl"]), asking(&["curl"]));
        rig.run().await;
        rig.pipeline.halt().await.unwrap();
        let report = rig.run().await;
        assert_eq!((report.state, rig.agent.live_workers()), (State::WaitingApproval, 0));

        rig.pipeline.answer(&report.questions[0].id, decision).await.unwrap();
        rig.pipeline.tick().await.unwrap();
        assert_eq!(rig.run_signed().await.state, State::Done);
        assert_eq!(rig.agent.controls().last(), Some(&answer("curl", decision)));
        assert_eq!(rig.briefs().len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn prohibited_overrides_allow() {
    let plan = plan(&["impl"]).allow(["git"]).prohibited(["git push", "Don't touch CI"]);
    let rig = Rig::new(plan, asking(&["git status", "git push"]));
    assert_stopped(&rig.run().await, State::WaitingApproval, "git push");
    assert_eq!(rig.agent.controls(), [answer("git status", Allow)]);
}

#[tokio::test(start_paused = true)]
async fn resume_goes_on_from_the_phase_once_the_cause_is_mended() {
    let rig = Rig::new(plan(&["impl", "review"]).write(["src/**"]), Scripted::new(works()));
    let stray_in_review = |report: &Report| match report.phase.as_str() {
        "review" => rig.change(&["Makefile"]),
        _ => sign(&rig.agent),
    };
    assert_stopped(&rig.run_with(stray_in_review).await, State::BlockedScope, "Makefile");
    rig.pipeline.resume().await.unwrap();
    assert_stopped(&rig.run_signed().await, State::BlockedScope, "Makefile");

    rig.change(&[]);
    rig.pipeline.resume().await.unwrap();
    assert_eq!(rig.run_signed().await.state, State::Done);
    assert_eq!(rig.briefs().iter().filter(|brief| brief.contains("Do impl")).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_noticed_and_resume_accepts_it_if_finished_phases_stay_first() {
    let mut rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
    rig.run_signed().await;

    rig.edit(plan(&["design", "impl"]));
    assert!(matches!(rig.pipeline.resume().await, Err(PipelineError::Edited(_))));

    rig.edit(plan(&["impl", "review"]));
    assert!(matches!(rig.pipeline.tick().await, Err(PipelineError::Edited(_))));
    rig.pipeline.resume().await.unwrap();
    assert_eq!((rig.run_signed().await.state, rig.briefs().len()), (State::Done, 2));
}

#[tokio::test(start_paused = true)]
async fn a_widened_grant_counts_only_once_a_person_resumes() {
    let mut rig = Rig::new(plan(&["impl"]).write(["src/**"]), Scripted::new(works()));
    rig.start().await;
    rig.change(&["pipeline.toml"]);
    rig.edit(plan(&["impl"]).write(["**"]));
    let refusal = rig.pipeline.tick().await.unwrap_err().to_string();
    assert!(refusal.starts_with("the grant was edited"), "{refusal}");

    rig.pipeline.resume().await.unwrap();
    assert_eq!(rig.run_signed().await.state, State::Done);
}

#[tokio::test(start_paused = true)]
async fn no_worker_goes_on_under_a_grant_that_was_narrowed() {
    let mut rig = Rig::new(plan(&["impl"]).allow(["git"]), Scripted::new(turn().hang()));
    rig.start().await;
    rig.edit(plan(&["impl"]).allow(["git status"]));
    rig.pipeline.resume().await.unwrap();
    rig.start().await;

    let attempts = rig.agent.attempts();
    let may_push = attempts.iter().map(|one| one.task.grant().allows(&command("git push"), "."));
    assert!(may_push.eq([true, false]));
    assert_eq!(rig.agent.live_workers(), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_on_another_branch_until_the_plan_names_it() {
    let mut rig = Rig::new(plan(&["impl"]), Scripted::new(works()));
    rig.run().await;
    *rig.repository.branch.lock().unwrap() = "other";
    rig.pipeline.resume().await.unwrap();
    let refusal = rig.pipeline.tick().await.unwrap_err().to_string();
    assert!(refusal.contains("not on the branch `trunk`"), "{refusal}");
    assert_eq!(rig.briefs().len(), 1);

    rig.edit(plan(&["impl"]).branch("other"));
    rig.pipeline.resume().await.unwrap();
    assert_eq!(rig.run_signed().await.state, State::Done);
}

#[tokio::test(start_paused = true)]
async fn the_receipt_cannot_be_prohibited() {
    let write = |path: &str| {
        let request = Request::Write { paths: vec![path.into()] };
        Event::ApprovalRequested(Approval::new(path, request))
    };
    let script = turn().event(write(".seats/receipt-1.json")).await_control();
    let agent = Scripted::new(script.event(write("package.json")).hang());
    let rig = Rig::new(plan(&["impl"]).prohibited(["write:**/*.json"]), agent);
    assert_stopped(&rig.run().await, State::WaitingApproval, "package.json");
    assert_eq!(rig.agent.controls(), [answer(".seats/receipt-1.json", Allow)]);
}
