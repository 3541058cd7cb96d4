//! What a person sees while a run goes on.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use seats_core::{Events, Handle, RunEvent, State, Status, Wait, Window};

use crate::console;

const REDRAW: Duration = Duration::from_millis(200);

/// Keeps one live line on a terminal, and reports each step of recovery anywhere.
pub(super) async fn show(mut events: Events, handle: Handle) {
    let style = ProgressStyle::with_template("{spinner} {wide_msg}");
    let line =
        ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
    let mut redraw = tokio::time::interval(REDRAW);
    let mut between_turns = "starting";
    let mut last_failure = String::new();
    loop {
        let event = tokio::select! {
            event = events.recv() => event,
            _ = redraw.tick(), if !line.is_hidden() => {
                line.set_message(handle.status().map_or(between_turns.to_owned(), describe));
                line.tick();
                continue;
            }
        };
        let news = match event {
            None => return line.finish_and_clear(),
            Some(RunEvent::Stopping { failure, .. }) => {
                between_turns = "stopping";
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
        line.suspend(|| console::say(news));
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
