//! The supervising agent.

mod conversation;
mod fallback;
mod options;
mod queue;
mod status;
mod warm;

use seats_core::executor::{Executor, Mode};
use seats_core::session::Supervisor;
use seats_core::{Capability, Journal};
use seats_testkit::{Script, Scripted};

use crate::support::{conversation, policy};

struct Rig {
    agent: Scripted,
    executor: Executor,
    supervisor: Supervisor,
}

impl Rig {
    fn new(turns: impl IntoIterator<Item = Script>) -> Self {
        Self::on(Journal::in_memory().unwrap(), talker(turns))
    }

    fn on(journal: Journal, agent: Scripted) -> Self {
        let executor = Executor::new(journal.clone(), Mode::Apply);
        let supervisor = Supervisor::new(journal, executor.clone(), agent.clone()).policy(policy());
        Self { agent, executor, supervisor }
    }

    /// The messages that have been logged.
    async fn applied(&self) -> Vec<String> {
        let message = |json: &str| {
            let request: serde_json::Value = serde_json::from_str(json).unwrap();
            request["message"].as_str().unwrap().to_owned()
        };
        self.executor.history(10).await.unwrap().iter().map(|step| message(&step.request)).collect()
    }
}

fn talker(turns: impl IntoIterator<Item = Script>) -> Scripted {
    let mut turns = turns.into_iter();
    let first = Scripted::new(turns.next().unwrap());
    turns.fold(first, Scripted::then).with_capabilities([Capability::Resume, Capability::Approvals])
}

fn says(reply: &str) -> Script {
    Script::new().event(conversation("talk")).reply(reply)
}

fn block(message: &str) -> String {
    format!("```supervisor-actions\n{{\"action\": \"log\", \"message\": \"{message}\"}}\n```")
}

fn prompts(agent: &Scripted) -> Vec<String> {
    agent.attempts().iter().map(|attempt| attempt.task.prompt().to_owned()).collect()
}
