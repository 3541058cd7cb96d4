//! An operator talks a supervising agent out of its first idea. Both are scripted.
//!
//!     cargo run --example session --features session
//!
//! For real work, pass `Claude::new().read_only()` with its variables, and a journal on disk.

use std::error::Error;

use seats_core::executor::{Executor, Mode};
use seats_core::session::{Chat, Entry, PassRequest, Supervisor};
use seats_core::{Capability, Event, Journal};
use seats_testkit::{Script, Scripted};

const PROPOSAL: &str = r#"The gate timed out. I would ask for this:
```supervisor-actions
{"action": "resume_pipeline", "pipeline": "nightly"}
```"#;

const HANDBACK: &str = r#"The registry is down, so the pipeline stays stopped.
```supervisor-actions
{"action": "log", "message": "nightly waits for the registry"}
```"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let journal = Journal::in_memory()?;
    let executor = Executor::new(journal.clone(), Mode::Apply);
    let supervisor = Supervisor::new(journal, executor, agent());

    let pass = supervisor.submit(PassRequest::session("The nightly pipeline has stopped.")).await?;
    let (operated, handback) = tokio::join!(operate(pass.chat()), pass.run());
    operated?;
    for step in handback?.outcome.requests() {
        println!("{}: {}", step.status, step.request);
    }
    Ok(())
}

/// Prints the transcript, and says the next line whenever the agent listens.
async fn operate(chat: Chat) -> Result<(), Box<dyn Error>> {
    let mut lines = ["Why did it stop?", "Leave it: the registry is down."].into_iter();
    let mut cursor = 0;
    loop {
        let page = chat.read(cursor).await;
        for entry in page.entries {
            match entry {
                Entry::Operator { text, .. } => println!("operator: {text}"),
                Entry::Agent { text, .. } => println!("agent: {text}"),
                Entry::Listening => match lines.next() {
                    Some(line) => chat.say(line)?,
                    None => chat.end(),
                },
                _ => {}
            }
        }
        if page.is_over {
            return Ok(());
        }
        cursor = page.cursor;
    }
}

fn agent() -> Scripted {
    let says = |reply| Script::new().event(Event::Conversation { id: "talk".into() }).reply(reply);
    Scripted::new(says("Ready."))
        .then(says(PROPOSAL))
        .then(says("Understood."))
        .then(says(HANDBACK))
        .with_capabilities([Capability::Resume])
}
