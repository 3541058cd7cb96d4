//! Files that people type, and where the turn log is.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use seats_core::turns::TurnLog;
use serde::de::DeserializeOwned;

use crate::console::abridged;
use crate::mistake::Mistake;

const LARGEST: u64 = 4 << 20;

/// A TOML file's text, kept so that a mistake can name its line.
pub(crate) struct Typed {
    pub(crate) path: PathBuf,
    text: String,
}

impl Typed {
    pub(crate) fn read(path: &Path) -> Result<Self, Mistake> {
        let problem = |what: &dyn std::fmt::Display| format!("{}: {what}", path.display());
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
        if read.map_err(|error| problem(&error))? as u64 > LARGEST {
            Err(problem(&"it is larger than 4 MiB"))?;
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") || bytes.contains(&0) {
            Err(problem(&"it is UTF-16, or not text; save it as UTF-8"))?;
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            problem(&format_args!("line {line}: it is not UTF-8; save it as UTF-8"))
        })?;
        // Line endings must not reach a multi-line string, or a new editor would look like an edit.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path: std::path::absolute(path)?, text })
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        toml::from_str(&self.text).map_err(|error| {
            let at = error.span().unwrap_or_default().start;
            let hint = match self.text.get(at..).and_then(|rest| rest.chars().next()) {
                Some('“' | '”' | '‘' | '’') => "; use straight quotes",
                Some('\u{a0}') => "; that is a no-break space",
                _ => "",
            };
            self.mistake(at, format_args!("{}{hint}", error.message()))
        })
    }

    /// A mistake at this byte.
    pub(crate) fn mistake(&self, at: usize, problem: impl std::fmt::Display) -> Mistake {
        let line = line_at(self.text.as_bytes(), at);
        format!("{}: line {line}: {}", self.path.display(), abridged(&problem.to_string())).into()
    }

    /// Paths in a file are relative to it.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(&self.path).join(path)
    }
}

fn line_at(text: &[u8], at: usize) -> usize {
    1 + text.iter().take(at).filter(|byte| **byte == b'\n').count()
}

/// The chosen turn log, or else the one that a host in this environment writes.
pub(crate) fn turn_log(chosen: Option<&Path>) -> Option<TurnLog> {
    let named = std::env::var_os("SEATS_TURN_LOG_DIR").filter(|folder| !folder.is_empty());
    chosen.map(TurnLog::new).or(named.map(TurnLog::new)).or_else(TurnLog::in_state_folder)
}
