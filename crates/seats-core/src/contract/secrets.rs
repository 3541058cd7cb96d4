//! Keeps known credentials out of what seats writes down.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::contract::adapter::Adapter;
use crate::contract::options::McpServerSpec;
use crate::contract::task::Task;
use crate::support::panics;

/// A variable or a header is a credential if its name ends so, in any case.
const NAME_ENDINGS: [&str; 8] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "AUTHORIZATION", "COOKIE"];

/// A shorter value is a setting, such as `true`, and would blank out ordinary words.
const SHORTEST: usize = 8;

/// A text that was clipped may hold only part of a value, so any piece of this length is hidden.
const PIECE: usize = 12;

const MASK: &str = "[redacted]";

/// Known credentials, to conceal in a worker's words before they are shown or stored.
///
/// ```
/// let mut secrets = seats_core::Secrets::in_environment();
/// secrets.insert("hunter2");
/// assert_eq!(secrets.conceal("signing in with hunter2"), "signing in with [redacted]");
/// ```
#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    /// Built at the first search, which most runs never make. `None` if the values are too large.
    pieces: OnceLock<Option<AhoCorasick>>,
}

impl Secrets {
    /// The values of this process's variables that are named like credentials.
    pub fn in_environment() -> Self {
        Self::among(std::env::vars_os())
    }

    /// Those that a worker on this task would have, and the task's own.
    pub fn of(adapter: &dyn Adapter, task: &Task) -> Self {
        let of_servers = task.mcp_servers().values().flat_map(McpServerSpec::named_values);
        let of_servers = of_servers.map(|(name, value)| (name.into(), value.into()));
        let mut secrets = Self::among(of_servers.chain(Self::environment(adapter, task)));
        task.secrets.iter().for_each(|value| secrets.insert(value));
        secrets
    }

    fn among(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in variables {
            let name = name.to_string_lossy().to_ascii_uppercase();
            let is_credential = NAME_ENDINGS.iter().any(|ending| name.ends_with(ending));
            match value.to_str() {
                Some(value) if is_credential && value.trim().len() >= SHORTEST => {
                    secrets.insert(value)
                }
                _ => {}
            }
        }
        secrets
    }

    /// Adds a value, however short.
    pub fn insert(&mut self, value: &str) {
        let value = value.trim();
        if !value.is_empty() {
            // A call's arguments and a structured reply are JSON within a text.
            let quoted = serde_json::Value::from(value).to_string();
            self.values.extend([value, &quoted[1..quoted.len() - 1]].map(str::to_owned));
            self.pieces.take();
        }
    }

    /// Adds every value of another.
    pub fn add(&mut self, more: Self) {
        self.values.extend(more.values);
        self.pieces.take();
    }

    pub(crate) fn environment(adapter: &dyn Adapter, task: &Task) -> Vec<(OsString, OsString)> {
        panics::catch(|| adapter.environment(task)).unwrap_or_default()
    }

    /// The text with `[redacted]` for each value, and for each piece of one from 12 bytes up.
    pub fn conceal(&self, text: &str) -> String {
        let (mut concealed, mut shown_from) = (String::with_capacity(text.len()), 0);
        for hidden in self.stretches_in(text) {
            concealed.extend([&text[shown_from..hidden.start], MASK]);
            shown_from = hidden.end;
        }
        concealed + &text[shown_from..]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        !self.stretches_in(text).is_empty()
    }

    pub(crate) fn is_any_whole_in(&self, text: &str) -> bool {
        self.values.iter().any(|value| text.contains(value))
    }

    /// How much of a text that is still streaming can be concealed now. The rest may turn out to
    /// be part of a value.
    pub(crate) fn settled_length(&self, text: &str) -> usize {
        let mut tails = (text.len().saturating_sub(PIECE - 1)..text.len()).filter(|start| {
            text.get(*start..).is_some_and(|tail| self.values.iter().any(|v| v.contains(tail)))
        });
        let Some(open) = tails.next() else { return text.len() };
        let crossing = self.stretches_in(text).into_iter().find(|hidden| hidden.end >= open);
        crossing.map_or(open, |hidden| hidden.start.min(open))
    }

    /// The stretches that pieces cover, in order, apart, and in whole characters.
    fn stretches_in(&self, text: &str) -> Vec<Range<usize>> {
        if self.is_empty() {
            return Vec::new();
        }
        let pieces = self.pieces.get_or_init(|| {
            let values = self.values.iter().map(String::as_bytes);
            let pieces = values.flat_map(|value| value.windows(value.len().min(PIECE)));
            // The kind that is quickest to build.
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(pieces).ok()
        });
        let Some(pieces) = pieces else { return std::iter::once(0..text.len()).collect() };
        let is_boundary = |at: &usize| text.is_char_boundary(*at);
        let mut stretches: Vec<Range<usize>> = Vec::new();
        // Pieces are found in the order of their ends.
        for piece in pieces.find_overlapping_iter(text) {
            let mut start = (0..=piece.start()).rfind(is_boundary).unwrap_or(0);
            let end = (piece.end()..text.len()).find(is_boundary).unwrap_or(text.len());
            while let Some(joined) = stretches.pop_if(|last| last.end >= start) {
                start = start.min(joined.start);
            }
            stretches.push(start..end);
        }
        stretches
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
