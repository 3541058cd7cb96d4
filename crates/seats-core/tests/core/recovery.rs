//! Nudges, retries, hand-offs and caps.

use std::time::{Duration, SystemTime};

use seats_core::Capability::{CapCost, CapTokens, CapTurns, Interrupt, Resume};
use seats_core::FailureKind::*;
use seats_core::{
    Containment, Control, Ending, Event, Failure, FailureKind, Grant, Run, RunEvent, Task,
    ToolKind, Usage, Window,
};
use seats_testkit::{Script, Scripted};
use tokio::time::sleep;

use crate::support::*;

fn spare() -> Scripted {
    Scripted::new(Script::new().reply("spare")).with_name("spare")
}

/// A failure whose provider says to come back after this long.
fn come_back(kind: FailureKind, seconds: u64) -> Failure {
    failure(kind).with_retry_at(SystemTime::now() + secs(seconds) + Duration::from_millis(900))
}

fn pauses(events: &[RunEvent]) -> Vec<Duration> {
    let pause =
        |e: &RunEvent| if let RunEvent::Retrying { after, .. } = e { Some(*after) } else { None };
    events.iter().filter_map(pause).collect()
}

#[tokio::test(start_paused = true)]
async fn a_stall_is_nudged_once_if_the_worker_can_take_it() {
    let cases = [
        (turn().await_control().reply("revived"), Some(Interrupt), ("ok", T), 1),
        (turn().hang(), Some(Interrupt), ("stuck", 2 * T), 1),
        (turn().hang(), None, ("stuck", T), 0),
        (Script::new().hang(), Some(Interrupt), ("stuck", STARTUP), 0),
        (turn().event(retry_on(RateLimited)).hang(), Some(Interrupt), ("rate_limited", T), 0),
    ];
    for (script, capability, expected, nudges) in cases {
        let agent = Scripted::new(script).with_capabilities(capability);
        let (record, events) = watched(run(&agent).policy(policy().nudge(true))).await;
        assert_eq!((end(&record), agent.controls().len()), (expected, nudges));
        assert!(agent.controls().iter().all(|control| matches!(control, Control::Interrupt(_))));
        assert_eq!(events.iter().filter(|event| **event == RunEvent::Nudged).count(), nudges);
    }
}

