//! The order of a successful turn's events.

use std::collections::HashSet;

use seats_core::Event;

use super::{Checked, ensure};

pub(super) fn check(events: &[Event]) -> Checked {
    let mut has_started = false;
    let (mut seen, mut open) = (HashSet::new(), HashSet::new());
    for event in events {
        let problem = match event {
            Event::TurnStarted => {
                has_started = true;
                continue;
            }
            Event::Delta { .. }
            | Event::Message { .. }
            | Event::ToolStarted(_)
            | Event::Finished { .. }
                if !has_started =>
            {
                "came before `TurnStarted`"
            }
            Event::ToolStarted(call) if seen.insert(&call.id) => {
                open.insert(&call.id);
                continue;
            }
            Event::ToolStarted(_) => "reuses an id",
            Event::ToolOutput { id, .. } | Event::ToolYielded { id } | Event::ToolPolled { id }
                if !open.contains(id) =>
            {
                "names no running call"
            }
            Event::ToolFinished { id, .. } if !open.remove(id) => "names no running call",
            _ => continue,
        };
        return Err(format!("{event:?} {problem}"));
    }
    let last = events.last();
    ensure(matches!(last, Some(Event::Finished { .. })), format!("the last event was {last:?}"))?;
    ensure(open.is_empty(), format!("the calls {open:?} never finished"))
}

/// What two runs of one scenario have in common, whatever their timing and their ids.
pub(super) fn outline(events: &[Event]) -> String {
    let part = |event: &Event| match event {
        Event::TurnStarted => "<turn>".to_owned(),
        Event::Delta { text, .. } => text.clone(),
        Event::Message { .. } => "<message>".to_owned(),
        Event::ToolStarted(_) => "<call>".to_owned(),
        Event::ToolFinished { .. } => "<result>".to_owned(),
        Event::Finished { .. } => "<finished>".to_owned(),
        Event::Failed(_) => "<failed>".to_owned(),
        _ => String::new(),
    };
    events.iter().map(part).collect()
}
