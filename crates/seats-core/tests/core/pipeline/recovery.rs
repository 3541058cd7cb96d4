//! Stalls and provider failures.

use std::time::Duration;

use seats_core::Capability;
use seats_core::pipeline::TickAction::{Escalate, HandOff, Nudge, Restart, Start};
use tokio::time::Instant;

use super::*;
use crate::support::{command, delta, retry_on};

#[tokio::test(start_paused = true)]
async fn a_stall_gets_one_nudge_and_one_restart_and_then_a_person() {
    let agent = Scripted::new(turn().hang()).with_capabilities([Capability::Interrupt]);
    let (rig, began) = (Rig::new(plan(&["impl"]), agent), Instant::now());
    assert_stopped(&rig.run().await, State::Stalled, "stalled again");
    assert_eq!(rig.actions().await, [Start, Nudge, Restart, Escalate]);
    assert!(began.elapsed() >= secs(3 * WINDOW), "each step gets a whole window");
    assert_eq!((rig.agent.controls().len(), rig.agent.live_workers()), (1, 0));
    assert!(rig.briefs()[1].contains("The last attempt stalled"));
}

#[tokio::test(start_paused = true)]
async fn a_runner_that_keeps_dying_goes_to_a_person() {
    let rig = Rig::new(plan(&["impl"]), Scripted::new(turn().hang()));
    let (runner, runtime) = (rig.pipeline.clone(), tokio::runtime::Handle::current());
    let rig = rig.with(|pipeline| {
        pipeline.detach_with(move || {
            let runner = runner.clone();
            runtime.spawn(async move { timeout(secs(2), runner.serve()).await });
            Ok(())
        })
    });
    for attempts in [100, 200] {
        let report = timeout(secs(1000), rig.pipeline.run(secs(1), |_| {})).await.unwrap();
        assert_stopped(&report.unwrap(), State::FailedInfrastructure, "died 100 times");
        assert_eq!(rig.briefs().len(), attempts);
        rig.pipeline.resume().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn ticking_faster_stalls_nobody() {
    let slow = turn().repeat(2, secs(WINDOW - 1), delta("hm")).hang();
    let rig = Rig::new(plan(&["impl"]), Scripted::new(slow));
    let ticking = rig.pipeline.run(Duration::from_millis(20), |_| {});
    assert!(timeout(secs(2 * WINDOW), ticking).await.is_err());
    assert_eq!(rig.actions().await, [Start]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_failure_is_handed_off_with_the_same_terms() {
    let retrying = turn().event(retry_on(FailureKind::RateLimited)).hang();
    for script in [failing(FailureKind::Quota), retrying] {
        let spare = Scripted::new(works());
        let rig =
            Rig::new(plan(&["impl"]).allow(["make"]).write(["src/**"]), Scripted::new(script))
                .with(|pipeline| pipeline.fallback(spare.clone()));
        assert_eq!(rig.run_with(|_| sign(&spare)).await.state, State::Done);

        let terms = |agent: &Scripted| {
            let task = agent.attempts().remove(0).task;
            let terms = task.prompt().split_once("## Terms").unwrap().1;
            assert!(task.grant().allows(&command("make"), "."));
            terms.replace(&variable(&task, "SEATS_ATTEMPT"), "")
        };
        assert_eq!(terms(&spare), terms(&rig.agent));
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_provider_failure_escalates_and_is_no_gate_failure() {
    let broke = || Scripted::new(failing(FailureKind::Quota));
    let rig = Rig::new(plan(&["impl"]), broke()).with(|pipeline| pipeline.fallback(broke()));
    assert_stopped(&rig.run().await, State::WaitingProvider, "quota");
    assert_eq!(rig.actions().await, [Start, HandOff, Escalate]);
    assert_eq!(rig.pipeline.history().await.unwrap().gates, []);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_worker_is_diagnosed_while_it_lives_and_no_longer_once_it_works_again() {
    let call = Event::ToolStarted(ToolCall::new("1", ToolKind::Command, "make"));
    let rig = Rig::new(plan(&["impl"]), Scripted::new(turn().event(call).hang()));
    let mut reports = Vec::new();
    let last = rig.run_with(|report| reports.push(report.clone())).await;
    assert_eq!(last.diagnosis.unwrap().call.as_deref(), Some("make"));
    assert!(reports.iter().any(|report| report.action == Restart));
    for report in reports {
        assert_eq!(report.diagnosis.is_some(), report.state == State::Stalled, "{report:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_stops_tools_does_not_refuse_the_gates() {
    let agent = Scripted::new(works()).with_capabilities([Capability::StopTools]);
    let rig = Rig::new(plan(&["impl"]), agent);
    let rig = rig.with(|pipeline| pipeline.policy(StallPolicy::default().stop_tools(true)));
    assert_eq!(rig.run_signed().await.state, State::Done);
    assert_eq!(rig.pipeline.history().await.unwrap().gates.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_worker_whose_account_is_in_trouble_waits_or_is_handed_off_before_it_starts() {
    for has_fallback in [false, true] {
        let account = seats_core::Account::new();
        let limited = Scripted::new(failing(FailureKind::RateLimited)).on_account(&account);
        let _ = seats_core::Run::new(limited, Task::default()).supervise().await;
        let (mut rig, spare) =
            (Rig::new(plan(&["impl"]), Scripted::new(works())), Scripted::new(works()));
        let (repository, journal) = (rig.repository.clone(), rig.journal.clone());
        let worker = rig.agent.clone().on_account(&account);
        rig.pipeline = Pipeline::new(plan(&["impl"]), repository, journal, worker).unwrap();
        if has_fallback {
            rig = rig.with(|pipeline| pipeline.fallback(spare.clone()));
        }

        let mut states = Vec::new();
        let watch = |report: &Report| {
            states.push(report.state);
            [&rig.agent, &spare].into_iter().for_each(sign);
        };
        assert_eq!(rig.run_with(watch).await.state, State::Done);
        assert!(states.contains(&State::WaitingProvider), "{states:?}");
        let started = [&rig.agent, &spare].map(|agent| agent.attempts().len());
        assert_eq!(started, if has_fallback { [0, 1] } else { [1, 0] });
    }
}
