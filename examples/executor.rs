//! Puts a supervising agent's replies through an executor that allows two comments a day.
//!
//!     cargo run --example executor --features executor
//!
//! For real work, give `executor.preamble()` to an agent, and execute what it replies.

use std::error::Error;

use seats_core::executor::{Action, ActionError, ActionRequest, Caps, Executor, Mode};
use seats_core::{Journal, async_trait};
use serde::Deserialize;

const REPLY: &str = r#"Ticket 7 has been quiet for a day.

```supervisor-actions
{"action": "log", "message": "ticket 7 is quiet"}
{"action": "comment", "ticket": 7, "text": "Is this still wanted?"}
```"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    ticket: u32,
    text: String,
}

struct Comment;

#[async_trait]
impl Action for Comment {
    fn describe(&self) -> String {
        "Comments on a ticket. Fields: `ticket`, a number, and `text`.".to_owned()
    }

    fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
        request.fields::<Fields>().map(drop)
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let Fields { ticket, text } = request.fields()?;
        println!("(commenting on ticket {ticket}: {text:?})");
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let state = tempfile::tempdir()?;
    let executor = Executor::new(Journal::open(state.path()).await?, Mode::Apply)
        .action("comment", Comment)
        .cap("comment", Caps::per_day(2).per_batch(1));
    println!("{}", executor.preamble());

    // A repeated batch repeats nothing, and the third new one is over the cap.
    for batch in ["pass-1", "pass-1", "pass-2", "pass-3"] {
        println!("{batch}: {}\n", executor.execute(batch, REPLY).await?);
    }
    Ok(())
}
