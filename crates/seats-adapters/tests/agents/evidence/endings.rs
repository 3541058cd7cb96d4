//! A command that is stopped or interrupted gets to clean up first.

use seats_core::{Event, FailureKind, RunEvent};
use seats_testkit::{AgentHome, ProviderRequest, Response};
use serde_json::json;

use super::Mode;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, until};

const MESSAGE: &str = "Change of plan.";

/// git holds its lock while its editor hangs. A sandbox protects `.git`, hence the other name.
const COMMIT: &str = "export GIT_DIR=store GIT_WORK_TREE=.; git init -q; echo a > file; git add file; \
                      echo b > file; GIT_EDITOR='sh editor' git -c user.name=a -c user.email=a@b \
                      commit -a; touch went_on";

/// Takes a moment to end, so that a kill that follows SIGTERM at once is too soon. It also
/// takes one to open: at an interrupt, codex itself kills a command that has only just begun.
const EDITOR: &str =
    "trap 'sleep 0.05; touch cleaned; exit 1' TERM; sleep 1; sleep 170 & touch editing; wait";

fn committing(mode: Mode, rig: Rig) -> Rig {
    std::fs::write(rig.path("editor"), EDITOR).unwrap();
    if mode.cli == Cli::Claude { rig } else { rig.with_home(AgentHome::sandboxed) }
}

async fn until_git_holds_its_lock(rig: &Rig) {
    until("the editor is open", || rig.path("editing").exists()).await;
    assert!(rig.path("store/index.lock").exists());
}

#[track_caller]
fn assert_cleaned_up(mode: Mode, rig: &Rig) {
    assert!(!rig.path("store/index.lock").exists());
    // claude signals its commands by itself, all at once.
    if mode.cli != Cli::Claude {
        assert!(rig.path("cleaned").exists() && !rig.path("went_on").exists());
    }
}

test_in!([codex, codex_exec, claude, codex_in_tmux]: a_stop_lets_git_remove_its_lock);
async fn a_stop_lets_git_remove_its_lock(mode: Mode) {
    let rig = mode.rig(|request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => Response::new().shell(COMMIT),
        None => Response::hang(),
    });
    let rig = committing(mode, rig.await);
    let run = mode.prepare(&rig, &rig.home.bin());
    let handle = run.handle();
    let cancel = async {
        until_git_holds_its_lock(&rig).await;
        handle.cancel();
    };
    tokio::join!(Ran::of(run), cancel).0.assert_failure(FailureKind::Cancelled);
    assert_cleaned_up(mode, &rig);
}

test_in!([codex, claude, codex_in_tmux]: an_interrupt_lets_git_remove_its_lock);
async fn an_interrupt_lets_git_remove_its_lock(mode: Mode) {
    let rig = mode.rig(|request| match request.running_session() {
        _ if request.mentions(MESSAGE) => Response::reply(DONE),
        Some(session) => Response::new().poll(session),
        None if request.tool_results().is_empty() => Response::new().shell(COMMIT),
        None => Response::reply("The model saw the command end."),
    });
    let rig = committing(mode, rig.await);
    interrupt_the_commit(mode, &rig).await.assert_reply(DONE);
    assert_cleaned_up(mode, &rig);
    let saw_it_end = |request: &ProviderRequest| {
        let has_ended = !request.tool_results().is_empty() && request.running_session().is_none();
        has_ended && request.prompt() == PROMPT && !request.mentions(MESSAGE)
    };
    assert!(!rig.provider.requests().iter().any(saw_it_end));
}

test_in!([codex]: an_interrupt_spares_an_earlier_server);
async fn an_interrupt_spares_an_earlier_server(mode: Mode) {
    let server = json!({"cmd": "echo $$ > server; sleep 170", "yield_time_ms": 250});
    let rig = mode.rig(move |request| match (request.mentions(MESSAGE), request.tool_results()) {
        (false, results) if results.is_empty() => {
            Response::new().tool("exec_command", server.clone())
        }
        (false, results) if results.len() == 1 => Response::new().shell(COMMIT),
        (false, _) => Response::hang(),
        (true, results) if results.iter().any(|result| result.contains("server is")) => {
            Response::reply(results.concat())
        }
        (true, _) => Response::new()
            .shell("kill -0 $(cat server) && echo server is up || echo server is down"),
    });
    let rig = rig.await;
    std::fs::write(rig.path("editor"), EDITOR).unwrap();
    let ran = interrupt_the_commit(mode, &rig).await;
    assert!(
        ran.record.reply.as_ref().is_some_and(|reply| reply.contains("server is up")),
        "{ran:#?}"
    );
    assert_cleaned_up(mode, &rig);
}

/// Interrupts once git holds its lock, and the worker has reported the command.
async fn interrupt_the_commit(mode: Mode, rig: &Rig) -> Ran {
    let run = mode.prepare(rig, &rig.home.bin());
    let (handle, mut events) = (run.handle(), run.handle().events());
    let interrupt = async {
        while let Some(event) = events.recv().await {
            if matches!(event, RunEvent::Worker(Event::ToolStarted(call)) if call.input.contains("GIT_DIR"))
            {
                break;
            }
        }
        until_git_holds_its_lock(rig).await;
        handle.interrupt(MESSAGE).await.unwrap();
    };
    tokio::join!(Ran::of(run), interrupt).0
}
