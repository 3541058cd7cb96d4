//! Why a run was quiet, and what the provider's traffic does to its windows.

use std::time::Duration;

use seats_core::ToolKind::{Command, Compaction, Subagent};
use seats_core::{
    Cause, Diagnosis, Event, FailureKind, Record, Run, Task, ToolCall, Traffic, WaitingProcess,
};
use seats_testkit::Script;
use tokio::time::sleep;

use crate::seeing::{Seeing, Sight, quiet, shell};
use crate::support::*;

fn cause(record: &Record) -> Cause {
    record.diagnosis.as_ref().expect("the record should have a diagnosis").cause
}

#[tokio::test(start_paused = true)]
async fn a_stuck_tool_is_diagnosed_before_it_is_stopped() {
    let script = turn().events([shell("1", "git commit"), output("1")]).hang();
    let agent = Seeing::always(script, Sight::of([quiet(Cause::Input, "git commit")]));
    let record = agent.play(policy()).await;

    assert_eq!(end(&record), ("stuck", TOOL));
    assert!(detail(&record).ends_with("; cause: input"), "{record:?}");
    assert!(!detail(&record).contains("git"), "a detail is logged, so it has only fixed words");
    let Diagnosis { cause, call, last_output, processes, .. } = record.diagnosis.unwrap();
    assert_eq!((cause, call.as_deref()), (Cause::Input, Some("git commit")));
    assert_eq!((last_output.as_deref(), processes.len()), (Some("compiling"), 1));
}

#[tokio::test(start_paused = true)]
async fn of_calls_side_by_side_the_diagnosis_names_the_one_that_it_explains() {
    let script = turn().events([shell("1", "flock it true"), shell("2", "java App")]).hang();
    let commands = [quiet(Cause::Unknown, "java App"), quiet(Cause::Lock, "sh -c 'flock it true'")];
    let diagnosis = Seeing::always(script, Sight::of(commands)).play(policy()).await.diagnosis;
    assert_eq!(diagnosis.unwrap().call.as_deref(), Some("flock it true"));
}

#[tokio::test(start_paused = true)]
async fn an_idle_daemon_does_not_lend_its_cause_to_a_command() {
    let sight = Sight::of([quiet(Cause::Unknown, "make"), quiet(Cause::Server, "")]);
    let record = Seeing::always(calling(Command).hang(), sight).play(policy()).await;
    assert_eq!(cause(&record), Cause::Unknown);
}

#[tokio::test(start_paused = true)]
async fn only_a_stall_and_a_timeout_have_a_diagnosis_even_if_nothing_can_be_seen() {
    let short = policy().timeout(secs(5));
    let never_starts = Script::new().start_takes(Duration::MAX);
    assert_eq!(cause(&play(calling(Command).hang()).await), Cause::Unknown);
    assert_eq!(cause(&play_with(short.clone(), turn().hang()).await), Cause::Unknown);
    assert_eq!(cause(&play_with(short, never_starts).await), Cause::Unknown);
    assert_eq!(play(failing(FailureKind::Exited)).await.diagnosis, None);

    let recovers = seats_testkit::Scripted::new(turn().hang()).then(Script::new().reply("done"));
    assert_eq!(run(&recovers).policy(policy().retries(1)).supervise().await.diagnosis, None);
}

#[tokio::test(start_paused = true)]
async fn a_diagnosis_is_bounded_and_conceals_credentials() {
    const KEY: &str = "sk-0123456789abcdef";
    let text = format!("{}{KEY}", "é".repeat(100_000));
    let printed = Event::ToolOutput { id: "1".into(), text: text.clone() };
    let script = turn().events([shell("1", &format!("curl {KEY}\n{text}")), printed]).hang();
    let mut command = quiet(Cause::Network, "curl");
    command.diagnosis.summary = format!("{KEY} {text}");
    command.diagnosis.processes = vec![WaitingProcess::new(1, KEY, &text); 100];
    let agent = Seeing::always(script, Sight::of([command]));

    let task = Task::new("go").with_secret(KEY);
    let diagnosis = Run::new(&agent, task).policy(policy()).supervise().await.diagnosis.unwrap();
    let json = serde_json::to_string(&diagnosis).unwrap();
    assert!(!json.contains("0123456789") && json.len() < 40_000, "{}", json.len());
    assert!(diagnosis.last_output.unwrap().ends_with("é[redacted]"));
}

