//! A stalled command is stopped, nothing else is, and the CLI finishes its turn.

use std::fs;
use std::time::Duration;

use seats_core::{Cause, FailureKind, Record, StallPolicy};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::{Mode, WINDOW, is_running, sleeper};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_in!([codex, claude, codex_in_tmux, claude_in_tmux]: the_turn_goes_on_without_a_server);
test_in!([codex, codex_in_tmux]: a_scripts_command_is_stopped_with_the_defaults_on);
test_in!([codex, claude]: only_the_calls_own_processes_end_and_they_may_clean_up);
test_in!([codex, claude]: an_asynchronous_hook_is_neither_blamed_nor_stopped);
test_in!([claude]: a_subagent_is_told_in_the_foreground_and_the_background);
test_in!([codex, claude]: the_fourth_stall_ends_the_run);
test_in!([codex]: a_resumed_turn_may_think_beside_its_idle_server);
test_in!([codex, codex_exec, claude, claude_in_tmux]: a_stuck_call_is_diagnosed);
test_in!([codex, codex_exec, claude]: a_stuck_hook_is_diagnosed);
test_in!([claude]: a_finished_turn_does_not_wait_for_its_dev_server);
test_in!([codex_exec]: a_cli_that_cannot_be_told_why_is_refused);

const NOTICE: &str = "The supervisor stopped the command";
const SERVER: &str = "python3 -m http.server 0 --bind 127.0.0.1";
pub(super) const WATCHER: &str = "touch log; tail -f log";

pub(super) fn stopping(policy: StallPolicy) -> StallPolicy {
    policy.stop_tools(true).blocked_stall(WINDOW)
}

pub(super) fn causes(record: &Record) -> Vec<Cause> {
    record.stopped_tools.iter().map(|stopped| stopped.cause).collect()
}

/// A model that makes this call, polls it, and is done once it has been told of a stop.
fn until_told(call: Response) -> impl Fn(&ProviderRequest) -> Response {
    move |request| match request.running_session() {
        _ if request.mentions(NOTICE) => Response::reply(DONE),
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => call.clone(),
        None => Response::reply("Nobody said why."),
    }
}

/// A codex model that runs this in a script. If it is told of no stop, its reply is the result.
pub(super) fn in_a_script(command: &str) -> impl Fn(&ProviderRequest) -> Response + use<> {
    let input = json!({"cmd": command, "yield_time_ms": 30_000});
    let call = Response::new().code(format!("text(await tools.exec_command({input}))"));
    // A message makes a script yield, so the model reads the notice before the command has ended.
    move |request: &ProviderRequest| {
        let last = request.body()["input"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|it| it["output"] != json!(null));
        match last.map(|result| result.to_string()) {
            None => call.clone(),
            Some(result) if result.contains("cell ID 1") => {
                Response::new().tool("wait", json!({"cell_id": "1", "yield_time_ms": 30_000}))
            }
            Some(_) if request.mentions(NOTICE) => Response::reply(DONE),
            Some(result) => Response::reply(result),
        }
    }
}

fn in_background(cli: Cli, command: &str) -> Response {
    match cli {
        Cli::Claude => {
            Response::new().tool("Bash", json!({"command": command, "run_in_background": true}))
        }
        _ => Response::new().tool("exec_command", json!({"cmd": command, "yield_time_ms": 2000})),
    }
}

async fn the_turn_goes_on_without_a_server(mode: Mode) {
    let rig = mode.rig(until_told(Response::new().shell(SERVER))).await.with_policy(stopping);
    let ran = mode.run(&rig).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [Cause::Server], "{ran:#?}");
    assert!(ran.record.stopped_tools[0].call.as_ref().unwrap().contains(SERVER), "{ran:#?}");
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
    let is_untold = |request: &ProviderRequest| {
        request.running_session().is_none() && request.mentions(SERVER) && !request.mentions(NOTICE)
    };
    assert!(!rig.provider.requests().iter().any(is_untold), "the notice came after the result");
}

async fn a_scripts_command_is_stopped_with_the_defaults_on(mode: Mode) {
    let rig = mode.rig(in_a_script(WATCHER)).await.with_home(|home| home.with_defaults());
    let ran = mode.run(&rig.with_policy(stopping)).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [Cause::Watch], "{ran:#?}");
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
}

async fn only_the_calls_own_processes_end_and_they_may_clean_up(mode: Mode) {
    let [(earlier, earlier_word), (orphan, orphan_word), (stubborn, stubborn_word)] =
        [(); 3].map(|()| sleeper());
    let hangs = format!(
        "({orphan} &); (trap '' TERM; exec {stubborn}) & \
         bash -c 'trap \"touch cleaned; exit\" TERM; while :; do sleep 170; done'; touch went-on"
    );
    let (seen, was_seen) = std::sync::mpsc::channel();
    let script = move |request: &ProviderRequest| match request.running_session() {
        _ if request.mentions(NOTICE) => {
            let began = std::time::Instant::now();
            while is_running(&stubborn_word) && began.elapsed() < Duration::from_secs(20) {
                std::thread::sleep(Duration::from_millis(50));
            }
            seen.send([&earlier_word, &orphan_word, &stubborn_word].map(|it| is_running(it))).ok();
            Response::reply(DONE)
        }
        _ if request.tool_results().is_empty() => in_background(mode.cli, &earlier),
        _ if request.tool_results().len() == 1 => {
            Response::new().pause(Duration::from_secs(1)).shell(&hangs)
        }
        Some(session) => Response::new().poll(session),
        None => Response::reply("Nobody said why."),
    };
    let rig = mode.rig(script).await.with_policy(|it| it.stop_tools(true).tool_stall(WINDOW));
    let ran = mode.run(&rig).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [Cause::Sleep], "{ran:#?}");
    assert_eq!(was_seen.recv().unwrap(), [true, false, false]);
    assert!(rig.path("cleaned").exists() && !rig.path("went-on").exists());
}

