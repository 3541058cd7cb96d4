//! The list, as this command has it.

use std::io;

use seats_core::live_runs::{RunList, Snapshot};
use serde::Serialize;

use crate::listing::plain_resume;

const PLAIN_RESUME: &str = "its host did not say how to resume it, so the command has none of \
    its options";

pub(super) async fn read(list: &RunList) -> io::Result<Snapshot> {
    let mut all = list.read().await.map_err(|error| in_folder(list, &error))?;
    for run in all.runs.iter_mut().filter(|run| !run.has_own_resume) {
        run.resume = plain_resume(run);
        run.resume_note = run.resume.as_ref().map(|_| PLAIN_RESUME.to_owned());
    }
    Ok(all)
}

pub(super) fn in_folder(list: &RunList, error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot use `{}`: {error}", list.folder().display()))
}

pub(super) fn json(runs: &[impl Serialize]) -> io::Result<String> {
    Ok(serde_json::to_string(runs)? + "\n")
}
