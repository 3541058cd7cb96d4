//! Reading a TOML file as people save it, and finding the line of a mistake.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use seats_core::{TextError, abridged, decode_text, unblock};
use serde::de::DeserializeOwned;
use toml::Value;
use toml::de::{DeTable, DeValue};

const LARGEST: u64 = 4 << 20;

/// A file cannot be used. It displays as `PATH: line N: PROBLEM`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// The line at fault, from 1, unless the fault is the whole file's.
    pub line: Option<usize>,
    /// What is wrong.
    pub problem: String,
}

impl FileError {
    fn new(path: &Path, line: Option<usize>, problem: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), line, problem: abridged(&problem.to_string()) }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.problem)
    }
}

/// A TOML file's text, kept so that a mistake that is found later can name its line.
#[derive(Clone)]
pub struct TomlFile {
    path: PathBuf,
    text: String,
    /// Kept once parsed, since a file may have many tables to read.
    root: OnceLock<Value>,
}

impl TomlFile {
    /// Reads up to 4 MiB of UTF-8, with or without a byte-order mark and with any line endings.
    pub async fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let owned = path.to_owned();
        let read = unblock(move || read_bounded(&owned)).await.flatten();
        let (absolute, bytes) = read.map_err(|error| FileError::new(path, None, error))?;
        let text = decode_text(&bytes).map_err(|error| match error {
            TextError::NotUtf8 { at } => FileError::new(path, Some(line_at(&bytes, at)), error),
            _ => FileError::new(path, None, error),
        })?;
        // Line endings must not reach a multi-line string, or a new editor would look like an edit.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self::from_text(absolute, text))
    }

    /// The file at this absolute path, as if it had this text.
    pub fn from_text(path: PathBuf, text: String) -> Self {
        Self { path, text, root: OnceLock::new() }
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where a path in the file leads. A relative one starts at the file's folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder().join(path)
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The whole file, as a type of yours.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        toml::from_str(&self.text).map_err(|error| {
            let at = error.span().unwrap_or_default().start;
            let hint = match self.text.get(at..).and_then(|rest| rest.chars().next()) {
                _ if self.text.contains('\0') => "; it has NUL bytes, so save it as UTF-8 text",
                Some('“' | '”' | '‘' | '’') => "; use straight quotes",
                Some('\u{a0}') => "; that is a no-break space",
                _ => "",
            };
            let line = line_at(self.text.as_bytes(), at);
            FileError::new(&self.path, Some(line), format_args!("{}{hint}", error.message()))
        })
    }

    /// A mistake in the value that these keys lead to, as in `["phase", "0", "id"]`. If the file
    /// lacks that value, the line is that of the nearest table or list around it.
    pub fn mistake(&self, keys: &[&str], problem: impl fmt::Display) -> FileError {
        let line = self.offset_of(keys).map(|at| line_at(self.text.as_bytes(), at));
        FileError::new(&self.path, line, problem)
    }

    /// Its text, with LF for every line ending.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn root(&self) -> Result<&Value, FileError> {
        if let Some(root) = self.root.get() {
            return Ok(root);
        }
        let table = self.parse()?;
        Ok(self.root.get_or_init(|| Value::Table(table)))
    }

    fn offset_of(&self, keys: &[&str]) -> Option<usize> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut offset) = (&root, None);
        for key in keys {
            let inner = match value {
                DeValue::Array(items) => key.parse().ok().and_then(|at: usize| items.get(at)),
                table => table.get(*key).or_else(|| table.get(&*key.replace('_', "-"))),
            };
            let Some(inner) = inner else { break };
            (value, offset) = (inner.get_ref(), Some(inner.span().start));
        }
        offset
    }
}

/// Leaves out the text, which may be private.
impl fmt::Debug for TomlFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TomlFile").field(&self.path).finish()
    }
}

fn read_bounded(path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other("it is larger than 4 MiB"));
    }
    Ok((std::path::absolute(path)?, bytes))
}

fn line_at(text: &[u8], at: usize) -> usize {
    1 + text.iter().take(at).filter(|byte| **byte == b'\n').count()
}