async fn an_asynchronous_hook_is_neither_blamed_nor_stopped(mode: Mode) {
    let hook = json!({"type": "command", "command": "touch began; sleep 170", "async": true});
    let rig = mode.rig(until_told(Response::new().shell(WATCHER))).await.with_policy(stopping);
    let rig = rig.with_home(|home| home.with_hook_handler("PreToolUse", hook));
    let ran = mode.run(&rig).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [Cause::Watch], "{ran:#?}");
    assert!(rig.path("began").exists());
}

async fn a_subagent_is_told_in_the_foreground_and_the_background(mode: Mode) {
    const PART: &str = "Do your part.";
    let delegating = async |is_background: bool| {
        let input =
            json!({"description": "Part", "prompt": PART, "run_in_background": is_background});
        let script = move |request: &ProviderRequest| match request.tool_results().last() {
            None if request.prompt().contains(PART) => Response::new().shell(WATCHER),
            Some(result) if request.prompt().contains(PART) && result.contains(NOTICE) => {
                Response::reply("I was told.")
            }
            _ if request.mentions("I was told.") => Response::reply(DONE),
            None if request.prompt() == PROMPT => Response::new().tool("Agent", input.clone()),
            _ => Response::reply("So far."),
        };
        let ran = mode.run(&mode.rig(script).await.with_policy(stopping)).await;
        ran.assert_reply(DONE);
        assert_eq!(causes(&ran.record), [Cause::Watch], "{ran:#?}");
    };
    tokio::join!(delegating(false), delegating(true));
}

async fn the_fourth_stall_ends_the_run(mode: Mode) {
    let script = |request: &ProviderRequest| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None => Response::new().shell(WATCHER),
    };
    let ran = mode.run(&mode.rig(script).await.with_policy(stopping)).await;

    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(causes(&ran.record), [Cause::Watch; 3], "{ran:#?}");
    assert_eq!(ran.record.diagnosis.unwrap().cause, Cause::Watch);
}

async fn a_resumed_turn_may_think_beside_its_idle_server(mode: Mode) {
    let script = move |request: &ProviderRequest| match request.tool_results().len() {
        _ if request.prompt() != PROMPT => Response::reply("Hello."),
        0 => in_background(mode.cli, SERVER),
        _ => Response::new().pause(WINDOW * 3).text(DONE),
    };
    let rig = mode.rig(script).await.with_policy(stopping);
    let first = rig.run_task(rig.task("Hello.")).await;
    let ran = rig.run_task(rig.task(PROMPT).resuming(first.conversation())).await;

    ran.assert_reply(DONE);
    assert_eq!(causes(&ran.record), [], "{ran:#?}");
}

async fn a_stuck_call_is_diagnosed(mode: Mode) {
    let command = "exec 9>the.lock; flock 9; echo about to $((6 * 7)); flock the.lock true";
    // codex shows a command's first output only once it has yielded.
    let call = match mode.cli {
        Cli::Codex => in_background(mode.cli, command),
        _ => Response::new().shell(command),
    };
    let rig = mode.rig(until_told(call)).await;
    let ran = mode.run(&rig.with_policy(|policy| policy.tool_stall(WINDOW))).await;

    ran.assert_failure(FailureKind::Stuck);
    let diagnosis = ran.record.diagnosis.as_ref().unwrap();
    assert!(diagnosis.call.as_ref().is_some_and(|call| call.contains("flock 9")), "{ran:#?}");
    assert!(diagnosis.summary.contains("the.lock"), "{ran:#?}");
    assert!(diagnosis.processes.iter().any(|process| process.name == "flock"), "{ran:#?}");
    // `exec` shows a command's output only at its end.
    let has_output = diagnosis.last_output.as_ref().is_some_and(|it| it.contains("about to 42"));
    assert!(has_output || mode.cli == Cli::CodexExec, "{ran:#?}");
}

async fn a_stuck_hook_is_diagnosed(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await;
    let rig = rig.with_home(|home| home.with_hook("Stop", sleeper().0));
    let ran = mode.run(&rig.with_policy(|policy| policy.stall(WINDOW))).await;

    ran.assert_failure(FailureKind::Stuck);
    assert_eq!(ran.record.diagnosis.as_ref().unwrap().cause, Cause::Sleep, "{ran:#?}");
}

async fn a_finished_turn_does_not_wait_for_its_dev_server(mode: Mode) {
    let with = async |command: &'static str| -> (Rig, Ran) {
        let rig = Rig::calling(mode.cli, in_background(mode.cli, command)).await;
        let rig = rig.with_policy(|policy| policy.blocked_stall(WINDOW));
        let ran = mode.run(&rig).await;
        (rig, ran)
    };
    let (server, job) = tokio::join!(with(SERVER), with("sleep 12; echo made >made"));

    server.1.assert_reply(DONE);
    assert_eq!(server.1.record.abandoned, ["Bash"]);
    assert!(server.1.record.duration < crate::rig::PATIENCE / 2, "{:#?}", server.1);
    assert!(job.1.record.abandoned.is_empty(), "{:#?}", job.1);
    assert_eq!(fs::read_to_string(job.0.path("made")).unwrap(), "made\n");
}

async fn a_cli_that_cannot_be_told_why_is_refused(mode: Mode) {
    let rig = mode.rig(|_| Response::reply(DONE)).await.with_policy(stopping);
    mode.run(&rig).await.assert_failure(FailureKind::Unsupported);
}
