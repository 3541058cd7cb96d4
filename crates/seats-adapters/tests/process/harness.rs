//! Workers made of shell scripts, and ways to wait for them.

use std::time::Duration;

use seats_adapters::{Claude, Codex, Command};
use seats_core::{Adapter, Event, Events, Record, Run, RunEvent, StallPolicy, Task};
use seats_testkit::escape::Escape;

/// For a window that the test means to run out.
pub(crate) const BRIEF: Duration = Duration::from_millis(200);
/// For what should happen at once, on however busy a machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
/// For a window that must not be what ends the run.
pub(crate) const FOREVER: Duration = Duration::from_secs(3600);

pub(crate) const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/process/stand_in.sh");

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cli {
    Claude,
    AppServer,
    Exec,
}

impl Cli {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::AppServer, Self::Exec];
    pub(crate) const TWO_WAY: [Self; 2] = [Self::Claude, Self::AppServer];

    /// The real adapter, with a script in the words of `stand_in.sh` in place of the CLI.
    pub(crate) fn playing(self, script: &str) -> Box<dyn Adapter> {
        println!("{self:?}: {script}");
        match self {
            Self::Claude => Box::new(Claude::new().bin(STAND_IN).env("SCRIPT", script)),
            Self::AppServer => Box::new(Codex::new().bin(STAND_IN).env("SCRIPT", script)),
            Self::Exec => Box::new(Codex::exec().bin(STAND_IN).env("SCRIPT", script)),
        }
    }
}

pub(crate) fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

/// A shell command that ends once the artist's processes are in place, and leaves them there.
pub(crate) fn leaving(escape: &Escape) -> String {
    format!("sh '{}' exit", escape.args(true)[0].display())
}

pub(crate) fn task() -> Task {
    Task::new("Do the work.")
}

pub(crate) fn policy() -> StallPolicy {
    StallPolicy::default().grace(BRIEF)
}

pub(crate) async fn run(adapter: impl Adapter, policy: StallPolicy) -> Record {
    soon(Run::new(adapter, task()).policy(policy).supervise()).await
}

/// Also returns what the worker reported.
pub(crate) async fn watch(adapter: impl Adapter, policy: StallPolicy) -> (Record, Vec<Event>) {
    let run = Run::new(adapter, task()).policy(policy);
    let mut events = run.handle().events();
    let record = soon(run.supervise()).await;
    let mut reported = Vec::new();
    while let Some(event) = events.recv().await {
        if let RunEvent::Worker(event) = event {
            reported.push(event);
        }
    }
    (record, reported)
}

pub(crate) async fn until(events: &mut Events<RunEvent>, is_awaited: impl Fn(&RunEvent) -> bool) {
    while !is_awaited(&soon(events.recv()).await.expect("the run ended first")) {}
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it should have ended by now")
}

pub(crate) async fn until_gone(escape: &Escape) {
    let gone = async {
        while !escape.survivors().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    assert!(tokio::time::timeout(PATIENCE, gone).await.is_ok(), "{escape:?} survived");
}

pub(crate) fn has_notice(events: &[Event], words: &str) -> bool {
    events.iter().any(|event| matches!(event, Event::Notice { text } if text.contains(words)))
}
