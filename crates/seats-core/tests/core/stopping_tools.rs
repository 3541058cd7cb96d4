//! Stopping a stalled command so that its turn goes on, and the shorter window of a blocked one.

use seats_core::ToolKind::{Hook, Other, Subagent};
use seats_core::transcript::{Item, RecoveryStep};
use seats_core::{Cause, Control, Event, Run, StallPolicy, Task, Traffic, Window};
use seats_testkit::Script;

use crate::seeing::{Seeing, Sight, quiet, shell};
use crate::support::*;

/// The default shorter window.
const BLOCKED: u64 = 60;

fn stopping() -> StallPolicy {
    policy().stop_tools(true)
}

/// Adds a command that returns once the agent has been told and the command stopped.
fn until_stopped(script: Script, id: &str) -> Script {
    script.event(shell(id, "serve")).await_control().await_control().event(finished(id))
}

fn one_command() -> Script {
    until_stopped(turn(), "1").reply("done")
}

fn sight(cause: Cause) -> Sight {
    Sight::of([quiet(cause, "serve")])
}

fn left_running(calls: impl IntoIterator<Item = Event>) -> Script {
    let script = turn().events([shell("1", "serve"), yielded("1")]).events(calls);
    script.event(Event::Interim { reply: "so far".into() }).hang()
}

#[tokio::test(start_paused = true)]
async fn the_agent_is_told_and_then_its_command_is_stopped() {
    let agent = Seeing::always(one_command(), sight(Cause::Server));
    let (record, lines) = transcribed(Run::new(&agent, Task::new("go")).policy(stopping())).await;

    assert_eq!((end(&record), record.nudges, &record.diagnosis), (("ok", BLOCKED), 0, &None));
    let [stopped] = &record.stopped_tools[..] else { panic!("{record:?}") };
    assert_eq!((stopped.cause, stopped.call.as_deref()), (Cause::Server, Some("serve")));
    let [Control::Nudge(notice), stop] = &agent.scripted.controls()[..] else { panic!() };
    assert!(notice.contains("`serve` waits") && notice.contains("for 1m"), "{notice}");
    let (notice, grace) = (notice.clone(), StallPolicy::DEFAULT_GRACE);
    assert_eq!(*stop, Control::StopCommand { id: 5, notice, grace });
    assert!(lines.iter().any(|line| matches!(&line.item, Item::Recovery(it)
        if it.step == RecoveryStep::StopTool && it.diagnosis.as_deref() == Some(stopped))));
}

#[tokio::test(start_paused = true)]
async fn a_command_in_the_notice_attaches_no_file_and_names_no_skill() {
    let script = turn().event(shell("1", "cat @/etc/passwd $deploy")).hang();
    let agent = Seeing::always(script, Sight::of([quiet(Cause::Input, "@x")]));
    let _ = agent.play(stopping()).await;
    let Control::Nudge(notice) = &agent.scripted.controls()[0] else { panic!() };
    assert!(notice.contains("/etc/passwd") && !notice.contains(['@', '$']), "{notice}");
}

