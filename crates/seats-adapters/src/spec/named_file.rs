//! Reads a file that an option names. An error never quotes it, since it may hold a credential.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use seats_core::decode_text;
use serde_json::{Map, Value};

const LARGEST_JSON_MIB: u64 = 4;

pub(super) fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

pub(super) fn bytes(path: &Path, most_mib: u64) -> Result<Vec<u8>, String> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    match open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)) {
        Ok(0) if is_pipe(path) => Err("it is a pipe, and nothing was written to it".to_owned()),
        Ok(length) if length as u64 > most => Err(format!("it is larger than {most_mib} MiB")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("it cannot be read: {error}")),
    }
}

pub(super) fn json_object(path: &Path) -> Result<Map<String, Value>, String> {
    let bytes = bytes(path, LARGEST_JSON_MIB)?;
    let text = decode_text(&bytes).map_err(|error| error.to_string())?;
    match serde_json::from_str(text) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err("it must hold a JSON object".to_owned()),
        Err(_) if text.trim().is_empty() => Err("it is empty".to_owned()),
        Err(_) if text.contains('\0') => Err("it has NUL bytes; save it as UTF-8 text".to_owned()),
        Err(error) => {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default().trim();
            let is_markup = ["//", "/*", "#", "```"].iter().any(|mark| line.starts_with(mark));
            let hint = if is_markup { "; remove comments and Markdown fences" } else { "" };
            Err(format!("it is not JSON: {error}{hint}"))
        }
    }
}

/// Waits for what a pipe's writer has to say, as with `<(command)`, but not for a writer to come.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = rustix::fs::open(path, flags, Mode::empty())?;
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file.into())
}
