//! Runs one turn of the real codex, streams its reply, and asks you about what is not granted.
//!
//!     cargo run --example turn -- "fix the failing test"

use std::error::Error;
use std::io::{self, Write};

use seats_adapters::Codex;
use seats_core::{Approval, Decision, DeltaKind, Event, Grant, Run, RunEvent, StallPolicy, Task};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let prompt = std::env::args().nth(1).ok_or("give the prompt as an argument")?;
    let task = Task::new(prompt).with_grant(Grant::new(["cargo test", "write:src/**"])?);
    let policy = StallPolicy::default().nudge(true).retries(2);
    let run = Run::new(Codex::new(), task).policy(policy).approver(ask);

    let mut events = run.handle().events();
    let record = tokio::spawn(run.supervise());
    while let Some(event) = events.recv().await {
        match event {
            RunEvent::Worker(Event::Delta { kind: DeltaKind::Text, text }) => print!("{text}"),
            RunEvent::Worker(Event::Message { .. }) => println!(),
            RunEvent::Worker(Event::ToolStarted(call)) => println!("[{}]", call.name),
            _ => {}
        }
        io::stdout().flush()?;
    }

    let record = record.await?;
    println!("{:?} after {:.1?}: {:?}", record.outcome, record.duration, record.usage);
    record.into_result()?;
    Ok(())
}

async fn ask(approval: Approval) -> Decision {
    println!("allow {:?}? [y/N]", approval.request.to_string());
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    match answer {
        Ok(Some(Ok(line))) if line.trim() == "y" => Decision::Allow,
        _ => Decision::Deny,
    }
}