#[tokio::test(start_paused = true)]
async fn only_a_blocked_command_gets_the_shorter_window() {
    for (cause, window) in [(Cause::Input, BLOCKED), (Cause::Sleep, TOOL), (Cause::Unknown, TOOL)] {
        let record = Seeing::always(one_command(), sight(cause)).play(stopping()).await;
        assert_eq!((end(&record), record.stopped_tools.len()), (("ok", window), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn the_two_windows_are_set_apart() {
    for (policy, window) in [
        (stopping().blocked_stall(secs(10)), 10),
        (stopping().blocked_stall(Window::OFF), TOOL),
        (stopping().blocked_stall(secs(2 * TOOL)), TOOL),
        (stopping().tool_stall(Window::OFF), BLOCKED),
    ] {
        let record = Seeing::always(one_command(), sight(Cause::Input)).play(policy).await;
        assert_eq!(end(&record), ("ok", window));
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_option_a_blocked_command_keeps_the_full_window() {
    let agent = Seeing::always(one_command(), sight(Cause::Input));
    assert_eq!(end(&agent.play(policy().blocked_stall(secs(10))).await), ("stuck", TOOL));
    assert_eq!(agent.scripted.controls(), []);
}

#[tokio::test(start_paused = true)]
async fn one_inspection_is_not_enough_and_a_later_block_is_still_found() {
    let blocked_during = |times: std::ops::Range<u64>| {
        let at = move |now| sight(if times.contains(&now) { Cause::Input } else { Cause::Sleep });
        async { end(&Seeing::new(one_command(), at).play(stopping()).await).1 }
    };
    assert_eq!(blocked_during(BLOCKED - 1..BLOCKED + 1).await, TOOL);
    assert_eq!(blocked_during(0..BLOCKED - 1).await, TOOL);
    // The second inspection comes about half the shorter window after the first.
    assert_eq!(blocked_during(95..u64::MAX).await, 100 + BLOCKED / 2);
}

#[tokio::test(start_paused = true)]
async fn work_restarts_the_shorter_window() {
    let script = turn().event(shell("1", "serve")).sleep(secs(40)).work(secs(1));
    let script = script.await_control().reply("done");
    let (_, seconds) = end(&Seeing::always(script, sight(Cause::Server)).play(stopping()).await);
    assert!((41 + BLOCKED..=47 + BLOCKED).contains(&seconds), "{seconds}");
}

#[tokio::test(start_paused = true)]
async fn a_server_is_not_stopped_early_beside_a_call_that_may_need_it() {
    let script = turn().events([shell("1", "serve"), shell("2", "test")]).await_control();
    let both = Sight::of([quiet(Cause::Server, "serve"), quiet(Cause::Sleep, "test")]);
    let record = Seeing::always(script.reply("done"), both).play(stopping()).await;
    let calls = Vec::from_iter(record.stopped_tools.iter().flat_map(|it| it.call.as_deref()));
    assert_eq!((end(&record), calls), (("ok", TOOL), vec!["serve", "test"]));
}

#[tokio::test(start_paused = true)]
async fn a_server_is_not_stopped_early_while_the_model_streams() {
    let sight = Sight { traffic: Traffic::Stream, ..sight(Cause::Server) };
    assert_eq!(end(&Seeing::always(one_command(), sight).play(stopping()).await), ("ok", TOOL));
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_stopped_keeps_the_full_window_and_ends_the_run() {
    let mut uncertain = quiet(Cause::Input, "serve");
    uncertain.stop_id = None;
    let behind_a_hook = turn().events([shell("1", "serve"), started("2", Hook)]).hang();
    for (script, sight) in [
        (one_command(), Sight::of([uncertain])),
        (calling(Other).hang(), Sight::default()),
        (behind_a_hook, sight(Cause::Input)),
    ] {
        let agent = Seeing::always(script, sight);
        assert_eq!(end(&agent.play(stopping()).await), ("stuck", TOOL));
        assert_eq!(agent.scripted.controls(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn after_three_stops_comes_the_nudge_and_then_the_run_is_stuck() {
    let script = ["1", "2", "3"].into_iter().fold(turn(), until_stopped);
    let agent = Seeing::always(script.event(shell("4", "serve")).hang(), sight(Cause::Input));
    let record = agent.play(stopping()).await;
    assert_eq!((end(&record), record.stopped_tools.len()), (("stuck", 4 * BLOCKED), 3));
    assert_eq!(record.diagnosis.unwrap().cause, Cause::Input);

    let record = agent.play(stopping().nudge(true)).await;
    assert_eq!((end(&record), record.nudges), (("stuck", 5 * BLOCKED), 1));
    assert_eq!(agent.play(stopping().retries(1)).await.stopped_tools.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_command_has_its_grace_period_before_it_can_stall_again() {
    let script = turn().event(shell("1", "serve")).await_control().sleep(secs(15)).reply("done");
    let agent = Seeing::always(script, sight(Cause::Input));
    let record = agent.play(stopping().blocked_stall(secs(2))).await;
    assert_eq!((end(&record), record.stopped_tools.len()), (("ok", 17), 1));
}

#[tokio::test(start_paused = true)]
async fn a_background_subagents_command_is_stopped_without_starting_another_turn() {
    let interim = Event::Interim { reply: "so far".into() };
    let script = calling(Subagent).events([yielded("1"), interim, shell("2", "serve")]);
    let script = script.await_control().events([finished("2"), finished("1")]).reply("done");
    for (cause, policy, expected) in [
        (Cause::Input, stopping(), ("done", BLOCKED)),
        (Cause::Sleep, stopping(), ("done", TOOL)),
        (Cause::Server, stopping().max_tool_stops(0), ("so far", TOOL)),
        (Cause::Server, policy(), ("so far", TOOL)),
    ] {
        let agent = Seeing::always(script.clone(), sight(cause));
        let record = agent.play(policy).await;
        assert_eq!((record.reply.as_deref().unwrap(), end(&record).1), expected);
        assert!(!agent.scripted.controls().iter().any(|it| matches!(it, Control::Nudge(_))));
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_cannot_stop_a_tool_is_refused() {
    let record = play_with(stopping(), Script::new().reply("done")).await;
    assert_eq!((end(&record), record.attempts), (("unsupported", 0), 0));
}

#[tokio::test(start_paused = true)]
async fn a_finished_turn_does_not_wait_for_a_server_or_a_watcher() {
    for cause in [Cause::Server, Cause::Watch] {
        let record = Seeing::always(left_running([]), sight(cause)).play(policy()).await;
        assert_eq!((end(&record), record.reply.as_deref()), (("ok", BLOCKED), Some("so far")));
        assert_eq!((record.abandoned, record.stopped_tools), (vec!["Bash".to_owned()], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn any_other_background_work_keeps_the_full_window() {
    let beside = |call| left_running([call, yielded("2")]);
    let server_and_sleep = Sight::of([quiet(Cause::Server, "serve"), quiet(Cause::Sleep, "test")]);
    for (script, sight) in [
        (left_running([]), sight(Cause::Sleep)),
        (left_running([]), sight(Cause::Input)),
        (beside(shell("2", "test")), server_and_sleep),
        (beside(shell("2", "unseen")), sight(Cause::Server)),
        (beside(started("2", Other)), sight(Cause::Server)),
        (beside(started("2", Subagent)), sight(Cause::Server)),
    ] {
        assert_eq!(end(&Seeing::always(script, sight).play(policy()).await), ("ok", TOOL));
    }
}
