//! What a person sees while a run goes on, and what they are asked.

use std::future::pending;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use seats_core::transcript::Line;
use seats_core::{
    Approvals, Event, Events, FailureKind, Handle, RunEvent, RunPhase, RunStatus, State, Status,
    Wait, Warning, Window,
};
use tokio::time::MissedTickBehavior;

use super::ask::Terminal;
use super::calls::{Calls, clipped};
use crate::console::{self, LiveLine};
use crate::{account, diagnosis};

const REDRAW: Duration = Duration::from_millis(200);

/// How much of a failed command's stdout is shown.
const TAIL_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 40;

/// Short enough to leave room for the time on the live line.
const TOOL_CHARS: usize = 32;

/// The one writer to the terminal while a run goes on, so nothing is drawn over a question.
pub(super) struct Live {
    handle: Handle,
    events: Events<RunEvent>,
    is_command: bool,
    line: LiveLine,
    calls: Calls,
    transcript: Option<Events<Line>>,
    requests: Option<Approvals>,
    terminal: Option<Terminal>,
    warned: Vec<Warning>,
    stdout: Vec<u8>,
    last_failure: String,
}

impl Live {
    /// Reports each step of recovery. A plain command that fails has no reply, so the end of its
    /// stdout is shown too.
    pub(super) fn new(handle: Handle, line: LiveLine, is_command: bool) -> Self {
        Self {
            events: handle.events(),
            handle,
            is_command,
            line,
            calls: Calls::default(),
            transcript: None,
            requests: None,
            terminal: None,
            warned: Vec::new(),
            stdout: Vec::new(),
            last_failure: String::new(),
        }
    }

    pub(super) fn showing(self, calls: Calls) -> Self {
        Self { transcript: Some(self.handle.transcript()), calls, ..self }
    }

    pub(super) fn asking(self, requests: Approvals, terminal: Terminal) -> Self {
        Self { requests: Some(requests), terminal: Some(terminal), ..self }
    }

    /// Blocks its thread. Returns the warnings that it showed: a flood of events may have hidden
    /// others.
    pub(super) async fn show(mut self) -> Vec<Warning> {
        let mut redraw = tokio::time::interval(REDRAW);
        redraw.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                event = self.events.recv() => match event {
                    Some(event) => self.report(event),
                    None => break,
                },
                Some(line) = next(&mut self.transcript) => self.show_call(&line),
                Some(request) = next(&mut self.requests) => {
                    self.make_room();
                    if let Some(terminal) = &self.terminal {
                        terminal.put(request);
                    }
                }
                _ = redraw.tick(), if self.line.is_visible() => {
                    self.line.show(&describe(&self.handle.run_status(), self.calls.current()));
                }
            }
        }
        self.make_room();
        self.warned
    }

    fn show_call(&mut self, line: &Line) {
        if let Some(news) = self.calls.follow(&line.item) {
            self.line.clear();
            console::show(&news);
        }
    }

    /// Shows the calls that came before whatever is printed next, and takes the live line away.
    fn make_room(&mut self) {
        while let Some(Some(line)) = next(&mut self.transcript).now_or_never() {
            self.show_call(&line);
        }
        self.line.clear();
    }

    fn report(&mut self, event: RunEvent) {
        let news = match event {
            RunEvent::Worker(Event::ToolOutput { text, .. }) if self.is_command => {
                self.stdout.extend(text.bytes());
                self.stdout.drain(..self.stdout.len().saturating_sub(TAIL_BYTES));
                return;
            }
            RunEvent::Stopping { failure, .. } => {
                let stdout = std::mem::take(&mut self.stdout);
                if failure.as_ref().is_some_and(|why| why.kind() != FailureKind::Cancelled) {
                    self.make_room();
                    console::quote(&String::from_utf8_lossy(&stdout), TAIL_LINES);
                }
                self.last_failure = failure.map(|failure| failure.to_string()).unwrap_or_default();
                return;
            }
            RunEvent::Worker(Event::Terminal { attach }) => format!("to watch: {attach}"),
            RunEvent::Worker(Event::Undelivered { reason }) => {
                format!("the nudge was not delivered: {reason}")
            }
            RunEvent::ToolStopped(stopped) => diagnosis::stopped_tool(&stopped),
            RunEvent::Nudged => "stalled; interrupting, and asking it to carry on".to_owned(),
            RunEvent::NudgedForRepeating => "asking it to try another way".to_owned(),
            RunEvent::Warned { warning, detail, .. } => {
                self.warned.push(warning.clone());
                format!("warning: {warning}: {detail}")
            }
            RunEvent::Retrying { after, .. } => {
                format!("retrying in {} after {}", seconds(after), self.last_failure)
            }
            RunEvent::HandingOff { agent, failure, .. } => {
                format!("handing off to {agent} after {failure}")
            }
            RunEvent::Queued { failure, .. } => account::waiting(failure.as_ref()),
            _ => return,
        };
        self.make_room();
        console::say(news);
    }
}

/// Never completes if there is no stream.
async fn next<S: Stream + Unpin>(stream: &mut Option<S>) -> Option<S::Item> {
    match stream {
        Some(stream) => stream.next().await,
        None => pending().await,
    }
}

fn describe(status: &RunStatus, tool: Option<&str>) -> String {
    match (&status.phase, status.worker) {
        (_, Some(worker)) => describe_wait(worker, tool),
        (RunPhase::Stopping, _) if status.failure == Some(FailureKind::Cancelled) => {
            "stopping; Ctrl-C again kills at once".to_owned()
        }
        (RunPhase::Stopping | RunPhase::Ended, _) => "stopping".to_owned(),
        (RunPhase::Backoff, _) => {
            format!("waiting to retry: {} left", seconds(status.time_left.unwrap_or_default()))
        }
        (RunPhase::Queued, _) => match status.time_left {
            Some(left) => format!("waiting for its account: {} left", seconds(left)),
            None => format!("waiting for its account: {} so far", seconds(status.elapsed)),
        },
        _ => "starting".to_owned(),
    }
}

fn describe_wait(status: Status, tool: Option<&str>) -> String {
    let subject = match (status.state, status.waiting_for, tool) {
        (State::WaitingProvider, Wait::Model, _) => "the provider, which is failing".to_owned(),
        (_, Wait::Tool, Some(tool)) => format!("`{}`", clipped(tool, TOOL_CHARS)),
        (_, wait, _) => wait.to_string(),
    };
    match status.window_left {
        Some(left) => format!("waiting for {subject}: {} of the window left", seconds(left)),
        None => format!("waiting for {subject}: quiet for {}", seconds(status.quiet_for)),
    }
}

/// Rounded up, to one second at least.
fn seconds(length: Duration) -> Window {
    Duration::from_secs_f64(length.as_secs_f64().ceil().max(1.0)).into()
}