#[tokio::test(start_paused = true)]
async fn recovery_is_off_by_default() {
    let agent = Scripted::new(turn().hang()).with_capabilities([Interrupt, Resume]);
    let record = run(&agent).supervise().await;
    assert_eq!((end(&record), record.attempts, agent.controls()), (("stuck", T), 1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn each_failure_gets_only_the_recovery_that_can_help() {
    let never = [Timeout, Protocol, Refusal, EmptyReply, RefusalRetryLoop, MaxTokens, Budget];
    let nor = [Looping, Unsupported, NotInstalled, Adapter, Setup, Blocked, Cancelled];
    let cases: [(&[FailureKind], _); 5] = [
        (&[Stuck, Exited], (3, 0)),
        (&[ProviderUnavailable, RateLimited], (3, 1)),
        (&[NotAuthenticated, Quota, Rejected], (1, 1)),
        (&never, (1, 0)),
        (&nor, (1, 0)),
    ];
    for (kinds, expected) in cases {
        for kind in kinds {
            let (agent, spare) = (Scripted::new(failing(*kind)), spare());
            drop(run(&agent).policy(policy().retries(2)).fallback(&spare).supervise().await);
            assert_eq!((agent.attempts().len(), spare.attempts().len()), expected, "{kind}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_with_jitter_up_to_a_ceiling() {
    let run = run(&Scripted::new(Script::new())).policy(policy().retries(9).backoff(secs(2)));
    let (record, events) = watched(run).await;
    assert_eq!((record.attempts, pauses(&events).len()), (10, 9));
    for (pause, longest) in pauses(&events).into_iter().zip([2, 4, 8, 16, 32, 64, 128, 128, 128]) {
        assert!((secs(longest / 2)..=secs(longest)).contains(&pause), "{pause:?} of {longest}");
    }
    assert!(record.duration >= pauses(&events).iter().sum());
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_for_the_time_that_the_provider_last_named() {
    let agent = Scripted::new(turn().event(Event::Failed(come_back(RateLimited, 60))))
        .then(Script::new().start_fails(come_back(RateLimited, 600)))
        .then(Script::new().reply("done"));
    let (name, at) = end(&run(&agent).policy(policy().retries(2)).supervise().await);
    assert!(name == "ok" && (650..=662).contains(&at), "{name} at {at}");
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_cannot_be_waited_out_is_reported_with_its_time() {
    for limit in [come_back(Quota, 60), come_back(RateLimited, 9000)] {
        let record =
            play_with(policy().retries(9), turn().event(Event::Failed(limit.clone()))).await;
        assert_eq!((record.attempts, record.duration), (1, Duration::ZERO));
        assert_eq!(record.failure, Some(limit));
    }
}

#[tokio::test(start_paused = true)]
async fn the_wall_clock_spans_all_attempts() {
    let record = play_with(policy().retries(9).timeout(secs(250)), turn().hang()).await;
    assert_eq!((end(&record), record.attempts), (("timeout", 250), 3));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_ends_the_pause_before_a_retry() {
    let run = run(&Scripted::new(Script::new())).policy(policy().retries(1).backoff(secs(60)));
    let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
    sleep(secs(3)).await;
    handle.cancel();
    assert_eq!(end(&record.await.unwrap()), ("cancelled", 3));
}

#[tokio::test(start_paused = true)]
async fn a_retry_resumes_as_much_as_the_last_attempt_reached() {
    let greeted = || Script::new().event(conversation("c"));
    let cases = [
        (greeted(), Some(Resume), None, true),
        (greeted().event(Event::TurnStarted), Some(Resume), Some("c"), true),
        (greeted().event(delta("a")), Some(Resume), Some("c"), false),
        (greeted().event(delta("a")), None, None, true),
        (turn().event(delta("a")), Some(Resume), None, true),
    ];
    for (script, capability, resumes, repeats_prompt) in cases {
        let agent = Scripted::new(script.hang()).with_capabilities(capability);
        drop(run(&agent).policy(policy().retries(1)).supervise().await);
        let second = &agent.attempts()[1];
        assert_eq!((second.number, second.task.conversation_id()), (2, resumes));
        assert_eq!(second.task.prompt() == "go", repeats_prompt);
    }
}

#[tokio::test(start_paused = true)]
async fn no_second_worker_starts_beside_one_that_may_be_alive() {
    let outage = || failing(ProviderUnavailable);
    let hung_start = Script::new().start_takes(Duration::MAX);
    for script in [outage().ending(Ending::of_tree(None, 2)), outage().ignores_stop(), hung_start] {
        let run = run(&Scripted::new(script)).policy(policy().retries(1)).fallback(spare());
        let record = run.supervise().await;
        assert_eq!(record.attempts, 1);
        assert!(detail(&record).ends_with("its worker may still be running"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_the_task_and_grant_in_a_fresh_conversation() {
    let outage = Event::Failed(failure(ProviderUnavailable));
    let script = turn().events([conversation("c"), delta("a"), outage]);
    let agent = Scripted::new(script.ending(Ending::of_group(None))).with_capabilities([Resume]);
    let spare = Scripted::new(turn().event(done()).ending(Ending::of_tree(None, 0))).with_name("b");
    let task = Task::new("go").resuming("old").with_grant(Grant::new(["ls"]).unwrap());
    let run = Run::new(agent, task).policy(policy().retries(1)).fallback(&spare);
    let (record, events) = watched(run).await;

    let given = &spare.attempts()[0].task;
    assert_eq!((given.prompt(), given.conversation_id()), ("go", None));
    assert!(given.grant().allows(&command("ls"), "."));
    assert_eq!((record.agent.as_str(), record.attempts, record.conversation_id), ("b", 3, None));
    assert_eq!((record.containment, record.survivors), (Containment::Group, None));
    assert!(events.iter().any(|e| matches!(e, RunEvent::HandingOff { agent, .. } if agent == "b")));
}

#[tokio::test(start_paused = true)]
async fn a_run_is_handed_off_only_once() {
    let run = run(&Scripted::new(failing(Quota))).fallback(Scripted::new(failing(Rejected)));
    let record = run.supervise().await;
    assert_eq!((end(&record), record.attempts), (("rejected", 0), 2));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_cannot_start_ends_the_run_under_the_first_cause() {
    let missing = Script::new().start_fails(failure(NotInstalled));
    let record = run(&Scripted::new(failing(Quota))).fallback(Scripted::new(missing.clone()));
    let record = record.supervise().await;
    assert_eq!((end(&record).0, record.attempts), ("quota", 1));
    assert!(detail(&record).contains("not_installed"));

    let agent = Scripted::new(Script::new()).then(missing);
    let record = run(&agent).policy(policy().retries(9)).supervise().await;
    assert_eq!((end(&record).0, agent.attempts().len()), ("exited", 2));
}

fn metered(script: Script) -> Scripted {
    Scripted::new(script).with_capabilities([CapTurns, CapTokens, CapCost])
}

fn one_response() -> Event {
    Event::Usage(Usage::default().with_tokens(90, 10).with_cost_usd(0.25).with_turns(1))
}

#[tokio::test(start_paused = true)]
async fn a_cap_ends_a_run_that_goes_on_but_not_a_reply_that_just_fits() {
    let spent = || turn().repeat(2, secs(1), one_response());
    for capped in [policy().max_turns(2), policy().max_tokens(200), policy().max_cost_usd(0.5)] {
        let cases = [
            (spent().event(started("1", ToolKind::Command)).hang(), "budget"),
            (spent().event(delta("more")).hang(), "budget"),
            (spent().event(one_response()).hang(), "budget"),
            (spent().event(done()), "ok"),
            (spent().events([done(), one_response()]), "ok"),
        ];
        for (script, name) in cases {
            let record = run(&metered(script)).policy(capped.clone()).supervise().await;
            assert_eq!(end(&record), (name, 2), "{capped:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn past_a_cap_only_a_result_that_the_model_awaits_ends_the_run() {
    let awaited = calling(ToolKind::Command);
    let background = awaited.clone().event(yielded("1"));
    for (script, name) in [(awaited, "budget"), (background, "ok")] {
        let agent = metered(script.events([one_response(), finished("1"), done()]));
        let record = run(&agent).policy(policy().max_turns(1)).supervise().await;
        assert_eq!(end(&record), (name, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn caps_and_usage_span_all_attempts() {
    let agent = metered(turn().event(one_response()));
    let capped = policy().retries(9).backoff(Window::OFF).max_cost_usd(0.5);
    let record = run(&agent).policy(capped).supervise().await;
    let left: Vec<_> = agent.attempts().iter().map(|attempt| attempt.max_cost_usd).collect();
    assert_eq!((end(&record).0, record.usage.input_tokens), ("budget", Some(180)));
    assert_eq!(left, [Some(0.5), Some(0.25)]);
}

#[tokio::test(start_paused = true)]
async fn what_an_adapter_cannot_do_is_refused_before_it_starts() {
    let agent = spare();
    let caps = [policy().max_turns(1), policy().max_tokens(1), policy().max_cost_usd(1.0)];
    let resuming = Run::new(agent.clone(), Task::new("go").resuming("c"));
    for run in caps.map(|capped| run(&agent).policy(capped)).into_iter().chain([resuming]) {
        assert_eq!(end(&run.supervise().await), ("unsupported", 0));
    }
    assert!(agent.attempts().is_empty());
}
