//! A run's latest calls in brief, for those who watch it.

use std::collections::VecDeque;

use serde::Serialize;

use crate::contract::transcript::{CallStatus, Item, ToolStarted};
use crate::support::text::one_line;

/// Each is one less than its limit, to leave room for an ellipsis.
const NAME_CHARS: usize = 99;
const TEXT_CHARS: usize = 499;

const MOST_CALLS: usize = 64;

/// A call in brief, without its output. Each text is one line of up to 500 characters, and is
/// untrusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallSummary {
    /// The tool's name.
    pub name: String,
    /// A shell command as the model wrote it, with `\n` where a line breaks.
    pub command: Option<String>,
    /// The first file that it reads or changes.
    pub path: Option<String>,
    /// How it ended, or `None` while it runs.
    pub status: Option<CallStatus>,
    /// A command's exit status, if it has one and the agent says.
    pub exit_code: Option<i32>,
}

impl CallSummary {
    fn of(call: &ToolStarted) -> Self {
        // A reader must see that a line breaks, since what follows is another command.
        let excerpt = |text: &str| one_line(&text.trim().replace('\n', "\\n"), TEXT_CHARS);
        Self {
            name: one_line(&call.name, NAME_CHARS),
            command: call.command.as_deref().map(excerpt),
            path: call.paths.first().map(|path| excerpt(&path.to_string_lossy())),
            status: None,
            exit_code: None,
        }
    }
}

/// The last 64 calls to begin, oldest first, each with its id.
#[derive(Debug, Default)]
pub(crate) struct RecentCalls(VecDeque<(String, CallSummary)>);

impl RecentCalls {
    /// Gives the call that this item begins or ends.
    pub(crate) fn note(&mut self, item: &Item) -> Option<&CallSummary> {
        match item {
            Item::ToolStarted(call) => {
                self.0.drain(..self.0.len().saturating_sub(MOST_CALLS - 1));
                self.0.push_back((call.id.clone(), CallSummary::of(call)));
                self.0.back().map(|(_, call)| call)
            }
            Item::ToolFinished(end) => {
                let (_, call) = self.0.iter_mut().rfind(|(id, _)| *id == end.id)?;
                (call.status, call.exit_code) = (Some(end.status.clone()), end.exit_code);
                Some(call)
            }
            _ => None,
        }
    }

    #[cfg(feature = "pairing")]
    pub(crate) fn last(&self, most: usize) -> Vec<CallSummary> {
        let latest = self.0.range(self.0.len().saturating_sub(most)..);
        latest.map(|(_, call)| call.clone()).collect()
    }
}
