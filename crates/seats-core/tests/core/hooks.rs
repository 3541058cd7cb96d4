//! Work that the CLI starts for itself.

use seats_core::ToolKind::{Command, Hook};
use seats_core::{Capability, Event, FailureKind, Usage, Wait};
use seats_testkit::{Script, Scripted};

use crate::support::*;

fn with_hook(script: Script) -> Script {
    script.event(started("hook", Hook))
}

/// Scripts that wait for start-up, the model and the exit.
fn waits() -> [Script; 3] {
    [Script::new(), turn(), turn().event(done())]
}

#[tokio::test(start_paused = true)]
async fn a_hook_has_the_tool_window_and_a_tools_evidence_in_any_wait() {
    for script in waits() {
        let working = with_hook(script).sleep(secs(TOOL - 1)).event(output("hook"));
        let working = working.work(secs(3 * TOOL)).event(finished("hook")).reply("done");
        assert_eq!(end(&play(working).await), ("ok", 4 * TOOL - 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_hook_is_named_and_after_the_result_is_abandoned() {
    let [startup, model, exit] = waits();
    for script in [startup, model] {
        let record = play(with_hook(script).hang()).await;
        assert_eq!((end(&record), record.waiting_for), (("stuck", TOOL), Some(Wait::Tool)));
        assert!(detail(&record).starts_with("no sign of work from the hook `make`"), "{record:?}");
    }
    let record = play(with_hook(exit).hang()).await;
    assert_eq!((end(&record), record.abandoned), (("ok", TOOL), vec!["make".to_owned()]));
}

#[tokio::test(start_paused = true)]
async fn a_hook_neither_starts_the_turn_nor_counts_as_the_models_call() {
    let ran = with_hook(Script::new()).sleep(secs(10)).event(finished("hook"));
    assert_eq!(end(&play(ran.clone().hang()).await), ("stuck", 10 + STARTUP));
    let nothing = [Event::TurnStarted, Event::Finished { reply: String::new() }];
    assert_eq!(end(&play(ran.events(nothing)).await).0, "empty_reply");
}

#[tokio::test(start_paused = true)]
async fn a_hook_at_every_retry_or_poll_only_pauses_that_window() {
    let hooks = |script: Script| {
        let round = |script: Script, _| {
            with_hook(script.sleep(secs(30))).sleep(secs(1)).event(finished("hook"))
        };
        (0..50).fold(script, round)
    };
    let outage = turn().event(retry_on(FailureKind::ProviderUnavailable));
    assert_eq!(end(&play(hooks(outage)).await), ("provider_unavailable", T + 3));
    assert_eq!(end(&play(hooks(calling(Command))).await), ("stuck", TOOL + 6));
}

#[tokio::test(start_paused = true)]
async fn a_hook_after_the_last_permitted_response_does_not_cross_the_cap() {
    let answered = turn().event(Event::Usage(Usage::default().with_turns(1)));
    let agent = Scripted::new(with_hook(answered).events([finished("hook"), done()]));
    let agent = agent.with_capabilities([Capability::CapTurns]);
    assert_eq!(end(&run(&agent).policy(policy().max_turns(1)).supervise().await).0, "ok");
}

#[tokio::test(start_paused = true)]
async fn unreported_work_counts_in_a_start_up_or_model_wait_if_the_worker_can_show_it() {
    for (script, window) in [(Script::new(), STARTUP), (turn(), T)] {
        let agent = Scripted::new(script.work(secs(5 * T)).hang());
        assert_eq!(end(&run(&agent).supervise().await), ("stuck", window));

        let agent = agent.with_capabilities([Capability::ProbeOwnWork]);
        let (name, at) = end(&run(&agent).supervise().await);
        let due = 5 * T + window;
        assert!(name == "stuck" && (due..=due + window / 10).contains(&at), "{name} at {at}");
    }
}
