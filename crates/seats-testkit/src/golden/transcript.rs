//! The file format.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs, io};

use seats_core::Exit;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// What a program printed and when, and how it exited.
///
/// It parses from, and displays as, one JSON object a line:
///
/// ```json
/// {"ms":150,"stderr":"warming up"}
/// {"ms":240,"stdout":{"type":"turn.started"}}
/// {"ms":250,"stdout":"a line that is not a JSON object"}
/// {"ms":420,"exit":{"code":1,"signal":null}}
/// ```
///
/// `ms` counts from the program's start. An object under `stdout` is the line itself, byte for
/// byte. The transcript of a program that hung has no `exit`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    pub(super) entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(super) struct Entry {
    pub(super) ms: u64,
    #[serde(flatten)]
    pub(super) event: ProgramEvent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ProgramEvent {
    Stdout(#[serde(serialize_with = "object_or_string")] String),
    Stderr(String),
    Exit(Exit),
}

impl Transcript {
    /// Reads a file. An error names it, and the line at fault.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let transcript = fs::read_to_string(path).and_then(|text| text.parse());
        transcript.map_err(|why| io::Error::new(why.kind(), format!("{}: {why}", path.display())))
    }

    fn push_line(&mut self, line: &str) -> Result<(), Box<dyn std::error::Error>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Fields {
            ms: u64,
            stdout: Option<Box<RawValue>>,
            stderr: Option<String>,
            exit: Option<Exit>,
        }

        let Fields { ms, stdout, stderr, exit } = serde_json::from_str(line)?;
        let event = match (stdout.as_deref().map(RawValue::get), stderr, exit) {
            (Some(object), None, None) if object.starts_with('{') => {
                ProgramEvent::Stdout(object.to_owned())
            }
            (Some(string), None, None) => ProgramEvent::Stdout(serde_json::from_str(string)?),
            (None, Some(text), None) => ProgramEvent::Stderr(text),
            (None, None, Some(exit)) => ProgramEvent::Exit(exit),
            _ => return Err("expected exactly one of `stdout`, `stderr` and `exit`".into()),
        };
        match self.entries.last() {
            Some(Entry { event: ProgramEvent::Exit(_), .. }) => {
                return Err("nothing may follow `exit`".into());
            }
            Some(last) if last.ms > ms => return Err("`ms` goes backwards".into()),
            _ => self.entries.push(Entry { ms, event }),
        }
        Ok(())
    }
}

impl FromStr for Transcript {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        let mut transcript = Self::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            transcript.push_line(line).map_err(|why| {
                io::Error::new(io::ErrorKind::InvalidData, format!("line {number}: {why}"))
            })?;
        }
        Ok(transcript)
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.iter().try_for_each(|entry| {
            writeln!(f, "{}", serde_json::to_string(entry).map_err(|_| fmt::Error)?)
        })
    }
}

/// Spares the reader a layer of escapes, where the line would come back unchanged.
fn object_or_string<S: serde::Serializer>(line: &str, to: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(line) {
        Ok(raw) if line.starts_with('{') && raw.get() == line => raw.serialize(to),
        _ => line.serialize(to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_comes_back_byte_for_byte() {
        let lines = [r#"{"b": 1.0,"a":"\ud800"}"#, "{} ", r#""quoted""#, "null", r#"{"cut"#];
        let entries =
            lines.map(|line| Entry { ms: 0, event: ProgramEvent::Stdout(line.to_owned()) });
        let transcript = Transcript { entries: entries.into() };
        assert_eq!(transcript.to_string().parse::<Transcript>().unwrap(), transcript);
    }

    #[test]
    fn an_error_names_the_line() {
        let (said, exited) = (r#"{"ms":5,"stderr":"a"}"#, r#"{"ms":5,"exit":{"code":0}}"#);
        for (first, second, expected) in [
            (said, r#"{"ms":4,"stderr":"b"}"#, "line 2: `ms` goes backwards"),
            (said, r#"{"ms":5}"#, "line 2: expected exactly one"),
            (said, r#"{"ms":5,"stdin":"b"}"#, "line 2: unknown field"),
            (exited, said, "line 2: nothing may follow"),
        ] {
            let error = format!("{first}\n{second}").parse::<Transcript>().unwrap_err();
            assert!(error.to_string().starts_with(expected), "{error}");
        }
    }
}
