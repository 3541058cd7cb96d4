//! The list, as this command has it.

use std::io;

use seats_core::live_runs::{RunList, Snapshot};
use serde::Serialize;

pub(super) async fn read(list: &RunList) -> io::Result<Snapshot> {
    list.read().await.map_err(|error| in_folder(list, &error))
}

pub(super) fn in_folder(list: &RunList, error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot use `{}`: {error}", list.folder().display()))
}

pub(super) fn json(runs: &[impl Serialize]) -> io::Result<String> {
    Ok(serde_json::to_string(runs)? + "\n")
}
