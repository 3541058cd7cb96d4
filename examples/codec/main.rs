//! Teaches seats a new CLI: `tiny.sh`, which reads a one-line prompt and then prints these lines.
//!
//! | Line | Meaning |
//! |---|---|
//! | `BEGIN prompt` | The turn has started |
//! | `SAY text` | A message from the model |
//! | `ASK command` | May it run this? It reads `YES` or `NO` |
//! | `RUN command`, `RAN output` | A command has started, or ended |
//! | `DONE reply`, `FAIL reason` | The turn is over |
//!
//!     cargo run --example codec
//!     cargo test --example codec --features testkit

use std::error::Error;
use std::ffi::OsString;
use std::time::Duration;

use seats_adapters::{Codec, Output, Program};
use seats_core::{Adapter, Attempt, Capability, Failure, FailureKind, Visibility, Worker};
use seats_core::{Approval, Control, Decision, Event, Request, ToolCall, ToolKind};
use seats_core::{Grant, StallPolicy, Task, async_trait, supervise_run};

/// The protocol. It does no I/O, so it can be tested without a process.
struct TinyCodec {
    prompt: String,
    /// Numbers the requests and commands, which come one at a time.
    step: u64,
}

impl Codec for TinyCodec {
    fn open(&mut self, out: &mut Output) {
        out.send_line(self.prompt.replace('\n', " "));
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        let (verb, text) = line.split_once(' ').unwrap_or((line, ""));
        self.step += u64::from(matches!(verb, "ASK" | "RUN"));
        let (id, text) = (self.step.to_string(), text.to_owned());
        out.emit(match verb {
            "BEGIN" => Event::TurnStarted,
            "SAY" => Event::Message { text },
            "ASK" => {
                let request = Request::Command { line: text, cwd: None };
                Event::ApprovalRequested(Approval::new(id, request))
            }
            "RUN" => {
                Event::ToolStarted(ToolCall::new(id, ToolKind::Command, "sh").with_input(text))
            }
            "RAN" => Event::ToolFinished { id, output: text },
            "DONE" => Event::Finished { reply: text },
            "FAIL" => Event::Failed(Failure::new(FailureKind::Rejected, text)),
            _ => return out.unknown(verb, line),
        });
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        if let Control::Answer { decision, .. } = control {
            out.send_line(if decision == Decision::Allow { "YES" } else { "NO" });
        }
    }
}

/// The adapter. `Program` brings the pipes, the containment, and the evidence from silent tools.
struct Tiny(Program);

impl Tiny {
    fn with_plan(plan: &str) -> Self {
        Self(Program::new("sh").args(["-c", include_str!("tiny.sh"), "tiny", plan]))
    }
}

#[async_trait]
impl Adapter for Tiny {
    fn name(&self) -> &str {
        "tiny"
    }

    fn visibility(&self) -> Visibility {
        Visibility::Items
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Approvals
    }

    /// Tells the supervisor which credentials to keep out of the record.
    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.0.environment(task)
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.0.check(task).await
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let codec = TinyCodec { prompt: attempt.task.prompt().to_owned(), step: 0 };
        self.0.start(attempt, Box::new(codec)).await
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let task = Task::new("What day is it?").with_grant(Grant::new(["date"])?);
    let policy = StallPolicy::default().stall(Duration::from_secs(2));
    for plan in [
        "ask date && run date && reply 'I looked it up.'",
        "ask 'make clean' || reply 'I was not allowed to tidy up.'",
        "say 'Let me think.'; run 'sleep 600'",
    ] {
        match supervise_run(&Tiny::with_plan(plan), task.clone(), &policy).await.into_result() {
            Ok(reply) => println!("ok: {reply}"),
            Err(failure) => println!("{failure}"),
        }
    }
    Ok(())
}

#[cfg(all(test, feature = "testkit", target_os = "linux"))]
mod tests;
