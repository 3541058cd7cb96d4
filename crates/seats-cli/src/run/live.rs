//! What a person sees while a run goes on.

use std::time::Duration;

use seats_core::{
    Event, Events, Failure, FailureKind, Handle, RunEvent, State, Status, Wait, Window,
};
use tokio::time::MissedTickBehavior;

use crate::console::{self, LiveLine};

const REDRAW: Duration = Duration::from_millis(200);

/// How much of a failed command's stdout is shown.
const TAIL_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 40;

/// Keeps one live line on a terminal, and reports each step of recovery anywhere.
///
/// A command that fails has no reply, so the end of its stdout is shown here.
pub(super) async fn show(mut events: Events<RunEvent>, handle: Handle, is_command: bool) {
    let mut stdout = Vec::new();
    let line = LiveLine::new();
    let mut redraw = tokio::time::interval(REDRAW);
    redraw.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut between_turns = "starting";
    let mut last_failure = String::new();
    loop {
        let event = tokio::select! {
            event = events.recv() => event,
            _ = redraw.tick(), if line.is_visible() => {
                line.show(&handle.status().map_or(between_turns.to_owned(), describe));
                continue;
            }
        };
        let news = match event {
            None => return line.clear(),
            Some(RunEvent::Worker(Event::ToolOutput { text, .. })) if is_command => {
                stdout.extend(text.bytes());
                stdout.drain(..stdout.len().saturating_sub(TAIL_BYTES));
                continue;
            }
            Some(RunEvent::Stopping { failure, .. }) => {
                let stdout = std::mem::take(&mut stdout);
                if failure.as_ref().is_some_and(|why| why.kind() != FailureKind::Cancelled) {
                    line.clear();
                    console::quote(&String::from_utf8_lossy(&stdout), TAIL_LINES);
                }
                between_turns = match failure.as_ref().map(Failure::kind) {
                    Some(FailureKind::Cancelled) => "stopping; Ctrl-C again kills at once",
                    _ => "stopping",
                };
                last_failure = failure.map(|failure| failure.to_string()).unwrap_or_default();
                continue;
            }
            Some(RunEvent::Worker(Event::Terminal { attach })) => format!("to watch: {attach}"),
            Some(RunEvent::Worker(Event::Undelivered { reason })) => {
                format!("the nudge was not delivered: {reason}")
            }
            Some(RunEvent::Nudged) => "stalled; interrupting, and asking it to carry on".to_owned(),
            Some(RunEvent::Retrying { after, .. }) => {
                between_turns = "waiting to retry";
                format!("retrying in {} after {last_failure}", seconds(after))
            }
            Some(RunEvent::HandingOff { agent, .. }) => {
                between_turns = "starting";
                format!("handing off to {agent} after {last_failure}")
            }
            Some(_) => continue,
        };
        line.clear();
        console::say(news);
    }
}

fn describe(status: Status) -> String {
    let subject = match (status.state, status.waiting_for) {
        (State::WaitingProvider, Wait::Model) => "the provider, which is failing".to_owned(),
        (_, wait) => wait.to_string(),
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
