//! Finding a broken sandbox where codex does not report it.
//!
//! A command that the sandbox stops seldom has an item, and neither `exec` nor a resumed thread has
//! raw events. So a turn in which no command was seen to run is looked up in its rollout before it
//! may succeed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use seats_core::{
    Activity, Control, Ending, Event, Failure, Inspection, RunningCall, Stop, ToolKind, Worker,
    async_trait, unblock,
};

use super::calls::Calls;
use super::home;
use super::meanings::{self, Record};
use super::sandbox::Sandbox;
use super::wire::RolloutLine;
use crate::codec::Output;
use crate::json;

/// How much of the rollout's end is read. A turn in which no command ran is short.
const TAIL_BYTES: u64 = 1 << 20;

type Verdict = Pin<Box<dyn Future<Output = Event> + Send>>;

/// Turns the worker's success into a `setup` failure, if the sandbox stopped every command.
pub(super) fn check(worker: Box<dyn Worker>, home: PathBuf) -> Box<dyn Worker> {
    Box::new(Checked { worker, home, thread: None, commands_run: 0, verdict: None })
}

struct Checked {
    worker: Box<dyn Worker>,
    home: PathBuf,
    thread: Option<String>,
    /// Those that were shown, less those whose result may be the sandbox's complaint.
    commands_run: usize,
    /// Kept here, so that it outlives a cancelled `next_event`.
    verdict: Option<Verdict>,
}

impl Checked {
    fn verdict_on(&self, finished: Event) -> Verdict {
        let (home, thread) = (self.home.clone(), self.thread.clone());
        let lookup = unblock(move || sandbox_failure(&home::find_rollout(&home, &thread?)?));
        Box::pin(async move { lookup.await.ok().flatten().map_or(finished, Event::Failed) })
    }
}

#[async_trait]
impl Worker for Checked {
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            if let Some(verdict) = &mut self.verdict {
                let event = verdict.await;
                self.verdict = None;
                return Some(event);
            }
            let event = self.worker.next_event().await?;
            match &event {
                Event::Conversation { id } => self.thread = Some(id.clone()),
                Event::ToolStarted(call) if call.kind == ToolKind::Command => {
                    self.commands_run += 1
                }
                Event::ToolFinished { output, .. } if Sandbox::is_named_in(output) => {
                    self.commands_run = self.commands_run.saturating_sub(1);
                }
                Event::Finished { .. } if self.commands_run == 0 => {
                    self.verdict = Some(self.verdict_on(event));
                    continue;
                }
                _ => {}
            }
            return Some(event);
        }
    }

    fn control(&mut self, control: Control) {
        if matches!(control, Control::NextTurn { .. }) {
            self.commands_run = 0;
        }
        self.worker.control(control);
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.worker.probe(calls).await
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        self.worker.activity(calls).await
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        self.worker.inspect(calls, quiet_for).await
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.verdict = None;
        self.worker.stop(stop).await
    }
}

fn sandbox_failure(rollout: &Path) -> Option<Failure> {
    let tail = read_tail(rollout).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    let starts_a_turn = |line: &RolloutLine<'_>| {
        let event = || meanings::record(&json::find_string(line.payload.get(), "type")?);
        meanings::record(line.kind) == Some(Record::Event) && event() == Some(Record::TurnStarted)
    };
    let backwards = tail.lines().rev().filter_map(|line| serde_json::from_str(line).ok());
    let last_turn: Vec<_> = backwards.take_while(|line| !starts_a_turn(line)).collect();

    let (mut calls, mut unheard) = (Calls::default(), Output::default());
    for RolloutLine { kind, payload } in last_turn.into_iter().rev() {
        if meanings::record(kind) == Some(Record::ModelItem)
            && let Ok(item) = serde_json::from_str(payload.get())
        {
            calls.raw(item, &mut unheard);
        }
    }
    calls.sandbox.failure()
}

fn read_tail(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut tail) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    file.take(TAIL_BYTES).read_to_end(&mut tail)?;
    Ok(tail)
}
