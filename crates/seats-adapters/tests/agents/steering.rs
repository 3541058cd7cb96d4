//! Nudges, interrupts and cancels in the middle of a turn.

use std::fs;

use seats_core::{FailureKind, SteerError};
use seats_testkit::escape::EscapeArtist;
use seats_testkit::{Request, Response};

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig, command_of, until};

const MESSAGE: &str = "Change of plan.";

test_on!([codex, claude]:
    a_nudge_lets_the_tool_finish,
    an_interrupt_kills_the_tool,
    an_interrupt_ends_a_hang,
);
test_on!([codex_exec]: steering_is_refused);
test_on!(all: a_cancel_kills_the_tool_and_keeps_the_conversation);

/// Runs `command`, and waits for it, until [`MESSAGE`] arrives.
fn busy_with(command: String) -> impl Fn(&Request) -> Response {
    move |request| match request.running_session() {
        _ if request.mentions(MESSAGE) => Response::reply(DONE),
        Some(session) => Response::new().poll(session),
        None if request.number() == 0 => Response::new().shell(&command),
        None => Response::reply("Nobody has spoken."),
    }
}

async fn a_nudge_lets_the_tool_finish(cli: Cli) {
    let command = "touch began; until [ -e go ]; do sleep 0.1; done; touch ended";
    let rig = Rig::scripted(cli, busy_with(command.into())).await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let nudge = async {
        until("the tool runs", || rig.path("began").exists()).await;
        handle.nudge(MESSAGE).await.unwrap();
        fs::write(rig.path("go"), "").unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), nudge);

    ran.assert_reply(DONE);
    assert!(rig.path("ended").exists());
}

async fn an_interrupt_kills_the_tool(cli: Cli) {
    let tool = EscapeArtist::GRANDCHILD.set_up().unwrap();
    let script = busy_with(command_of(&tool, false));
    // The new turn stays open until the tool is seen dead, or the run's end would kill it anyway.
    let rig = Rig::scripted(cli, move |request| match request.running_session() {
        None if request.prompt() == MESSAGE && request.tool_results().is_empty() => {
            Response::new().shell("until [ -e go ]; do sleep 0.1; done")
        }
        Some(session) => Response::new().poll(session),
        None => script(request),
    })
    .await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let interrupt = async {
        tool.ready().await;
        handle.interrupt(MESSAGE).await.unwrap();
        until("the tool is dead", || tool.survivors().is_empty()).await;
        fs::write(rig.path("go"), "").unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), interrupt);

    ran.assert_reply(DONE);
    assert_eq!(rig.last_request().user_texts(), [PROMPT, MESSAGE]);
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
}

async fn an_interrupt_ends_a_hang(cli: Cli) {
    let rig = Rig::new(cli, [Response::hang(), Response::reply(DONE)]).await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let interrupt = async {
        until("the request hangs", || !rig.provider.requests().is_empty()).await;
        handle.interrupt(MESSAGE).await.unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), interrupt);

    ran.assert_reply(DONE);
    assert_eq!(rig.last_request().user_texts(), [PROMPT, MESSAGE]);
}

async fn steering_is_refused(cli: Cli) {
    let rig = Rig::new(cli, [Response::hang()]).await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let steer = async {
        assert_eq!(handle.nudge(MESSAGE).await, Err(SteerError::Unsupported));
        assert_eq!(handle.interrupt(MESSAGE).await, Err(SteerError::Unsupported));
        handle.cancel();
    };
    tokio::join!(Ran::of(run), steer).0.assert_failure(FailureKind::Cancelled);
}

async fn a_cancel_kills_the_tool_and_keeps_the_conversation(cli: Cli) {
    let tool = EscapeArtist::SETSID_CHILD.set_up().unwrap();
    let rig = Rig::scripted(cli, busy_with(command_of(&tool, false))).await;
    let run = rig.prepare(rig.task(PROMPT));
    let handle = run.handle();
    let cancel = async {
        tool.ready().await;
        handle.cancel();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), cancel);

    ran.assert_failure(FailureKind::Cancelled);
    assert_eq!(tool.survivors(), [0; 0]);
    rig.run_task(rig.task(MESSAGE).resuming(ran.conversation())).await.assert_reply(DONE);
    assert!(rig.last_request().mentions(PROMPT));
}
