//! Keeps known credentials out of what seats writes down.

use std::collections::HashSet;
use std::ffi::OsString;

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

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    pieces: HashSet<Vec<u8>>,
    lengths: HashSet<usize>,
}

impl Secrets {
    pub(crate) fn of(adapter: &dyn Adapter, task: &Task) -> Self {
        let environment = Self::environment(adapter, task);
        let credentials = environment.iter().filter_map(|(name, value)| {
            let name = name.to_str()?.to_ascii_uppercase();
            NAME_ENDINGS.iter().find(|ending| name.ends_with(*ending))?;
            value.to_str().filter(|value| value.trim().len() >= SHORTEST)
        });
        let mut secrets = Self::default();
        let values = credentials.chain(task.secrets.iter().map(String::as_str)).map(str::trim);
        for value in values.filter(|value| !value.is_empty()) {
            let length = value.len().min(PIECE);
            secrets.pieces.extend(value.as_bytes().windows(length).map(Vec::from));
            secrets.lengths.insert(length);
        }
        secrets
    }

    #[cfg(any(feature = "pipeline", feature = "session"))]
    pub(crate) fn add(&mut self, more: Self) {
        self.pieces.extend(more.pieces);
        self.lengths.extend(more.lengths);
    }

    pub(crate) fn environment(adapter: &dyn Adapter, task: &Task) -> Vec<(OsString, OsString)> {
        panics::catch(|| adapter.environment(task)).unwrap_or_default()
    }

    pub(crate) fn conceal(&self, text: &str) -> String {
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
