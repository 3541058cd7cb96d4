//! The final event, the exit, and what may come between them.

use seats_core::ToolKind::{Command, Compaction, Subagent};
use seats_core::{Event, FailureKind, Outcome};
use seats_testkit::{Script, Scripted};

use crate::support::*;

fn interim() -> Event {
    Event::Interim { reply: "so far".into() }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_lingers_is_stopped_and_its_success_stands() {
    let failed = Event::Failed(failure(FailureKind::Exited));
    for event in [notice(), done(), output("1"), retry_on(FailureKind::Quota), failed] {
        let agent = Scripted::new(calling(Command).event(done()).every(secs(1), event.clone()));
        assert_eq!(end(&run(&agent).supervise().await), ("ok", 5), "{event:?}");
        assert!(matches!(agent.stops()[..], [stop] if stop.succeeded && stop.grace == secs(15)));
    }
}

#[tokio::test(start_paused = true)]
async fn new_work_reopens_a_finished_turn() {
    let reopened = Script::new().reply("first").sleep(secs(4)).event(Event::TurnStarted);
    let record = play(reopened.clone().sleep(secs(60)).event(done())).await;
    assert_eq!((end(&record), record.reply.as_deref()), (("ok", 64), Some("done")));
    assert_eq!(end(&play(reopened.hang()).await), ("stuck", 4 + T));
}

#[tokio::test(start_paused = true)]
async fn the_real_result_is_awaited_after_an_interim_one() {
    let script = calling(Command).events([yielded("1"), interim()]).sleep(secs(TOOL - 1));
    let record = play(script.event(finished("1")).reply("real")).await;
    assert_eq!((end(&record), record.reply.as_deref()), (("ok", TOOL - 1), Some("real")));
    assert!(record.abandoned.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_interim_result_stands_after_one_tool_window() {
    let waiting = || calling(Command).events([yielded("1"), interim()]);
    let cases = [
        (waiting().every(secs(10), output("1")), TOOL),
        (waiting().every(secs(10), interim()), TOOL),
        (waiting().work(secs(900)).hang(), 900 + TOOL),
        (waiting().sleep(secs(3)), 3),
    ];
    for (script, at) in cases {
        let record = play(script).await;
        assert_eq!((end(&record), record.reply.as_deref()), (("ok", at), Some("so far")));
        assert_eq!(record.abandoned, ["make"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_background_subagent_is_awaited_while_its_tools_work() {
    let script = calling(Subagent).events([yielded("1"), interim(), started("2", Command)]);
    assert_eq!(end(&play(script.work(secs(600)).reply("real")).await), ("ok", 600));
}

#[tokio::test(start_paused = true)]
async fn a_result_outlives_the_wall_clock() {
    for result in [done(), interim()] {
        let record = play_with(policy().timeout(secs(2)), turn().event(result).hang()).await;
        assert_eq!(end(&record), ("ok", 2));
    }
}

#[tokio::test(start_paused = true)]
async fn ending_without_a_final_event_is_exited() {
    for script in [Script::new(), turn().event(delta("a")), turn().event(ask("a", "ls"))] {
        assert_eq!(end(&play(script).await), ("exited", 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_named_failure_ends_the_run_whatever_follows() {
    let record = play(failing(FailureKind::MaxTokens).event(done()).hang()).await;
    assert_eq!((record.outcome, &record.reply), (Outcome::Failed, &None));
    assert_eq!(record.into_result(), Err(failure(FailureKind::MaxTokens)));
}

#[tokio::test(start_paused = true)]
async fn success_needs_some_text_or_a_tool_call() {
    let cases = [
        (turn(), "empty_reply"),
        (turn().event(Event::Message { text: " \n".into() }), "empty_reply"),
        (calling(Compaction).event(finished("1")), "empty_reply"),
        (calling(Command).event(finished("1")), "ok"),
        (turn().event(Event::Message { text: "I refuse.".into() }), "ok"),
    ];
    for (script, name) in cases {
        let record = play(script.event(Event::Finished { reply: String::new() })).await;
        assert_eq!(end(&record), (name, 0));
    }
}
