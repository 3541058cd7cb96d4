//! Host code observes a worker, and interrupts it when it reaches for the wrong tool.
//!
//!     cargo run --example pair --features pairing
//!
//! The worker is scripted, so this needs no account. For real work, pass `Codex::new()`.

use std::error::Error;

use seats_core::pairing::{Pair, PairEvent, Post, Steer, SteerKind, Watch};
use seats_core::{Capability, Event, Failure, Journal, Task, ToolCall, ToolKind};
use seats_testkit::{Script, Scripted};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let script = Script::new()
        .events([
            Event::TurnStarted,
            Event::ToolStarted(ToolCall::new("1", ToolKind::Other, "WebFetch")),
        ])
        .await_control()
        .event(Event::ToolFinished { id: "1".into(), output: "aborted".into() })
        .reply("Fixed, from the local docs.");
    let worker = Scripted::new(script).with_capabilities([Capability::Interrupt]);

    let pair = Pair::new(Task::new("fix the failing test"), Journal::in_memory()?)
        .worker("fixer", worker)
        .observer("guard", keep_offline);
    let mut events = pair.handle().events();
    let record = tokio::spawn(pair.supervise());

    while let Some(event) = events.recv().await {
        if let PairEvent::Supervision { observer, steer, .. } = event {
            println!("{observer} stepped in, because {}", steer.reason);
        }
    }
    for (subject, run) in record.await??.runs {
        println!("{subject}: {}", run.into_result()?);
    }
    Ok(())
}

async fn keep_offline(post: Post) -> Result<(), Failure> {
    let mut cursor = 0;
    while let Ok(seen) = post.watch(Watch::default().after(cursor)).await
        && !seen.unfinished.is_empty()
    {
        if seen.tools.iter().any(|tool| tool == "WebFetch") {
            // The same command id each time, so this is sent once however often it is seen.
            let steer = Steer::new(
                SteerKind::Interrupt,
                "it went online",
                "Use the local docs.",
                "offline",
            );
            post.steer(steer).await.ok();
        }
        cursor = seen.cursor;
    }
    Ok(())
}
