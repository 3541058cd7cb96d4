//! What has been said in a pass. The oldest entries are dropped to bound its size.

use std::collections::VecDeque;

use serde::Serialize;

use crate::contract::diagnosis::Diagnosis;
use crate::contract::warning::Warning;
use crate::support::text::json_size;
use crate::transcript::CallSummary;

const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: usize = 1 << 20;
const LONGEST_TEXT: usize = 64 << 10;

/// One thing that happened. Its text is untrusted: show it as text.
///
/// In JSON it is `{"kind": "agent", "text": "..."}`, or just `{"kind": "working"}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// The operator said this.
    #[non_exhaustive]
    Operator {
        /// The message as the agent reads it, which is `NAME: TEXT` if there is a name.
        text: String,
        /// Who said it, if the chat was [named](super::Chat::named).
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    },
    /// The agent said this.
    #[non_exhaustive]
    Agent {
        /// The message, with known credentials hidden, and cut at 64 KiB.
        text: String,
    },
    /// A turn began.
    Working,
    /// The agent has answered everything, and the idle timeout is running.
    Listening,
    /// The idle timeout ended the conversation.
    TimedOut,
    /// The agent is being asked for its handback.
    HandingBack,
    /// This turn runs in a terminal, where a person can look in.
    #[non_exhaustive]
    Terminal {
        /// The shell command that attaches to it.
        attach: String,
    },
    /// This turn's record gained a warning.
    #[non_exhaustive]
    Warned {
        /// The word in the record.
        warning: Warning,
        /// What happened.
        detail: Option<String>,
    },
    /// One of the agent's calls ended.
    #[non_exhaustive]
    Called {
        /// What it was, and how it ended.
        call: CallSummary,
    },
    /// A stalled command is being [stopped](crate::StallPolicy::stop_tools), and the turn goes on.
    #[non_exhaustive]
    ToolStopped {
        /// What it was waiting for.
        diagnosis: Box<Diagnosis>,
    },
    /// This turn failed as `stuck` or `timeout`.
    #[non_exhaustive]
    Diagnosed {
        /// What it was waiting for.
        diagnosis: Box<Diagnosis>,
    },
}

impl Entry {
    pub(super) fn agent(text: &str) -> Self {
        let end = (0..=LONGEST_TEXT).rfind(|&end| text.is_char_boundary(end));
        let text = match end {
            Some(end) if end < text.len() => format!("{}…", &text[..end]),
            _ => text.to_owned(),
        };
        Self::Agent { text }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Operator { text, .. }
            | Self::Agent { text }
            | Self::Terminal { attach: text }
            | Self::Warned { detail: Some(text), .. } => text.len(),
            Self::Called { call } => json_size(call),
            Self::ToolStopped { diagnosis } | Self::Diagnosed { diagnosis } => json_size(diagnosis),
            _ => 0,
        }
    }
}

/// The transcript from some cursor on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// How many entries between the cursor and this page were dropped. Only the last 1,000 are
    /// kept, within 1 MiB.
    pub missed: u64,
    /// Where to read from next.
    pub cursor: u64,
    /// Whether the pass has ended, so that nothing will follow.
    pub is_over: bool,
}

#[derive(Debug, Default)]
pub(super) struct Transcript {
    kept: VecDeque<Entry>,
    bytes: usize,
    dropped: u64,
}

impl Transcript {
    pub(super) fn push(&mut self, entry: Entry) {
        self.bytes += entry.bytes();
        self.kept.push_back(entry);
        while self.kept.len() > MOST_ENTRIES || self.bytes > MOST_BYTES {
            self.bytes -= self.kept.pop_front().map_or(0, |oldest| oldest.bytes());
            self.dropped += 1;
        }
    }

    pub(super) fn end(&self) -> u64 {
        self.dropped + self.kept.len() as u64
    }

    pub(super) fn page(&self, cursor: u64, is_over: bool) -> Page {
        let seen = cursor.saturating_sub(self.dropped).try_into().unwrap_or(usize::MAX);
        Page {
            entries: self.kept.iter().skip(seen).cloned().collect(),
            missed: self.dropped.saturating_sub(cursor),
            cursor: self.end(),
            is_over,
        }
    }
}
