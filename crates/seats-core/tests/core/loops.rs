//! The same calls with the same results.

use seats_core::{Capability, Control, Event, RunEvent, ToolCall, ToolKind, Warning};
use seats_testkit::{Script, Scripted};

use crate::support::*;

fn start(id: usize, input: usize) -> Event {
    let call = ToolCall::new(id.to_string(), ToolKind::Command, "sh");
    Event::ToolStarted(call.with_input(input.to_string()))
}

fn finish(id: usize, result: usize) -> Event {
    Event::ToolFinished { id: id.to_string(), output: result.to_string() }
}

/// Sixty calls that each take this long, with the input and result that `nth` gives.
fn calls(script: Script, seconds: u64, nth: impl Fn(usize) -> (usize, usize)) -> Script {
    let call = |script: Script, n| {
        let (input, result) = nth(n);
        script.event(start(100 + n, input)).sleep(secs(seconds)).event(finish(100 + n, result))
    };
    (0..60).fold(script, call).event(done())
}

#[tokio::test(start_paused = true)]
async fn one_call_is_a_loop_at_its_eighth_round_and_more_after_ten_with_nothing_new() {
    for (length, calls_made) in [(1, 8), (2, 12), (5, 15), (9, 19), (10, 21), (20, 41)] {
        let record = play(calls(turn(), 1, |n| (n % length, 0))).await;
        assert_eq!(end(&record), ("looping", calls_made), "{length}");
    }
    let in_no_order = |n: usize| (n.count_ones() as usize % 3, 0);
    assert_eq!(end(&play(calls(turn(), 1, in_no_order)).await), ("looping", 14));
}

