//! Reading the list.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::files::{Files, Found};
use super::host::Life;
use super::live_run::{LOST, LiveRun, SUSPENDED};
use crate::contract::diagnosis::Diagnosis;
use crate::support::blocking::unblock;
use crate::support::state_folder::state_folder;

const LONGEST_ANSWER: Duration = Duration::from_secs(15);
const RECHECK: Duration = Duration::from_millis(50);

/// A folder with the files of up to 1,000 runs. See the [module's example](super).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunList {
    folder: PathBuf,
}

/// What a list held at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The live runs, and those that were lost within a day, oldest first.
    pub runs: Vec<LiveRun>,
    /// How many entries were damaged, or are in a later release's format.
    pub skipped: usize,
}

impl RunList {
    /// The list in this folder, which the first run makes 0700.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The list in `runs`, under the user's [`state_folder`]. `None` for a user with no home.
    pub fn in_state_folder() -> Option<Self> {
        state_folder().map(|state| Self::new(state.join("runs")))
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reads every run, and changes nothing. A folder that does not exist has none.
    pub async fn read(&self) -> io::Result<Snapshot> {
        let folder = self.folder.clone();
        unblock(move || {
            let mut snapshot = Snapshot::default();
            let all = Files::all_in(&folder)?;
            for found in all.iter().filter_map(Files::find).filter(|found| !found.has_expired()) {
                match shown(found) {
                    Some(run) => snapshot.runs.push(run),
                    None => snapshot.skipped += 1,
                }
            }
            Ok(snapshot)
        })
        .await?
    }

    /// Has the run's host [diagnose](crate::Handle::diagnose) it now, which takes about a second.
    /// The answer passes through a file, so it has neither the call nor its output.
    ///
    /// It is `None` if no worker is being watched, or the run is lost or not on the list. It fails
    /// as [`TimedOut`](ErrorKind::TimedOut) if the host has not answered in 15 seconds.
    pub async fn diagnose(&self, run_id: &str) -> io::Result<Option<Diagnosis>> {
        let Some(files) = Files::of(&self.folder, run_id) else { return Ok(None) };
        unblock(move || ask(&files)).await?
    }

    /// Takes a lost run off the list, and returns whether it did. A live run stays.
    pub async fn clear(&self, run_id: &str) -> io::Result<bool> {
        let Some(files) = Files::of(&self.folder, run_id) else { return Ok(false) };
        unblock(move || clear(&files)).await?
    }

    /// Takes every lost run off the list, also those that cannot be read, and returns how many.
    pub async fn clear_all(&self) -> io::Result<usize> {
        let folder = self.folder.clone();
        unblock(move || Files::all_in(&folder)?.iter().map(|it| clear(it).map(usize::from)).sum())
            .await?
    }
}

fn shown(Found { entry, life, .. }: Found) -> Option<LiveRun> {
    let run = entry?.run_at(SystemTime::now());
    Some(match life {
        Life::Running => run,
        Life::Suspended => LiveRun { state: SUSPENDED.into(), time_left: None, ..run },
        Life::Dead => LiveRun { state: LOST.into(), time_left: None, attach: None, ..run },
    })
}

fn clear(files: &Files) -> io::Result<bool> {
    let is_lost = files.find().is_some_and(|found| found.life == Life::Dead);
    if is_lost { files.remove().map(|()| true) } else { Ok(false) }
}

fn ask(files: &Files) -> io::Result<Option<Diagnosis>> {
    let latest = || Some(files.find().filter(|found| found.life == Life::Running)?.entry?.answer);
    let Some(before) = latest() else { return Ok(None) };
    files.ask()?;
    let asked_at = Instant::now();
    let unanswered = loop {
        std::thread::sleep(RECHECK);
        match latest() {
            Some(answer) if answer.number != before.number => return Ok(answer.diagnosis),
            Some(_) if asked_at.elapsed() < LONGEST_ANSWER => {}
            Some(_) => break Err(io::Error::new(ErrorKind::TimedOut, "its host did not answer")),
            None => break Ok(None),
        }
    };
    files.take_request();
    unanswered
}