#[tokio::test(start_paused = true)]
async fn an_inspection_that_hangs_or_panics_holds_up_the_stop_by_two_seconds_at_most() {
    let hangs = Sight { takes: Duration::MAX, ..Sight::default() };
    let record = Seeing::always(calling(Command).hang(), hangs).play(policy()).await;
    assert_eq!((end(&record), cause(&record)), (("stuck", TOOL + 2), Cause::Unknown));

    let panics = Sight { panics: true, ..Sight::default() };
    let record = Seeing::always(calling(Command).hang(), panics).play(policy()).await;
    assert_eq!((end(&record), cause(&record)), (("stuck", TOOL), Cause::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_handle_diagnoses_a_live_run_without_disturbing_it() {
    let script = turn().event(shell("1", "sleep 9")).sleep(secs(9)).event(done());
    let agent = Seeing::always(script, Sight::of([quiet(Cause::Sleep, "sleep 9")]));
    let run = Run::new(&agent, Task::new("go")).policy(policy());
    let handle = run.handle();
    assert_eq!(handle.diagnose().await, None);

    let ask = async {
        sleep(secs(5)).await;
        handle.diagnose().await
    };
    let (record, diagnosis) = tokio::join!(run.supervise(), ask);
    assert_eq!((end(&record), diagnosis.unwrap().cause), (("ok", 9), Cause::Sleep));
    assert_eq!(handle.diagnose().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_keeps_asking_delays_neither_a_result_nor_a_stall() {
    for (script, expected) in
        [(turn().sleep(secs(9)).reply("done"), "ok"), (turn().hang(), "stuck")]
    {
        let agent = Seeing::always(script, Sight { takes: secs(1), ..Sight::default() });
        let run = Run::new(&agent, Task::new("go")).policy(policy());
        let handle = run.handle();
        let ask = || async { while handle.diagnose().await.is_some() {} };
        let (record, ..) = tokio::join!(biased; run.supervise(), ask(), ask());
        let limit = if expected == "ok" { 11 } else { T + T / 10 };
        assert!(end(&record).0 == expected && end(&record).1 <= limit, "{:?}", end(&record));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_model_is_told_by_its_connection() {
    for (traffic, expected) in [
        (Traffic::Silent, (T, Cause::ProviderSilent)),
        (Traffic::NoConnection, (T, Cause::NoConnection)),
        (Traffic::Trickle, (2 * T, Cause::ProviderPingsOnly)),
        (Traffic::Unknown, (T, Cause::Unknown)),
    ] {
        let record = Seeing::always(turn().hang(), traffic.into()).play(policy()).await;
        assert_eq!((end(&record).1, cause(&record)), expected);
    }
    let pinged = turn().every(secs(10), Event::Ping);
    assert_eq!(cause(&play(pinged).await), Cause::ProviderPingsOnly);
    let pinged_once = turn().event(Event::Ping).hang();
    let record = Seeing::always(pinged_once, Traffic::Silent.into()).play(policy()).await;
    assert_eq!(cause(&record), Cause::ProviderSilent);
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_progress_only_while_a_model_is_awaited() {
    let timer = Event::ToolStarted(ToolCall::new("1", Compaction, "compaction"));
    let slowly = |script: Script| script.sleep(secs(5 * TOOL)).reply("done");
    for (script, expected) in [
        (turn(), ("ok", 5 * TOOL)),
        (calling(Subagent), ("ok", 5 * TOOL)),
        (turn().event(timer), ("ok", 5 * TOOL)),
        (calling(Command), ("stuck", TOOL)),
        (Script::new(), ("stuck", STARTUP)),
    ] {
        let record = Seeing::always(slowly(script), Traffic::Stream.into()).play(policy()).await;
        assert_eq!(end(&record), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_text_that_repeats_itself_is_still_no_progress() {
    let script = turn().every(secs(1), delta(&"again ".repeat(100)));
    let record = Seeing::always(script, Traffic::Stream.into()).play(policy()).await;
    assert_eq!((end(&record), cause(&record)), (("stuck", T), Cause::Unknown));
}

#[tokio::test(start_paused = true)]
async fn a_subagent_whose_provider_is_silent_is_named_with_that_cause() {
    let agent = Seeing::always(calling(Subagent).hang(), Traffic::Silent.into());
    let diagnosis = agent.play(policy()).await.diagnosis.unwrap();
    assert_eq!((diagnosis.cause, diagnosis.call.as_deref()), (Cause::ProviderSilent, Some("make")));
}
