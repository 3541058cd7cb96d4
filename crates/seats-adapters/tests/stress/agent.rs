//! The smallest agent with a protocol: it is sent a line, and ends its turn with `DONE reply`.

use seats_adapters::{Codec, Output, Program};
use seats_core::{Adapter, Attempt, Event, Failure, Task, Worker, async_trait};

pub(crate) struct Agent(pub(crate) Program);

#[async_trait]
impl Adapter for Agent {
    fn name(&self) -> &str {
        "agent"
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.0.check(task).await
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.0.start(attempt, Box::new(Prompt(attempt.task.prompt().to_owned()))).await
    }
}

struct Prompt(String);

impl Codec for Prompt {
    fn open(&mut self, out: &mut Output) {
        out.send_line(&self.0);
        out.close_input();
        out.emit(Event::TurnStarted);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        match line.strip_prefix("DONE ") {
            Some(reply) => out.emit(Event::Finished { reply: reply.to_owned() }),
            None => out.notice(line),
        }
    }
}