#[tokio::test(start_paused = true)]
async fn a_second_pass_over_many_files_and_a_test_between_edits_are_no_loop() {
    let second_pass = |n| (n % 30, 0);
    let edit_read_test = |n| (if n % 3 == 0 { 100 + n } else { n % 3 }, 0);
    for script in [calls(turn(), 1, second_pass), calls(turn(), 1, edit_read_test)] {
        let record = play(script).await;
        assert_eq!((end(&record), &record.warnings[..]), (("ok", 60), &[][..]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_inputs_with_other_results_get_one_warning_and_a_nudge_if_that_is_on() {
    for nudge in [false, true] {
        let agent = Scripted::new(calls(turn(), 1, |n| (0, n)));
        let agent = agent.with_capabilities([Capability::Nudge]);
        let (record, events) = watched(run(&agent).policy(policy().nudge(nudge))).await;
        assert_eq!((end(&record), &record.warnings[..]), (("ok", 60), &[Warning::Repeating][..]));
        assert_eq!(events.iter().filter(|e| matches!(e, RunEvent::Warned { .. })).count(), 1);
        assert_eq!(matches!(agent.controls()[..], [Control::Nudge(_)]), nudge);
        assert_eq!(record.nudges, u32::from(nudge));
    }
}

/// Twenty calls of one command, each described by `change`, with the result that `nth` gives.
fn same_command(
    change: impl Fn(usize, &mut ToolCall),
    nth: impl Fn(usize) -> Vec<Event>,
) -> Script {
    let call = |n| {
        let mut call = ToolCall::new("1", ToolKind::Command, "sh").with_input("make");
        change(n, &mut call);
        [vec![Event::ToolStarted(call)], nth(n)].concat()
    };
    turn().events((0..20).flat_map(call)).event(done())
}

#[tokio::test(start_paused = true)]
async fn a_failing_result_is_compared_without_its_timings_but_with_its_counts() {
    let cases = [
        ("1 failed in 0.{n}s", true, "looping"),
        ("[10:04:{n}] gave up after {n} ms, pid 4{n}07, at 0x7f{n}", true, "looping"),
        ("Time: 00:00.0{n}, duration_ms: 0.{n}, real 0m1.{n}s", true, "looping"),
        ("[17983712{n}.5] no answer from 127.0.0.1:431{n}", true, "looping"),
        ("a.c:{n}:5: error: expected `;`", true, "ok"),
        ("File a.py, line 12{n}, in main", true, "ok"),
        ("coverage is {n}.5%, and 80% is required", true, "ok"),
        ("Found 128{n} errors", true, "ok"),
        ("{n} tests failed.", true, "ok"),
        ("{n} suites failed", true, "ok"),
        ("passed in 0.{n}s", false, "ok"),
    ];
    for (text, fails, expected) in cases {
        let result = |n: usize| {
            let output = text.replace("{n}", &(30 - n).to_string());
            let failed = fails.then(|| Event::ToolFailed { id: "1".into() });
            failed.into_iter().chain([Event::ToolFinished { id: "1".into(), output }]).collect()
        };
        assert_eq!(end(&play(same_command(|_, _| {}, result)).await).0, expected, "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_is_compared_within_its_agent_once_a_batch_and_by_its_comparable_input() {
    type Change = fn(usize, &mut ToolCall);
    let cases: [(Change, _); 6] = [
        (|n, call| call.subagent = Some(n.to_string()), "ok"),
        (|n, call| call.subagent = Some((n % 2).to_string()), "looping"),
        (|_, call| call.batch = Some("one".into()), "ok"),
        (|n, call| call.batch = Some((n / 2).to_string()), "looping"),
        (|n, call| call.comparable_input = Some(format!("make in {n}")), "ok"),
        (
            |n, call| (call.input, call.comparable_input) = (n.to_string(), Some("make".into())),
            "looping",
        ),
    ];
    for (number, (change, expected)) in cases.into_iter().enumerate() {
        let record = play(same_command(change, |_| vec![finished("1")])).await;
        assert_eq!(end(&record).0, expected, "case {number}");
    }
}

#[tokio::test(start_paused = true)]
async fn slow_compactions_and_hooks_do_not_hide_a_loop() {
    for kind in [ToolKind::Compaction, ToolKind::Hook] {
        let round = |script: Script, _| {
            let script = script.events([start(0, 0), finish(0, 0), started("slow", kind)]);
            script.sleep(secs(30)).event(finished("slow"))
        };
        assert_eq!(end(&play((0..20).fold(turn(), round)).await), ("looping", 7 * 30));
    }
}

#[tokio::test(start_paused = true)]
async fn slow_calls_and_calls_beside_a_background_task_are_polling() {
    let background = calling(ToolKind::Command).event(yielded("1"));
    assert_eq!(end(&play(calls(turn(), 5, |_| (0, 0))).await), ("ok", 300));
    assert_eq!(end(&play(calls(background, 1, |_| (0, 0))).await), ("ok", 60));
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_starts_the_count_again() {
    let quick = |script: Script, _| script.events([start(0, 0), finish(0, 0)]);
    let slow = (0..7).fold(turn(), quick).event(start(1, 1)).sleep(secs(5)).event(finish(1, 0));
    assert_eq!(end(&play(calls(slow, 1, |_| (0, 0))).await), ("looping", 5 + 8));
}

#[tokio::test(start_paused = true)]
async fn the_count_can_be_set_or_turned_off() {
    let cycle_of_ten = calls(turn(), 1, |n| (n % 10, 0));
    assert_eq!(end(&play_with(policy().loop_repeats(2), cycle_of_ten).await), ("looping", 20));
    for (repeats, expected) in [(3, ("looping", 3)), (1, ("ok", 60)), (0, ("ok", 60))] {
        let record = play_with(policy().loop_repeats(repeats), calls(turn(), 1, |_| (0, 0))).await;
        assert_eq!(end(&record), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn parallel_calls_loop_whichever_finishes_first() {
    let round = |script: Script, n: usize| {
        let first = usize::from(n.is_power_of_two());
        let results = [finish(first, 0), finish(1 - first, 0)];
        script.events([start(0, 0), start(1, 1)]).sleep(secs(1)).events(results)
    };
    assert_eq!(end(&play((0..20).fold(turn(), round)).await), ("looping", 8));
}

#[tokio::test(start_paused = true)]
async fn calls_that_overlap_are_one_batch() {
    let script = turn().events((0..60).map(|n| start(n, 0))).events((0..60).map(|n| finish(n, 0)));
    assert_eq!(end(&play(script.event(done())).await), ("ok", 0));
}
