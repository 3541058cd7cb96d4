//! A host's own loop: claim an event, run a turn, deliver the reply, and only then finish the line.
//!
//!     cargo run --example run_loop --features turns
//!
//! The worker is a script that hangs the first time, so its event is held and retried. For real
//! work, pass `Codex::new()` or `Claude::new()`, and make the runner with `TurnRunner::from_env`.

use std::collections::VecDeque;
use std::error::Error;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use seats_adapters::Command;
use seats_core::turns::{Seat, TurnLog, TurnOutcome, TurnRunner};
use seats_core::{Adapter, StallPolicy, Task};

const SEAT: &str = "greeter";
const HANGS_ONCE: &str = r#"[ -e tried ] || { touch tried; exec sleep 60; }; echo "hello, $(cat)""#;
const MOST_TRIES: u32 = 3;
const HOLD: Duration = Duration::from_millis(200);

struct Event {
    text: String,
    tries: u32,
}

/// Stands in for the host's server, which hands out events and takes their replies.
#[derive(Default)]
struct Server {
    waiting: VecDeque<Event>,
    replies: Vec<String>,
    claims_expire: bool,
    is_down: bool,
}

impl Server {
    fn with_event(text: &str) -> Self {
        Self { waiting: [Event { text: text.to_owned(), tries: 0 }].into(), ..Self::default() }
    }

    fn claim(&mut self) -> Option<Event> {
        self.waiting.pop_front().map(|event| Event { tries: event.tries + 1, ..event })
    }

    fn is_still_claimed(&self, _: &Event) -> bool {
        !self.claims_expire
    }

    /// Puts an event back at the front, so that no later one overtakes it.
    fn hold(&mut self, event: Event) {
        self.waiting.push_front(event);
    }

    fn post(&mut self, reply: &str) -> io::Result<()> {
        if self.is_down {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        self.replies.push(reply.to_owned());
        Ok(())
    }
}

async fn serve(server: &mut Server, runner: &TurnRunner, agent: &dyn Adapter, folder: &Path) {
    while let Some(event) = server.claim() {
        let task = Task::new(&event.text).in_folder(folder);
        match runner.run(Seat::new(SEAT).triggered_by("message"), agent, task).await {
            Ok(turn) => {
                let outcome = deliver(server, &event, turn.reply().trim());
                turn.finish(outcome).await;
            }
            // A failed turn is in the log already.
            Err(failure) if failure.kind().is_retryable() && event.tries < MOST_TRIES => {
                eprintln!("holding the event after {failure}");
                tokio::time::sleep(HOLD * event.tries).await;
                server.hold(event);
            }
            Err(failure) => eprintln!("giving up on the event after {failure}"),
        }
    }
}

fn deliver(server: &mut Server, event: &Event, reply: &str) -> TurnOutcome {
    if !server.is_still_claimed(event) {
        TurnOutcome::ClaimLost
    } else if reply.is_empty() {
        TurnOutcome::Silent
    } else {
        server.post(reply).map_or(TurnOutcome::ReplyLost, |()| TurnOutcome::Delivered)
    }
}

/// Serves every event with a shell script for an agent, and returns the turn log.
async fn demonstrate(server: &mut Server, script: &str) -> io::Result<String> {
    let scratch = tempfile::tempdir()?;
    let policy = StallPolicy::default().stall(Duration::from_secs(3));
    let runner = TurnRunner::new(true).policy(policy).log(TurnLog::new(scratch.path()));
    serve(server, &runner, &Command::new("sh").args(["-c", script]), scratch.path()).await;
    fs::read_to_string(scratch.path().join(format!("{SEAT}.jsonl")))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut server = Server::with_event("world");
    let log = demonstrate(&mut server, HANGS_ONCE).await?;
    print!("replies: {:?}\n{log}", server.replies);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn outcomes(server: &mut Server, script: &str) -> Vec<String> {
        let outcome =
            |line: &str| Some(line.split_once(r#""outcome":""#)?.1.split_once('"')?.0.to_owned());
        demonstrate(server, script).await.unwrap().lines().filter_map(outcome).collect()
    }

    #[tokio::test]
    async fn a_reply_that_does_not_arrive_is_lost() {
        let mut server = Server { is_down: true, ..Server::with_event("world") };
        assert_eq!(outcomes(&mut server, "cat").await, ["reply_lost"]);
    }

    #[tokio::test]
    async fn nothing_is_sent_once_the_claim_is_lost() {
        let mut server = Server { claims_expire: true, ..Server::with_event("world") };
        assert_eq!(outcomes(&mut server, "cat").await, ["claim_lost"]);
        assert!(server.replies.is_empty());
    }

    #[tokio::test]
    async fn a_stalled_event_is_held_and_answered_once() {
        let mut server = Server::with_event("world");
        assert_eq!(outcomes(&mut server, HANGS_ONCE).await, ["failed", "delivered"]);
        assert_eq!(server.replies, ["hello, world"]);
    }

    #[tokio::test]
    async fn retries_run_out() {
        assert_eq!(outcomes(&mut Server::with_event("world"), "false").await, ["failed"; 3]);
    }
}
