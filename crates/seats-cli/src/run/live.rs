//! What a person sees while a run goes on.

use std::time::Duration;

use seats_core::{Events, Failure, FailureKind, Handle, RunEvent, State, Status, Wait, Window};
use tokio::time::MissedTickBehavior;

use crate::console::{self, LiveLine};

const REDRAW: Duration = Duration::from_millis(200);

/// Keeps one live line on a terminal, and reports each step of recovery anywhere.
pub(super) async fn show(mut events: Events, handle: Handle) {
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
            Some(RunEvent::Stopping { failure, .. }) => {
                between_turns = match failure.as_ref().map(Failure::kind) {
                    Some(FailureKind::Cancelled) => "stopping; Ctrl-C again kills at once",
                    _ => "stopping",
                };
                last_failure = failure.map(|failure| failure.to_string()).unwrap_or_default();
                continue;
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
