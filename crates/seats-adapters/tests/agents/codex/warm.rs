//! Several turns on one process, and turns that are cancelled.

use std::fs;
use std::path::Path;

use seats_core::transcript::{CallStatus, Item};
use seats_core::{Answer, Event, FailureKind, Run};
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use super::items::{Model, Transcribed, conversation};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, until};

test_on!([codex]:
    a_cancelled_turn_ends_its_own_work_and_no_other,
    a_cancelled_turn_ends_its_subagent,
    a_cancelled_turn_ends_its_request_and_its_stream,
    a_cancelled_turn_pauses_its_goal,
    a_command_of_an_earlier_turn_can_be_awaited,
);

/// It leaves its process id in a file of this name.
fn sleeper(name: &str) -> serde_json::Value {
    json!({"cmd": format!("echo $$ > {name}.new; mv {name}.new {name}; exec sleep 170"), "yield_time_ms": 250})
}

fn is_alive(pid_file: &Path) -> bool {
    let pid = fs::read_to_string(pid_file).unwrap().trim().parse().unwrap();
    rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_ok()
}

/// Cancels the run once it has shown this many calls, and the condition holds.
async fn cancelled(run: Run<'static>, mut calls: usize, when: impl Fn() -> bool) -> Transcribed {
    let handle = run.handle();
    let mut lines = handle.transcript();
    let cancel = async {
        while calls > 0 {
            calls -= usize::from(matches!(lines.recv().await.unwrap().item, Item::ToolStarted(_)));
        }
        until("the turn is under way", when).await;
        handle.cancel();
    };
    let (seen, ()) = tokio::join!(Transcribed::of(run), cancel);
    seen.ran.assert_failure(FailureKind::Cancelled);
    assert!(seen.ran.record.stays_warm, "{:#?}", seen.ran);
    seen
}

async fn a_cancelled_turn_ends_its_own_work_and_no_other(cli: Cli) {
    Model::each(async |model| {
        let script = move |request: &ProviderRequest| {
            let mut awaited = sleeper("awaited");
            awaited["yield_time_ms"] = 30_000.into();
            match (request.prompt(), request.tool_results().len()) {
                ("Serve.", 0) => model.call("exec_command", sleeper("server")),
                ("Work.", 0) => model.call("exec_command", sleeper("background")),
                ("Work.", _) => model.call("exec_command", awaited),
                (prompt, _) => Response::reply(prompt),
            }
        };
        let rig = model.of(Rig::scripted(cli, script).await);
        let chat = conversation(&rig);
        let first = Ran::of(chat.turn(rig.task("Serve."))).await;
        first.assert_reply("Serve.");

        let has_begun =
            || ["server", "background", "awaited"].iter().all(|it| rig.path(it).exists());
        let seen = cancelled(chat.turn(rig.task("Work.")), 2, has_begun).await;
        assert_eq!(seen.statuses(), [CallStatus::Interrupted, CallStatus::Interrupted]);
        let are_gone = || !is_alive(&rig.path("background")) && !is_alive(&rig.path("awaited"));
        until("the turn's commands are gone", are_gone).await;

        let last = Transcribed::of(chat.turn(rig.task("Again."))).await;
        last.ran.assert_reply("Again.");
        assert!(is_alive(&rig.path("server")));
        assert_eq!(last.ran.conversation(), first.conversation());
        assert_eq!(last.ran.record.model, first.record.model);
        assert_eq!((last.ran.record.usage.input_tokens, last.calls().len()), (Some(100), 0));

        assert_eq!(chat.close().await.unwrap().survivors, Some(0));
        assert!(!is_alive(&rig.path("server")));
    })
    .await;
}

