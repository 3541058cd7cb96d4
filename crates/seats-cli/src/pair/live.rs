//! What a person sees of a pair's supervision.

use seats_core::pairing::{PairEvent, SteerKind};
use seats_core::{Event, Events, RunEvent};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{account, console, diagnosis};

/// Prints each steer, each step of the worker's recovery, and the observers' news.
pub(super) async fn show(mut events: Events<PairEvent>, mut news: UnboundedReceiver<String>) {
    loop {
        tokio::select! {
            biased;
            event = events.recv() => match event {
                Some(event) => describe(event).into_iter().for_each(console::say),
                None => break,
            },
            Some(line) = news.recv() => console::say(line),
        }
    }
    std::iter::from_fn(|| news.try_recv().ok()).for_each(console::say);
}

fn describe(event: PairEvent) -> Option<String> {
    match event {
        PairEvent::Supervision { observer, steer, .. } => {
            let verb = if steer.kind == SteerKind::Interrupt { "interrupts" } else { "nudges" };
            Some(format!("observer {observer} {verb} ({}): {}", steer.reason, steer.guidance))
        }
        PairEvent::Run { event, .. } => describe_run(event),
        _ => None,
    }
}

fn describe_run(event: RunEvent) -> Option<String> {
    Some(match event {
        RunEvent::Worker(Event::Terminal { attach }) => format!("to watch: {attach}"),
        RunEvent::Worker(Event::Undelivered { reason }) => {
            format!("the message was not delivered: {reason}")
        }
        RunEvent::ToolStopped(stopped) => diagnosis::stopped_tool(&stopped),
        RunEvent::Nudged => "the worker stalled; asking it to carry on".to_owned(),
        RunEvent::NudgedForRepeating => "asking the worker to try another way".to_owned(),
        RunEvent::Warned { warning, detail, .. } => format!("warning: {warning}: {detail}"),
        RunEvent::Retrying { .. } => "the worker failed; retrying".to_owned(),
        RunEvent::Queued { failure, .. } => account::waiting(failure.as_ref()),
        _ => return None,
    })
}
