//! What a person sees while a run goes on.

use std::time::Duration;

use seats_core::{
    Event, Events, FailureKind, Handle, RunEvent, RunPhase, RunStatus, State, Status, Wait,
    Warning, Window,
};
use tokio::time::MissedTickBehavior;

use crate::console::{self, LiveLine};

const REDRAW: Duration = Duration::from_millis(200);

/// How much of a failed command's stdout is shown.
const TAIL_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 40;

/// Keeps one live line on a terminal, and reports each step of recovery anywhere.
///
/// A command that fails has no reply, so the end of its stdout is shown here. Returns the warnings
/// that it showed: a flood of events may have hidden others.
pub(super) async fn show(
    mut events: Events<RunEvent>,
    handle: Handle,
    is_command: bool,
) -> Vec<Warning> {
    let mut warned = Vec::new();
    let mut stdout = Vec::new();
    let line = LiveLine::new();
    let mut redraw = tokio::time::interval(REDRAW);
    redraw.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut last_failure = String::new();
    loop {
        let event = tokio::select! {
            event = events.recv() => event,
            _ = redraw.tick(), if line.is_visible() => {
                line.show(&describe(&handle.run_status()));
                continue;
            }
        };
        let news = match event {
            None => {
                line.clear();
                return warned;
            }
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
                last_failure = failure.map(|failure| failure.to_string()).unwrap_or_default();
                continue;
            }
            Some(RunEvent::Worker(Event::Terminal { attach })) => format!("to watch: {attach}"),
            Some(RunEvent::Worker(Event::Undelivered { reason })) => {
                format!("the nudge was not delivered: {reason}")
            }
            Some(RunEvent::Nudged) => "stalled; interrupting, and asking it to carry on".to_owned(),
            Some(RunEvent::NudgedForRepeating) => "asking it to try another way".to_owned(),
            Some(RunEvent::Warned { warning, detail, .. }) => {
                warned.push(warning.clone());
                format!("warning: {warning}: {detail}")
            }
            Some(RunEvent::Retrying { after, .. }) => {
                format!("retrying in {} after {last_failure}", seconds(after))
            }
            Some(RunEvent::HandingOff { agent, .. }) => {
                format!("handing off to {agent} after {last_failure}")
            }
            Some(_) => continue,
        };
        line.clear();
        console::say(news);
    }
}

fn describe(status: &RunStatus) -> String {
    match (&status.phase, status.worker) {
        (_, Some(worker)) => describe_wait(worker),
        (RunPhase::Stopping, _) if status.failure == Some(FailureKind::Cancelled) => {
            "stopping; Ctrl-C again kills at once".to_owned()
        }
        (RunPhase::Stopping | RunPhase::Ended, _) => "stopping".to_owned(),
        (RunPhase::Backoff, _) => {
            format!("waiting to retry: {} left", seconds(status.time_left.unwrap_or_default()))
        }
        _ => "starting".to_owned(),
    }
}

fn describe_wait(status: Status) -> String {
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
