//! Supervises a worker that is not a process: an async function, with `seats-core` alone.
//!
//!     cargo run --example adapter

use std::time::Duration;

use seats_core::{Adapter, Attempt, DeltaKind, Ending, Event, Failure, Stop, Worker};
use seats_core::{StallPolicy, Task, async_trait, supervise_run};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::JoinSet;

/// Makes an agent of a function that takes a prompt, reports its work, and returns a reply.
struct InProcess<F>(F);

#[async_trait]
impl<F, Turn> Adapter for InProcess<F>
where
    F: Fn(String, Sender<Event>) -> Turn + Send + Sync,
    Turn: Future<Output = Result<String, Failure>> + Send + 'static,
{
    fn name(&self) -> &str {
        "in-process"
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let (report, events) = mpsc::channel(16);
        let turn = (self.0)(attempt.task.prompt().to_owned(), report.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            _ = report.send(Event::TurnStarted).await;
            let last = turn.await.map_or_else(Event::Failed, |reply| Event::Finished { reply });
            _ = report.send(last).await;
        });
        Ok(Box::new(Running { events, task }))
    }
}

struct Running {
    events: Receiver<Event>,
    /// Dropping a worker must end its work. A `JoinSet` does that, and a `JoinHandle` would not.
    task: JoinSet<()>,
}

#[async_trait]
impl Worker for Running {
    /// This must be cancel-safe, as `recv` is.
    async fn next_event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    async fn stop(&mut self, _: Stop) -> Ending {
        self.task.shutdown().await;
        Ending::default()
    }
}

/// Stands in for a call to a model. It says the prompt back slowly, and hangs on a question.
async fn parrot(prompt: String, report: Sender<Event>) -> Result<String, Failure> {
    for word in prompt.split_whitespace() {
        if word.ends_with('?') {
            std::future::pending::<()>().await;
        }
        tokio::time::sleep(Duration::from_millis(300)).await;
        _ = report.send(Event::Delta { kind: DeltaKind::Text, text: word.to_owned() }).await;
    }
    Ok(prompt)
}

async fn ask_parrot(prompt: &str) -> Result<String, Failure> {
    let policy = StallPolicy::default().stall(Duration::from_secs(1));
    supervise_run(&InProcess(parrot), Task::new(prompt), &policy).await.into_result()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for prompt in ["Steady work may take longer than its window.", "Will this one end?"] {
        match ask_parrot(prompt).await {
            Ok(reply) => println!("ok: {reply}"),
            Err(failure) => println!("{failure}"),
        }
    }
}

#[cfg(all(test, feature = "testkit"))]
mod tests {
    use std::sync::Arc;

    use seats_core::FailureKind;
    use seats_testkit::conformance::{self, REPLY, Scenario, Stage};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn steady_work_outlasts_the_window_and_a_hang_does_not() {
        assert_eq!(ask_parrot("a b c d e f g h").await.unwrap(), "a b c d e f g h");
        assert_eq!(ask_parrot("a b?").await.unwrap_err().kind(), FailureKind::Stuck);
    }

    #[tokio::test(start_paused = true)]
    async fn it_keeps_the_contract() {
        let report = conformance::check(async |scenario| {
            // The agent holds one count, and a turn holds another for as long as it lives.
            let agent = Arc::new(());
            let holders = Arc::downgrade(&agent);
            let act = move |_, report| {
                let turn = Arc::clone(&agent);
                async move {
                    let _turn = turn;
                    match scenario {
                        Scenario::Reply => parrot(REPLY.into(), report).await,
                        Scenario::Fail => Err(Failure::new(FailureKind::Rejected, "no")),
                        _ => std::future::pending().await,
                    }
                }
            };
            Ok(Stage::new(InProcess(act)).working_while(move || holders.strong_count() > 1))
        });
        report.await.assert_passed();
    }
}
