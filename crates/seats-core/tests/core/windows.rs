//! Telling a hang from quiet work.

use std::time::Duration;

use seats_core::FailureKind::{NotAuthenticated, ProviderUnavailable, Quota, RateLimited};
use seats_core::ToolKind::{Command, Compaction, Other, Subagent};
use seats_core::{
    Decision, DeltaKind, Event, Failure, FailureKind, RetryCause, StallPolicy, State, ToolCall,
    Usage, Visibility, Window,
};
use seats_testkit::{Script, Scripted};
use tokio::time::{advance, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn default_windows_fit_what_the_adapter_can_see() {
    let cases = [
        (Visibility::Deltas, Script::new(), "stuck", 2),
        (Visibility::Deltas, turn(), "stuck", 6),
        (Visibility::Deltas, calling(Command), "stuck", 15),
        (Visibility::Items, turn(), "stuck", 15),
        (Visibility::Items, calling(Command), "stuck", 15),
        (Visibility::Output, turn(), "timeout", 120),
        (Visibility::Output, calling(Command), "timeout", 120),
    ];
    for (visibility, script, name, minutes) in cases {
        let agent = Scripted::new(script.hang()).with_visibility(visibility);
        let record = run(&agent).policy(StallPolicy::default()).supervise().await;
        assert_eq!(end(&record), (name, minutes * 60), "{visibility:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_window_covers_every_wait_even_of_a_plain_command() {
    for script in [Script::new(), turn(), calling(Command)] {
        let agent = Scripted::new(script.hang()).with_visibility(Visibility::Output);
        let record = run(&agent).policy(StallPolicy::one_window(secs(7))).supervise().await;
        assert_eq!(end(&record), ("stuck", 7));
    }
}

#[tokio::test(start_paused = true)]
async fn a_handshake_does_not_end_start_up() {
    let record = play(Script::new().every(secs(7), conversation("c"))).await;
    assert_eq!(end(&record), ("stuck", STARTUP));
    assert_eq!(
        detail(&record),
        "the turn did not start within 30s; last seen: the handshake, 2.0s ago"
    );
}

#[tokio::test(start_paused = true)]
async fn the_stall_clock_starts_once_the_worker_has() {
    let record = play(Script::new().start_takes(secs(20)).hang()).await;
    assert_eq!(end(&record), ("stuck", 20 + STARTUP));
}

#[tokio::test(start_paused = true)]
async fn a_held_stream_goes_idle_and_then_stalls() {
    let agent = Scripted::new(turn().repeat(2, secs(10), delta("a")).hang());
    let (record, events) = watched(run(&agent)).await;
    assert_eq!(end(&record), ("stuck", 20 + T));
    assert_eq!(
        detail(&record),
        "no output from the model for 1m40s; last seen: model output, 1m40s ago"
    );
    assert_eq!(states(&events), [State::Working, State::Idle, State::Stalled]);
}

#[tokio::test(start_paused = true)]
async fn a_stall_names_the_last_event_without_quoting_it() {
    let reasoning = Event::Delta { kind: DeltaKind::Reasoning, text: "private".into() };
    let cases = [
        (vec![], "the turn's start"),
        (vec![reasoning], "reasoning"),
        (vec![delta("private"), notice()], "model output"),
        (vec![started("1", Command)], "the start of a tool call"),
        (vec![started("1", Command), output("1")], "tool output"),
        (vec![started("1", Command), yielded("1")], "a check on a running tool"),
        (vec![started("1", Command), finished("1")], "a tool's result"),
        (vec![ask("a", "private")], "an approval request"),
        (vec![Event::Ping], "a ping"),
        (vec![retry(RetryCause::Silence)], "a retry notice"),
    ];
    for (events, name) in cases {
        let record = play(turn().events(events).hang()).await;
        assert!(detail(&record).contains(&format!("; last seen: {name}, ")), "{record:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_model_output_is_progress() {
    let of = |kind| Event::Delta { kind, text: "a".into() };
    let message = Event::Message { text: "a".into() };
    for event in
        [delta("a"), of(DeltaKind::Reasoning), of(DeltaKind::ToolInput), message, Event::Progress]
    {
        let record = play(turn().repeat(4, secs(T - 1), event.clone()).event(done())).await;
        assert_eq!(end(&record), ("ok", 4 * (T - 1)), "{event:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn noise_is_not_progress() {
    let unknown = Event::Unknown { kind: "heartbeat".into(), raw: "{}".into() };
    let itemless_request = Event::Usage(Usage::default().with_turns(1));
    for noise in [notice(), unknown, itemless_request, delta(""), output("9"), finished("9")] {
        for (script, window) in [(Script::new(), STARTUP), (turn(), T), (calling(Command), TOOL)] {
            let record = play(script.every(secs(T / 10), noise.clone())).await;
            assert_eq!(end(&record), ("stuck", window), "{noise:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn pings_stretch_only_the_model_window_and_only_to_twice_its_length() {
    let cases = [
        (turn().every(secs(10), Event::Ping), 2 * T),
        (turn().repeat(3, secs(10), Event::Ping).hang(), 30 + T),
        (Script::new().every(secs(10), Event::Ping), STARTUP),
        (calling(Command).every(secs(10), Event::Ping), TOOL),
    ];
    for (script, stuck_at) in cases {
        assert_eq!(end(&play(script).await), ("stuck", stuck_at));
    }
}

#[tokio::test(start_paused = true)]
async fn pings_after_an_abandoned_stream_stretch_nothing() {
    let abandoned = turn().sleep(secs(40)).event(retry(RetryCause::Silence));
    assert_eq!(end(&play(abandoned.every(secs(10), Event::Ping)).await), ("stuck", 40 + T));
}

#[tokio::test(start_paused = true)]
async fn only_the_first_retry_restarts_the_window_and_its_cause_names_the_end() {
    let cases = [
        (retry(RetryCause::Silence), 10, "stuck"),
        (retry_on(ProviderUnavailable), 10, "provider_unavailable"),
        (retry_on(RateLimited), 10, "rate_limited"),
        (retry(RetryCause::Unstated), 1, "provider_unavailable"),
        (retry(RetryCause::Unstated), 4, "provider_unavailable"),
        (retry(RetryCause::Unstated), 5, "stuck"),
        (retry(RetryCause::Unstated), 80, "stuck"),
    ];
    for (notice, period, name) in cases {
        let record = play(turn().every(secs(period), notice.clone())).await;
        assert_eq!(end(&record), (name, period + T), "{notice:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn half_of_a_short_window_is_enough_to_blame_a_retry_on_silence() {
    for (period, name) in [(1, "provider_unavailable"), (3, "stuck")] {
        let script = turn().every(secs(period), retry(RetryCause::Unstated));
        let record = play_with(policy().model_stall(secs(4)), script).await;
        assert_eq!(end(&record), (name, period + 4));
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_notice_names_the_failure() {
    let notices = [retry_on(RateLimited), retry(RetryCause::Silence)];
    assert_eq!(end(&play(turn().events(notices).hang()).await), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn reconnects_that_end_in_a_reply_are_ok() {
    let script = turn().repeat(4, secs(30), retry_on(ProviderUnavailable));
    let (record, events) = watched(run(&Scripted::new(script.reply("done")))).await;
    assert_eq!(end(&record), ("ok", 120));
    assert_eq!(
        states(&events),
        [State::Working, State::WaitingProvider, State::Working, State::Done]
    );
}

#[tokio::test(start_paused = true)]
async fn text_that_a_retry_replays_is_not_progress() {
    let cut = turn().event(delta("one two")).sleep(secs(10)).event(retry(RetryCause::Silence));
    let replayed = cut.sleep(secs(50)).events([delta("one"), delta(" two")]);
    assert_eq!(end(&play(replayed.clone().hang()).await), ("stuck", 10 + T));
    assert_eq!(end(&play(replayed.event(delta(" three")).hang()).await), ("stuck", 60 + T));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_a_retry_repeats_is_not_progress() {
    let message = |text: &str| Event::Message { text: text.into() };
    let cut = turn().event(message("one")).sleep(secs(10)).event(retry(RetryCause::Silence));
    for (text, stuck_at) in [("one", 10 + T), ("two", 60 + T)] {
        let script = cut.clone().sleep(secs(50)).event(message(text));
        assert_eq!(end(&play(script.hang()).await), ("stuck", stuck_at));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_first_16_kib_of_a_response_are_kept_to_recognise_a_replay() {
    let kib = |count| (0..count).map(|n| delta(&format!("{n:>1024}")));
    let cut = turn().events(kib(20)).sleep(secs(10)).event(retry(RetryCause::Silence));
    for (replayed, stuck_at) in [(16, 10 + T), (17, 60 + T)] {
        let script = cut.clone().sleep(secs(50)).events(kib(replayed));
        assert_eq!(end(&play(script.hang()).await), ("stuck", stuck_at));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hopeless_error_ends_the_run_at_its_second_notice_in_a_row() {
    let cases = [
        (NotAuthenticated, "not_authenticated"),
        (Quota, "quota"),
        (FailureKind::Rejected, "refusal_retry_loop"),
        (FailureKind::Refusal, "refusal_retry_loop"),
    ];
    for (kind, name) in cases {
        assert_eq!(end(&play(turn().every(secs(1), retry_on(kind))).await), (name, 2));
        let apart = [retry_on(kind), retry_on(ProviderUnavailable), retry_on(kind), done()];
        assert_eq!(end(&play(turn().events(apart)).await), ("ok", 0));
    }
}

#[tokio::test(start_paused = true)]
async fn hopeless_errors_with_a_whole_response_between_them_are_not_in_a_row() {
    let tokens = Usage::default().with_tokens(90, 10);
    for (usage, name) in [(tokens.with_turns(1), "ok"), (tokens, "quota")] {
        let events = [retry_on(Quota), Event::Usage(usage), retry_on(Quota), done()];
        assert_eq!(end(&play(turn().events(events)).await), (name, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_lives_while_it_computes_or_prints() {
    let computes = calling(Command).work(secs(3 * TOOL));
    let prints = calling(Command).repeat(4, secs(150), output("1"));
    for script in [computes, prints] {
        assert_eq!(end(&play(script.events([finished("1"), done()])).await), ("ok", 3 * TOOL));
    }
}

#[tokio::test(start_paused = true)]
async fn probes_add_at_most_a_tenth_of_the_window() {
    let record = play(calling(Command).work(secs(301)).hang()).await;
    let (name, at) = end(&record);
    assert_eq!(name, "stuck");
    assert!((301 + TOOL..=301 + TOOL + TOOL / 10).contains(&at), "{at}");
    assert!(detail(&record).starts_with("no sign of work from the tool `make` for 3m20s"));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_spins_is_left_to_the_wall_clock() {
    let record = play_with(policy().timeout(secs(900)), calling(Command).work(secs(9000))).await;
    assert_eq!(end(&record), ("timeout", 900));
    assert_eq!(detail(&record), "the wall clock of 15m ran out; waiting for a tool");
}

#[tokio::test(start_paused = true)]
async fn work_that_no_awaited_call_started_is_not_progress() {
    let background = calling(Command).event(yielded("1"));
    assert_eq!(end(&play(turn().work(secs(900))).await), ("stuck", T));
    assert_eq!(end(&play(background.clone().work(secs(900))).await), ("stuck", T));
    assert_eq!(end(&play(background.every(secs(10), output("1"))).await), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn the_model_window_returns_with_the_last_of_parallel_calls() {
    let one_left = calling(Command).events([started("2", Command), finished("1")]);
    assert_eq!(end(&play(one_left.clone().hang()).await), ("stuck", TOOL));
    assert_eq!(end(&play(one_left.event(finished("2")).hang()).await), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn a_polled_tool_keeps_its_own_window() {
    let polled = |wait: fn(Script) -> Script| {
        let poll = || [yielded("1"), Event::ToolPolled { id: "1".into() }];
        (0..20).fold(calling(Command), |script, _| wait(script).events(poll())).event(done())
    };
    assert_eq!(end(&play(polled(|script| script.sleep(secs(30)))).await), ("stuck", TOOL));
    assert_eq!(end(&play(polled(|script| script.work(secs(30)))).await), ("ok", 600));
}

#[tokio::test(start_paused = true)]
async fn another_call_between_polls_restarts_a_tools_window() {
    let round = |script: Script, n: usize| {
        let other = ToolCall::new("2", Command, "sh").with_input(n.to_string());
        let between = [yielded("1"), Event::ToolStarted(other), finished("2")];
        script.sleep(secs(TOOL - 1)).events(between).event(Event::ToolPolled { id: "1".into() })
    };
    let script = (0..5).fold(calling(Command), round);
    assert_eq!(end(&play(script.hang()).await), ("stuck", 5 * (TOOL - 1) + TOOL));
}

#[tokio::test(start_paused = true)]
async fn remarks_between_polls_pause_a_tools_window_but_do_not_restart_it() {
    let poll = |script: Script| {
        let script = script.sleep(secs(TOOL / 4)).event(yielded("1")).sleep(secs(10));
        script.events([Event::Progress, Event::ToolPolled { id: "1".into() }])
    };
    let hung = (0..20).fold(calling(Command).sleep(secs(1)), |script, _| poll(script));
    assert_eq!(end(&play(hung).await), ("stuck", TOOL + 30));
}

#[tokio::test(start_paused = true)]
async fn a_subagent_lives_by_its_messages_or_its_tools() {
    let speaks = calling(Subagent).repeat(4, secs(150), output("1"));
    let builds = calling(Subagent).event(started("2", Command)).work(secs(600));
    for script in [speaks, builds] {
        assert_eq!(end(&play(script.event(done())).await), ("ok", 600));
    }
    assert_eq!(end(&play(calling(Subagent).work(secs(900))).await), ("stuck", TOOL));
}

#[tokio::test(start_paused = true)]
async fn compaction_gets_the_tool_window() {
    let compacts = calling(Compaction).sleep(secs(T * 3 / 2)).events([finished("1"), done()]);
    assert_eq!(end(&play(compacts).await), ("ok", T * 3 / 2));
    assert_eq!(end(&play(calling(Compaction).hang()).await), ("stuck", TOOL));
}

#[tokio::test(start_paused = true)]
async fn windows_that_are_off_never_end() {
    let patient = StallPolicy::one_window(Window::OFF).timeout(Window::OFF);
    let record = play_with(patient, turn().sleep(secs(900_000)).event(done())).await;
    assert_eq!(end(&record), ("ok", 900_000));
}

#[tokio::test(start_paused = true)]
async fn output_that_is_pending_at_the_deadline_is_read_first() {
    let behind_noise = turn().sleep(secs(T)).events(vec![notice(); 500]).event(done());
    assert_eq!(end(&play(behind_noise).await), ("ok", T));
}

#[tokio::test(start_paused = true)]
async fn time_spent_frozen_does_not_count() {
    let record = tokio::spawn(play(turn().hang()));
    sleep(secs(41)).await;
    advance(secs(1000)).await;
    // The next look was due at 45 seconds, and the time until then counts.
    assert_eq!(end(&record.await.unwrap()), ("stuck", 996 + T));
}

#[tokio::test(start_paused = true)]
async fn a_supervisor_that_always_wakes_late_still_counts_quiet_time() {
    let record = tokio::spawn(play(turn().hang()));
    while !record.is_finished() {
        sleep(secs(1)).await;
        advance(secs(9)).await;
    }
    // Of every ten seconds, the five until the next look count.
    assert_eq!(end(&record.await.unwrap()), ("stuck", 2 * T));
}

#[tokio::test(start_paused = true)]
async fn text_that_only_repeats_a_short_period_is_not_progress() {
    let sentence = "I will now check the file once more, and then I will go on to the next one. ";
    for period in ["pebble ", "é", sentence] {
        let burst = turn().events(vec![delta(period); 1000]);
        let record = play(burst.clone().every(secs(1), delta(period))).await;
        assert_eq!(end(&record), ("stuck", T), "{period}");
        assert!(detail(&record).contains("text that only repeats itself"), "{record:?}");

        let recovers = burst.sleep(secs(T - 1)).event(delta("But no."));
        assert_eq!(end(&play(recovers.sleep(secs(T - 1)).event(done())).await).0, "ok");
    }
    let table =
        (0..500).fold(turn(), |s, n| s.sleep(secs(1)).event(delta(&format!("| {n} | 0 |\n"))));
    assert_eq!(end(&play(table.event(done())).await), ("ok", 500));
}

#[tokio::test(start_paused = true)]
async fn a_tools_window_starts_after_the_time_that_it_states() {
    let sleeping = |stated| {
        let mut call = ToolCall::new("1", Other, "sleep");
        call.stated_time = Some(stated);
        turn().event(Event::ToolStarted(call)).hang()
    };
    assert_eq!(end(&play(sleeping(secs(1000))).await), ("stuck", 1000 + TOOL));
    assert_eq!(end(&play(sleeping(Duration::MAX)).await), ("timeout", 7200));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_during_an_outage_names_the_providers_error() {
    let outage = Failure::new(ProviderUnavailable, "status 503");
    let script = turn().every(secs(5), retry(RetryCause::Error(outage)));
    let record = play_with(policy().timeout(secs(60)), script).await;
    assert_eq!(end(&record), ("timeout", 60));
    assert!(detail(&record).ends_with("provider_unavailable: status 503"), "{record:?}");
}

#[tokio::test(start_paused = true)]
async fn the_wall_clock_runs_during_an_approval_unless_it_is_told_to_pause() {
    let asks = turn().event(ask("a", "make")).await_control().sleep(secs(10));
    let agent = || Scripted::new(asks.clone()).then(turn().sleep(secs(10)).event(done()));
    for (pauses, expected) in [(false, "timeout"), (true, "ok")] {
        let policy = policy().timeout(secs(60)).retries(1).approvals_pause_timeout(pauses);
        let slow = |_| async { (sleep(secs(500)).await, Decision::Allow).1 };
        let record = run(&agent()).policy(policy).approver(slow).supervise().await;
        assert_eq!(end(&record).0, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn waking_half_a_second_late_is_not_a_freeze() {
    let record = tokio::spawn(play(turn().hang()));
    sleep(secs(41)).await;
    // The next look is due at 45 seconds.
    advance(Duration::from_millis(4500)).await;
    assert_eq!(end(&record.await.unwrap()), ("stuck", T));
}

#[tokio::test(start_paused = true)]
async fn the_record_keeps_the_longest_gap_of_each_wait() {
    let script = Script::new().sleep(secs(3)).event(Event::TurnStarted).sleep(secs(40));
    let script = script.event(started("1", Command)).sleep(secs(70)).event(finished("1"));
    let quiet = play(script.sleep(secs(20)).event(done())).await.quiet;
    assert_eq!([quiet.startup, quiet.model, quiet.tool], [3, 40, 70].map(|s| Some(secs(s))));
    assert_eq!(quiet.approval, None);
}
