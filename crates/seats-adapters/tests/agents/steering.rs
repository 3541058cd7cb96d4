//! Nudges, interrupts and cancels in the middle of a turn.

use std::fs;
use std::time::Duration;

use seats_core::{Attempt, Control, Event, FailureKind, SteerError, Stop, Worker};
use seats_testkit::escape::{Escape, EscapeArtist};
use seats_testkit::{ProviderRequest, Response};

use crate::rig::{Cli, DONE, PATIENCE, PROMPT, Ran, Rig, command_of, until};

const MESSAGE: &str = "Change of plan.";

test_on!([codex, claude]:
    a_nudge_lets_the_tool_finish,
    an_interrupt_kills_the_tool,
    an_interrupt_kills_a_tool_whose_start_is_still_unread,
    an_interrupt_ends_a_hang,
);
test_on!([codex_exec]: steering_is_refused);
test_on!(all: a_cancel_kills_the_tool_and_keeps_the_conversation);

/// Runs `command`, and waits for it, until [`MESSAGE`] arrives.
fn busy_with(command: String) -> impl Fn(&ProviderRequest) -> Response {
    move |request| match request.running_session() {
        _ if request.mentions(MESSAGE) => Response::reply(DONE),
        Some(session) => Response::new().poll(session),
        None if request.number() == 0 => Response::new().shell(&command),
        None => Response::reply("Nobody has spoken."),
    }
}

/// An interrupt in a command's first moments makes codex kill it unasked, which would prove nothing.
async fn settled(tool: &Escape) {
    tool.ready().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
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
        settled(&tool).await;
        handle.interrupt(MESSAGE).await.unwrap();
        until("the tool is dead", || tool.survivors().is_empty()).await;
        fs::write(rig.path("go"), "").unwrap();
    };
    let (ran, ()) = tokio::join!(Ran::of(run), interrupt);

    ran.assert_reply(DONE);
    assert_eq!(rig.last_request().user_texts(), [PROMPT, MESSAGE]);
    assert!(ran.record.abandoned.is_empty(), "{ran:#?}");
}

/// A supervisor that lags sends its interrupt before it has read which process the tool became.
async fn an_interrupt_kills_a_tool_whose_start_is_still_unread(cli: Cli) {
    let tool = EscapeArtist::GRANDCHILD.set_up().unwrap();
    let rig =
        Rig::new(cli, [Response::new().shell(command_of(&tool, false)), Response::hang()]).await;
    let agent = cli.adapter(&rig.home, &rig.options);
    let mut worker = agent.start(&Attempt::new(rig.task(PROMPT))).await.unwrap();

    read_until(&mut *worker, |event| matches!(event, Event::ToolStarted(_))).await;
    settled(&tool).await;
    worker.control(Control::Interrupt(MESSAGE.into()));
    // Input stays open while the new turn hangs, so nothing but the interrupt can end the tool.
    tokio::select! {
        () = read_until(&mut *worker, |_| false) => {}
        () = until("the tool is dead", || tool.survivors().is_empty()) => {}
    }
    worker.stop(Stop::new(Duration::ZERO)).await;
}

async fn read_until(worker: &mut dyn Worker, is_wanted: impl Fn(&Event) -> bool) {
    let read = async { while !is_wanted(&worker.next_event().await.expect("the worker ended")) {} };
    tokio::time::timeout(PATIENCE, read).await.expect("the event should come");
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
