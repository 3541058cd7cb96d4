//! The executor, with actions that do as their requests say.

mod blocks;
mod caps;
mod endings;
mod runs;

use std::sync::{Arc, Mutex};

use seats_core::executor::{Action, ActionError, BatchOutcome, Caps, Executor, Mode, Refusal};
use seats_core::executor::{ActionRequest, StepStatus};
use seats_core::{Journal, async_trait};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    how: String,
}

/// Notes each request that reaches it.
#[derive(Clone, Default)]
struct Act(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Action for Act {
    fn describe(&self) -> String {
        "Acts.".to_owned()
    }

    fn check(&self, request: &ActionRequest) -> Result<(), ActionError> {
        assert_ne!(request.fields::<Fields>()?.how, "panic early");
        Ok(())
    }

    async fn apply(&self, request: &ActionRequest) -> Result<(), ActionError> {
        let how = request.fields::<Fields>()?.how;
        self.0.lock().unwrap().push(how.clone());
        match how.as_str() {
            "fail" => Err("it\nbroke".into()),
            "panic" => panic!("as asked"),
            "hang" => std::future::pending().await,
            _ => Ok(()),
        }
    }
}

struct Rig {
    journal: Journal,
    act: Act,
    caps: Caps,
}

impl Rig {
    fn new(caps: Caps) -> Self {
        Self { journal: Journal::in_memory().unwrap(), act: Act::default(), caps }
    }

    fn executor(&self, mode: Mode) -> Executor {
        let executor = Executor::new(self.journal.clone(), mode);
        executor.action("act", self.act.clone()).cap("act", self.caps)
    }

    async fn apply(&self, batch: &str, reply: &str) -> BatchOutcome {
        self.executor(Mode::Apply).execute(batch, reply).await.unwrap()
    }

    fn ran(&self) -> Vec<String> {
        self.act.0.lock().unwrap().clone()
    }
}

pub(crate) fn block(lines: &str) -> String {
    format!("```supervisor-actions\n{lines}\n```\n")
}

fn acts(hows: &[&str]) -> String {
    let line = |how| format!(r#"{{"action": "act", "how": "{how}"}}"#);
    block(&hows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

fn statuses(outcome: &BatchOutcome) -> Vec<StepStatus> {
    outcome.requests().iter().map(|step| step.status).collect()
}

#[track_caller]
fn refusal(outcome: BatchOutcome) -> Refusal {
    match outcome {
        BatchOutcome::Refused { refusal, .. } => refusal,
        other => panic!("it should have been refused: {other}"),
    }
}
