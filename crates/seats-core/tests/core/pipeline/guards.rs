//! No stop is reported that did not happen, and no window is lost.

use seats_core::pipeline::PipelineError;
use seats_core::pipeline::TickAction::{Escalate, Restart, Start};
use seats_core::{Capability, Warning};
use tokio::time::Instant;

use super::*;

#[tokio::test(start_paused = true)]
async fn halt_fails_if_the_worker_is_not_seen_to_end() {
    let rig = Rig::new(plan(&["impl"]), Scripted::new(turn().hang()));
    let (runner, runtime) = (rig.pipeline.clone(), tokio::runtime::Handle::current());
    let rig = rig.with(|pipeline| {
        pipeline.detach_with(move || {
            let runner = runner.clone();
            // It is no longer polled, as if it were suspended, but keeps its worker.
            runtime.spawn(async move {
                let mut serving = Box::pin(runner.serve());
                timeout(secs(1), &mut serving).await.ok();
                std::future::pending::<()>().await;
            });
            Ok(())
        })
    });
    rig.start().await;
    sleep(secs(1)).await;
    assert!(matches!(rig.pipeline.halt().await, Err(PipelineError::NotStopped(_))));
    assert_eq!(rig.agent.live_workers(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_nudge_during_start_up_hides_no_stall() {
    let agent = Scripted::new(Script::new().hang()).with_capabilities([Capability::Interrupt]);
    let rig = Rig::new(plan(&["impl"]), agent)
        .with(|pipeline| pipeline.policy(StallPolicy::default().startup(secs(WINDOW))));
    rig.start().await;
    rig.pipeline.nudge().await.unwrap();
    assert_stopped(&rig.run().await, State::Stalled, "stalled again");
    assert_eq!(rig.actions().await, [Start, Restart, Escalate]);
}

#[tokio::test(start_paused = true)]
async fn a_nudge_during_start_up_arrives_once_the_turn_has_begun() {
    let script = Script::new().sleep(secs(5)).event(Event::TurnStarted).await_control();
    let agent = Scripted::new(script.hang()).with_capabilities([Capability::Interrupt]);
    let rig = Rig::new(plan(&["impl"]), agent);
    rig.start().await;
    rig.pipeline.nudge().await.unwrap();
    sleep(secs(6)).await;
    assert_eq!(rig.agent.controls().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_gate_has_the_agents_tool_window_though_none_is_set() {
    let plan = plan(&[]).phase(Phase::new("impl", "").gate("hang"));
    let rig = Rig::new(plan, Scripted::new(works()))
        .with(|pipeline| pipeline.policy(StallPolicy::default()));
    let began = Instant::now();
    let report = rig.pipeline.run(secs(60), |_| sign(&rig.agent)).await.unwrap();
    assert_stopped(&report, State::BlockedGate, "stuck");
    assert!((secs(15 * 60)..secs(17 * 60)).contains(&began.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn a_literal_prompt_is_for_the_worker_and_not_its_gates() {
    let agent = Scripted::new(works()).with_capabilities([Capability::LiteralPrompt]);
    let rig = Rig::new(plan(&["impl"]), agent)
        .with(|pipeline| pipeline.policy(StallPolicy::default().literal_prompt(true)));
    assert_eq!(rig.run_signed().await.state, State::Done);
    assert!(rig.agent.attempts()[0].task.has_literal_prompt());
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_ends_on_another_branch_is_not_done() {
    let rig = Rig::new(plan(&[]).phase(Phase::new("impl", "")), Scripted::new(works()));
    rig.start().await;
    *rig.repository.branch.lock().unwrap() = "side";
    assert_stopped(&rig.run_signed().await, State::BlockedScope, "ended on the branch `side`");
}

#[tokio::test(start_paused = true)]
async fn what_changes_after_the_worker_has_ended_is_not_held_against_it() {
    let rig = Rig::new(plan(&["impl"]).write(["src/**"]), Scripted::new(works()));
    rig.start().await;
    sign(&rig.agent);
    sleep(secs(5)).await;
    rig.change(&["docs/by-another-packet"]);
    assert_eq!(rig.run().await.state, State::Done);
}

#[tokio::test(start_paused = true)]
async fn the_receipts_folder_comes_back_but_never_through_a_link() {
    let rig = Rig::new(plan(&["impl"]), Scripted::new(turn().hang()));
    let folder = receipt_path(&rig.start().await).parent().unwrap().to_owned();
    fs::remove_dir_all(&folder).unwrap();
    sleep(secs(1)).await;
    assert_eq!(fs::read_to_string(folder.join(".gitignore")).unwrap(), "*\n");

    rig.pipeline.halt().await.unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    fs::remove_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(&elsewhere, &folder).unwrap();
    let refusal = rig.pipeline.tick().await.unwrap_err().to_string();
    assert!(refusal.ends_with("`.seats` is not a plain folder; remove it"), "{refusal}");
    assert_eq!(elsewhere.path().read_dir().unwrap().count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_workers_warning_is_in_the_report() {
    let warning = Event::Warning { warning: Warning::QuestionUnanswered, detail: "Which?".into() };
    let agent = Scripted::new(turn().event(warning).sleep(secs(3)).reply("done")).then(works());
    let report = Rig::new(plan(&["impl", "review"]), agent).run_signed().await;
    assert_eq!(serde_json::to_value(&report).unwrap()["warnings"], json!(["question_unanswered"]));
    assert_eq!(report.phases.iter().map(|it| it.warnings.len()).collect::<Vec<_>>(), [1, 0]);
}

#[cfg(feature = "turns")]
#[tokio::test(start_paused = true)]
async fn each_attempt_has_a_turn_line_that_says_how_it_went() {
    use seats_core::turns::{Seat, TurnLog};

    let folder = tempfile::tempdir().unwrap();
    let rig = |agent| {
        Rig::new(plan(&["impl"]).write(["src/**"]), agent)
            .with(|pipeline| pipeline.log_turns(TurnLog::new(folder.path()), Seat::new("packet")))
    };
    let stalled = rig(Scripted::new(turn().hang()).then(works()));
    stalled.run().await;
    rig(Scripted::new(works())).run_signed().await;
    let strayed = rig(Scripted::new(works()));
    strayed.change(&["Makefile"]);
    strayed.run_signed().await;

    let lines = fs::read_to_string(folder.path().join("packet.jsonl")).unwrap();
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let endings: Vec<_> = lines.map(|line| json!([line["outcome"], line["failure"]])).collect();
    let expected = json!([
        ["failed", "stuck"],
        ["no_receipt", null],
        ["delivered", null],
        ["out_of_scope", null]
    ]);
    assert_eq!(json!(endings), expected);
}
