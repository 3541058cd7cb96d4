//! The same calls with the same results.

use seats_core::{Event, ToolCall, ToolKind};
use seats_testkit::Script;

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
async fn a_cycle_of_up_to_five_calls_is_a_loop_at_its_eighth_round() {
    for length in 1..=5 {
        let record = play(calls(turn(), 1, |n| (n % length, 0))).await;
        assert_eq!(end(&record), ("looping", 8 * length as u64));
    }
    assert_eq!(end(&play(calls(turn(), 1, |n| (n % 6, 0))).await), ("ok", 60));
}

#[tokio::test(start_paused = true)]
async fn results_that_differ_are_no_loop() {
    assert_eq!(end(&play(calls(turn(), 1, |n| (0, n))).await), ("ok", 60));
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
async fn parallel_calls_count_in_the_order_in_which_they_began() {
    let cycle_of_six = (0..60).map(|n| start(n, n % 6));
    let script = turn().events(cycle_of_six).events((0..60).map(|n| finish(n, 0)));
    assert_eq!(end(&play(script.event(done())).await), ("ok", 0));
}
