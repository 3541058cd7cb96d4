//! Compaction shows nothing while it lasts, so it has the tool window.

use seats_core::{Event, ToolKind};
use seats_testkit::Response;

use crate::rig::{Cli, DONE, Ran, Rig};
use crate::waits::WINDOW;

test_on!([codex, claude]: has_the_tool_window);

/// Fills the context, so that the CLI asks for `summary` in the middle of its turn.
async fn compacting(cli: Cli, summary: Response) -> Rig {
    Rig::scripted(cli, move |request| match request.number() {
        _ if request.is_compaction() => summary.clone(),
        0 => Response::new().shell("echo one"),
        1 => Response::new().shell("echo two").usage(990_000, 10),
        _ => Response::reply(DONE),
    })
    .await
}

fn compactions(ran: &Ran) -> usize {
    let compacts = |event: &&Event| matches!(event, Event::ToolStarted(call) if call.kind == ToolKind::Compaction);
    ran.events.iter().filter(compacts).count()
}

async fn has_the_tool_window(cli: Cli) {
    let slow = Response::new().pause(WINDOW * 3 / 2).text("<summary>So far, so good.</summary>");
    let slow = compacting(cli, slow).await.with_policy(|policy| policy.model_stall(WINDOW));
    let hung = compacting(cli, Response::hang()).await;
    let hung = hung.with_policy(|policy| policy.tool_stall(WINDOW));
    let (slow, hung) = tokio::join!(slow.run(), hung.run());

    slow.assert_reply(DONE);
    assert_eq!(compactions(&slow), 1, "{slow:#?}");
    hung.assert_stuck_on("compaction");
}
