//! The files in which claude keeps a session's status and its transcript.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::file::read_up_to;

const LARGEST_STATUS: u64 = 1 << 20;

/// Processes between a pane's first and claude, such as a shell and a launcher.
const DEEPEST: usize = 8;

/// Two writes this close together may give a file the same date.
const SAME_DATE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Busy,
    /// A dialog is open.
    Waiting,
    /// Idle, with or without a command in the background.
    #[serde(other)]
    Idle,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusFile {
    pid: u32,
    session_id: String,
    status: Option<Status>,
    version: Option<String>,
}

pub(super) struct Session {
    pub(super) id: String,
    pub(super) version: Option<String>,
    config: PathBuf,
    file: PathBuf,
    /// The file's date, once no further write can leave that as it is.
    settled: Option<SystemTime>,
}

impl Session {
    /// The session of the claude that runs in the pane whose first process is `pane`.
    pub(super) fn find(config: &Path, pane: u32) -> Option<Self> {
        fs::read_dir(config.join("sessions")).ok()?.flatten().find_map(|entry| {
            let file = entry.path();
            let StatusFile { pid, session_id: id, version, .. } = read(&file)?;
            let mut lineage = std::iter::successors(Some(pid), |pid| parent_of(*pid)).take(DEEPEST);
            lineage.any(|pid| pid == pane).then(|| Self {
                id,
                version,
                config: config.to_owned(),
                file,
                settled: None,
            })
        })
    }

    pub(super) fn status(&self) -> Option<Status> {
        read(&self.file)?.status
    }

    /// Whether the status may have changed since the last call. It is cheaper than reading it.
    pub(super) fn was_written(&mut self) -> bool {
        let date = self.file.metadata().and_then(|file| file.modified()).ok();
        let settled = date.filter(|date| date.elapsed().is_ok_and(|age| age > SAME_DATE));
        std::mem::replace(&mut self.settled, settled) != settled || settled.is_none()
    }

    /// There is none before the first message.
    pub(super) fn transcript(&self) -> Option<PathBuf> {
        let projects = fs::read_dir(self.config.join("projects")).ok()?.flatten();
        projects.map(|dir| dir.path().join(format!("{}.jsonl", self.id))).find(|path| path.exists())
    }
}

fn read(file: &Path) -> Option<StatusFile> {
    file.extension().filter(|extension| *extension == "json")?;
    serde_json::from_str(&read_up_to(file, LARGEST_STATUS).ok()??).ok()
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[test]
fn a_status_file_past_the_limit_is_ignored() {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    for (padding, is_read) in [(0, true), (1 << 20, false)] {
        fs::write(&file, " ".repeat(padding) + r#"{"pid":100,"sessionId":"s"}"#).unwrap();
        assert_eq!(read(file.path()).is_some(), is_read);
    }
}
