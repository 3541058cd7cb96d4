//! Keeps known credentials out of what seats writes down.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;

use crate::contract::adapter::Adapter;
use crate::contract::task::Task;
use crate::support::panics;

/// A variable is a credential if its name ends so, in any case.
const NAME_ENDINGS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS"];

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
    pieces: HashSet<Vec<u8>>,
    lengths: HashSet<usize>,
}

impl Secrets {
    /// The values of this process's variables that are named like credentials.
    pub fn in_environment() -> Self {
        Self::among(std::env::vars_os())
    }

    /// Those that a worker on this task would have, and the task's own.
    pub fn of(adapter: &dyn Adapter, task: &Task) -> Self {
        let mut secrets = Self::among(Self::environment(adapter, task));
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
        let length = value.len().min(PIECE);
        if length > 0 {
            self.pieces.extend(value.as_bytes().windows(length).map(Vec::from));
            self.lengths.insert(length);
        }
    }

    /// Adds every value of another.
    pub fn add(&mut self, more: Self) {
        self.pieces.extend(more.pieces);
        self.lengths.extend(more.lengths);
    }

    pub(crate) fn environment(adapter: &dyn Adapter, task: &Task) -> Vec<(OsString, OsString)> {
        panics::catch(|| adapter.environment(task)).unwrap_or_default()
    }

    /// The text with `[redacted]` for each value, and for each piece of one from 12 bytes up.
    pub fn conceal(&self, text: &str) -> String {
        let mut concealed = String::with_capacity(text.len());
        // The end of the last piece that was found.
        let mut hidden_until = None;
        for (at, character) in text.char_indices() {
            let continues = hidden_until.is_some_and(|end| at <= end);
            let starts = at..at + character.len_utf8();
            let ends = starts.filter_map(|start| self.end_of_piece(text.as_bytes(), start));
            hidden_until = ends.max().max(hidden_until);
            match hidden_until {
                Some(end) if at < end && continues => {}
                Some(end) if at < end => concealed.push_str(MASK),
                _ => concealed.push(character),
            }
        }
        concealed
    }

    fn end_of_piece(&self, text: &[u8], start: usize) -> Option<usize> {
        let is_piece =
            |end: &usize| text.get(start..*end).is_some_and(|at| self.pieces.contains(at));
        self.lengths.iter().map(|length| start + length).filter(is_piece).max()
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}
