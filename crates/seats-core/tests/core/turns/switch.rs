//! The switch, the overrides and the budget.

use std::error::Error;
use std::fmt::Write;
use std::io;

use seats_testkit::golden::assert_matches;

use super::*;

const SWITCH: &str = "SEATS_SUPERVISE_RUNS";
const GOLDEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/core/turns/switched_off.txt");

fn on_with(variables: &[(&str, &str)]) -> TurnRunner {
    TurnRunner::from_env(variables.iter().copied().chain([(SWITCH, "1")])).unwrap()
}

/// All that a host and its adapter can see of three turns.
async fn observe(switch: Option<&str>) -> String {
    let host = Host::new();
    let variables = switch.map(|value| (SWITCH, value)).into_iter().chain([("SEATS_STALL", "5s")]);
    let runner = host.equip(TurnRunner::from_env(variables).unwrap()).turn_budget(secs(10));
    let leaks = Event::Failed(Failure::new(FailureKind::Quota, format!("{KEY} is spent")));
    let mut seen = String::new();
    for script in [replies(), turn().sleep(secs(86_400)).event(done()), turn().event(leaks)] {
        let (agent, began) = (Scripted::new(script), Instant::now());
        let turn = runner.run("ann", &agent, task().in_folder("work")).await;
        let result = turn.map(|turn| turn.reply().to_owned()).map_err(|why| why.to_string());
        for task in agent.attempts().iter().map(|attempt| &attempt.task) {
            let (prompt, folder, env) = (task.prompt(), task.folder(), Vec::from_iter(task.env()));
            writeln!(seen, "given {prompt:?} in {folder:?} with {env:?}").unwrap();
        }
        writeln!(seen, "  {result:?} after {}s", began.elapsed().as_secs()).unwrap();
    }
    let files = fs::read_dir(&host.folder).unwrap().count();
    format!("{seen}files: {files}\nnotices: {}\n", host.notices.all().len())
}

#[tokio::test(start_paused = true)]
async fn anything_but_1_is_off() {
    for switch in [None, Some(""), Some("0"), Some("true"), Some(" 1")] {
        assert_matches(GOLDEN, &observe(switch).await);
    }
}

#[tokio::test(start_paused = true)]
async fn the_golden_does_not_hold_with_the_switch_on() {
    // Not `assert_matches`, which would overwrite the file when goldens are being updated.
    let (golden, seen) = (fs::read_to_string(GOLDEN).unwrap(), observe(Some("1")).await);
    assert!(golden.lines().ne(seen.lines()) && seen.contains("stuck: "), "{seen}");
}

#[tokio::test(start_paused = true)]
async fn variables_override_the_policy_and_an_agents_own_comes_first() {
    let variables = [("SEATS_STALL", "7s"), ("SEATS_STALL_MY_CLI", "9s"), ("SEATS_GRACE", "2s")];
    let runner = on_with(&variables).policy(policy());
    for (name, window) in [("other", 7), ("my-cli", 9)] {
        let (agent, began) = (Scripted::new(turn().hang()).with_name(name), Instant::now());
        runner.run("ann", &agent, task()).await.unwrap_err();
        assert_eq!((began.elapsed().as_secs(), agent.stops()[0].grace), (window, secs(2)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_is_the_operators_then_the_hosts_then_the_default() {
    let host = Host::new();
    let [chosen, home] = ["chosen", "home"].map(|name| host.path(name).display().to_string());
    let runners = [
        host.equip(on_with(&[("SEATS_TURN_LOG_DIR", &chosen), ("HOME", &home)])),
        host.equip(on_with(&[("SEATS_TURN_LOG_DIR", ""), ("HOME", &home)])),
        on_with(&[("HOME", &home)]),
    ];
    for (runner, folder) in runners.iter().zip(["chosen", "log", "home/.local/state/seats/turns"]) {
        drop(take_turn(runner, replies()).await);
        assert_eq!(host.read(&format!("{folder}/ann.jsonl")).lines().count(), 1, "{folder}");
    }
}

#[test]
fn a_bad_value_is_named_but_only_with_the_switch_on() {
    for bad in [("SEATS_STALL", "soon"), ("SEATS_STALL_CODEX", "-5s"), ("SEATS_GRACE", "1e9x")] {
        let error = TurnRunner::from_env([bad, (SWITCH, "1")]).unwrap_err();
        assert!(error.to_string().starts_with(&format!("{}: ", bad.0)), "{error}");
        assert!(!TurnRunner::from_env([bad]).unwrap().is_on());
    }
}

#[tokio::test(start_paused = true)]
async fn the_wall_clock_is_the_budget_and_a_minute() {
    let (runner, began) = (on_with(&[]).turn_budget(secs(300)), Instant::now());
    let failure = take_turn(&runner, turn().every(secs(7), delta("more"))).await.unwrap_err();
    assert_eq!((failure.kind(), began.elapsed().as_secs()), (FailureKind::Timeout, 360));
    let boundless = runner.turn_budget(std::time::Duration::MAX);
    assert!(take_turn(&boundless, replies()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_adapters_own_error_is_the_source() {
    let own = failure(FailureKind::Exited).with_source(io::Error::from(io::ErrorKind::BrokenPipe));
    for script in [turn().event(Event::Failed(own.clone())), Script::new().start_fails(own)] {
        for is_on in [false, true] {
            let failure = take_turn(&TurnRunner::new(is_on), script.clone()).await.unwrap_err();
            assert!(failure.source().is_some_and(|source| source.is::<io::Error>()));
        }
    }
}