async fn a_cancelled_turn_ends_its_subagent(cli: Cli) {
    let script = |request: &ProviderRequest| {
        let spawn = json!({"task_name": "look", "message": "Look.", "fork_turns": "none"});
        match (request.mentions(PROMPT), request.tool_results().len()) {
            _ if request.prompt() == "Again." => Response::reply(DONE),
            (true, 0) => Response::new().tool("collaboration.spawn_agent", spawn),
            (false, 0) => Model::CodeMode.call("exec_command", sleeper("sub")),
            _ => Response::hang(),
        }
    };
    let rig = Model::CodeMode.of(Rig::scripted(cli, script).await);
    let chat = conversation(&rig);
    let has_begun = || rig.path("sub").exists() && rig.provider.requests().len() == 4;
    let seen = cancelled(chat.turn(rig.task(PROMPT)), 2, has_begun).await;
    assert_eq!(seen.statuses(), [CallStatus::Interrupted, CallStatus::Interrupted]);
    until("the subagent's command is gone", || !is_alive(&rig.path("sub"))).await;
    Ran::of(chat.turn(rig.task("Again."))).await.assert_reply(DONE);
    chat.close().await;
}

async fn a_cancelled_turn_ends_its_request_and_its_stream(cli: Cli) {
    let responses = [
        Response::new().shell_needing_approval("touch never"),
        Response::hang(),
        Response::reply(DONE),
    ];
    let rig = Rig::new(cli, responses).await.with_home(|home| home.asking_for_approval());
    let (chat, asked) = (conversation(&rig), rig.path("asked"));
    let turn = |prompt| {
        let asked = asked.clone();
        chat.turn(rig.task(prompt).with_literal_prompt()).answerer(move |_| {
            fs::write(&asked, "").unwrap();
            std::future::pending::<Answer>()
        })
    };
    let seen = cancelled(turn(PROMPT), 1, || asked.exists()).await;
    assert_eq!(seen.statuses(), [CallStatus::Interrupted]);
    cancelled(turn("Hang."), 0, || rig.provider.requests().len() == 2).await;

    Ran::of(turn("Use $skill.")).await.assert_reply(DONE);
    assert_eq!(rig.last_request().prompt(), "Use $skill.");
    assert!(!rig.path("never").exists());
    chat.close().await;
}

async fn a_cancelled_turn_pauses_its_goal(cli: Cli) {
    let responses = [
        super::goals::create(""),
        Response::reply("More to do."),
        Response::hang(),
        Response::reply(DONE),
    ];
    let rig = Model::CodeMode.of(Rig::new(cli, responses).await);
    let chat = conversation(&rig);
    cancelled(chat.turn(rig.task(PROMPT)), 0, || rig.provider.requests().len() == 3).await;
    Ran::of(chat.turn(rig.task("Again."))).await.assert_reply(DONE);
    assert_eq!(rig.provider.requests().len(), 4);
    chat.close().await;
}

/// The new turn's watchdog has not seen the call begin, and must not take the wait for the model's.
async fn a_command_of_an_earlier_turn_can_be_awaited(cli: Cli) {
    let session = std::sync::OnceLock::new();
    let script =
        move |request: &ProviderRequest| match (request.prompt(), request.tool_results().len()) {
            (PROMPT, 0) => Model::Direct.call("exec_command", sleeper("server")),
            (PROMPT, _) => {
                session.set(request.running_session().unwrap()).unwrap();
                Response::reply(DONE)
            }
            (_, 0) => {
                let poll =
                    json!({"session_id": session.get(), "chars": "\u{3}", "yield_time_ms": 1000});
                Response::new().tool("write_stdin", poll)
            }
            _ => Response::reply(DONE),
        };
    let rig = Rig::scripted(cli, script).await;
    let chat = conversation(&rig);
    Ran::of(chat.turn(rig.task(PROMPT))).await.assert_reply(DONE);
    let ran = Ran::of(chat.turn(rig.task("Stop it."))).await;
    ran.assert_reply(DONE);
    assert!(ran.events.iter().any(|event| matches!(event, Event::ToolStarted(_))), "{ran:#?}");
    chat.close().await;
}
