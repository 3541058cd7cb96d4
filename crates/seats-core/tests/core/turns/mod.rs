//! The turn runner.

mod log;
mod notices;
mod stored;
mod switch;

use std::fs;
use std::future::ready;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use seats_core::turns::{Channel, Turn, TurnLog, TurnOutcome, TurnRunner};
use seats_core::{Event, Failure, FailureKind, Task};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, timeout};

use crate::support::*;

const KEY: &str = "sk-0123456789abcdefghijklmnopqrstuvwxyz";

/// What a channel or a listener has been given.
#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<String>>>);

impl Inbox {
    fn push(&self, text: impl Into<String>) {
        self.0.lock().unwrap().push(text.into());
    }

    fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn channel<T: 'static>(&self, show: fn(&T) -> String) -> Channel<T> {
        let inbox = self.clone();
        Channel::new("inbox", move |message| {
            inbox.push(show(&message));
            ready(Ok(()))
        })
    }
}

/// Everywhere that a runner writes or sends to.
struct Host {
    folder: TempDir,
    notices: Inbox,
    troubles: Inbox,
}

impl Host {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder, notices: Inbox::default(), troubles: Inbox::default() }
    }

    fn runner(&self) -> TurnRunner {
        self.equip(TurnRunner::new(true))
    }

    fn equip(&self, runner: TurnRunner) -> TurnRunner {
        let troubles = self.troubles.clone();
        runner
            .policy(policy())
            .log(TurnLog::new(self.path("log")))
            .record_to(self.path("record"))
            .summarise_to(self.path("summary"))
            .notify(self.notices.channel(ToString::to_string))
            .on_trouble(move |trouble| troubles.push(trouble))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// These fields of each line of a file.
    fn fields(&self, name: &str, pointers: &[&str]) -> Value {
        let pick =
            |line: Value| Value::from_iter(pointers.iter().map(|p| line.pointer(p).cloned()));
        self.read(name).lines().map(|line| pick(serde_json::from_str(line).unwrap())).collect()
    }

    fn logged(&self, pointers: &[&str]) -> Value {
        self.fields("log/ann.jsonl", pointers)
    }
}

fn task() -> Task {
    Task::new("go").with_env("API_KEY", KEY)
}

async fn take_turn(runner: &TurnRunner, script: Script) -> Result<Turn, Failure> {
    runner.run("ann", &Scripted::new(script), task()).await
}

fn replies() -> Script {
    Script::new().reply("the reply")
}

fn refuses() -> Script {
    Script::new().start_fails(failure(FailureKind::NotInstalled))
}
