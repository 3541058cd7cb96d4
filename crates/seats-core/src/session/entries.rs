//! What an operator is shown of a turn's transcript.

use tokio::sync::mpsc;

use super::transcript::Entry;
use crate::contract::transcript::{Item, Line, Recovery, Text, Warned};
use crate::contract::warning::Warning;
use crate::transcript::RecentCalls;

pub(super) async fn note_turn(
    mut lines: mpsc::Receiver<Line>,
    is_first_turn: bool,
    note: impl Fn(Entry),
) {
    let (mut calls, mut last_message) = (RecentCalls::default(), None);
    while let Some(Line { item, .. }) = lines.recv().await {
        if let Some(call) = calls.note(&item).filter(|call| call.status.is_some()) {
            note(Entry::Called { call: call.clone() });
        }
        match item {
            Item::Message(Text { text, parent: None }) => {
                note(Entry::agent(&text));
                last_message = Some(text);
            }
            // The CLI's version is the same in every turn.
            Item::Warning(Warned { warning: Warning::UntestedVersion, .. }) if !is_first_turn => {}
            Item::Warning(Warned { warning, detail }) => {
                note(Entry::Warned { warning, detail: Some(detail) });
            }
            Item::Recovery(Recovery { diagnosis: Some(diagnosis), .. }) => {
                note(Entry::ToolStopped { diagnosis });
            }
            Item::Record { record } => {
                if let Some(diagnosis) = record.diagnosis {
                    note(Entry::Diagnosed { diagnosis: Box::new(diagnosis) });
                }
                let shown = last_message.as_deref().map(str::trim);
                if let Some(reply) = record.reply.filter(|reply| shown != Some(reply.trim())) {
                    note(Entry::agent(&reply));
                }
            }
            _ => {}
        }
    }
}
