//! Appending to files that many processes share.

use std::fs::TryLockError;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::label::Label;
use super::line::{Seat, TurnLine, TurnOutcome};
use crate::contract::record::Record;
use crate::support::blocking::unblock_or_inline;
use crate::support::files::{create_private_folder, private_file};
use crate::support::state_folder::state_folder;

/// How long a turn waits for a write. After that, the write continues in the background.
const PATIENCE: Duration = Duration::from_secs(5);

/// The lock only prevents blank lines, so after this many tries a writer goes ahead without it. A
/// frozen process that holds the lock then cannot block the others.
const LOCK_TRIES: u32 = 200;

/// A folder with one file of [`TurnLine`]s for each seat.
///
/// The folder is made 0700 and its files 0600. Many processes may append at once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TurnLog {
    folder: PathBuf,
}

impl TurnLog {
    /// The log in this folder, which is made at the first write.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The log in `turns`, under the user's [`state_folder`]. `None` for a user with no home.
    pub fn in_state_folder() -> Option<Self> {
        state_folder().map(Self::under)
    }

    pub(super) fn under(state_folder: PathBuf) -> Self {
        Self::new(state_folder.join("turns"))
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A seat's file, which is always directly within the folder.
    pub fn file(&self, seat: &Label) -> PathBuf {
        self.folder.join(format!("{seat}.jsonl"))
    }

    /// Appends the line of a run that has ended, for one that no [`TurnRunner`](super::TurnRunner)
    /// has logged. A run that started no worker is not a turn, and gets no line.
    ///
    /// After 5 seconds it fails, and the write goes on in the background.
    ///
    /// ```
    /// use seats_core::turns::{Seat, TurnLog, TurnOutcome};
    /// # use seats_core::{StallPolicy, Task, supervise_run};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> std::io::Result<()> {
    /// # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
    /// # let folder = tempfile::tempdir()?;
    ///
    /// let record = supervise_run(&agent, Task::new("fix it"), &StallPolicy::default()).await;
    /// let seat = Seat::new("fixer").triggered_by("schedule");
    /// TurnLog::new(folder.path()).add(&record, &seat, TurnOutcome::of(&record)).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn add(&self, record: &Record, seat: &Seat, outcome: TurnOutcome) -> io::Result<()> {
        if record.attempts == 0 {
            return Ok(());
        }
        let (log, line) = (self.clone(), TurnLine::of(record, seat, outcome));
        write(move || log.append(&line)).await
    }

    /// This call blocks its thread.
    pub(super) fn append(&self, line: &TurnLine) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        append_line(&self.file(&line.seat), serde_json::to_string(line)?)
    }
}

/// Adds a line in one write. If a crash left the last line unfinished, a newline is written first.
pub(super) fn append_line(path: &Path, line: String) -> io::Result<()> {
    let mut file = private_file().read(true).append(true).create(true).open(path)?;
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            Ok(()) | Err(TryLockError::Error(_)) => break,
        }
    }
    let mut last = *b"\n";
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    }
    let start = if last == *b"\n" { "" } else { "\n" };
    let written = file.write_all(format!("{start}{line}\n").as_bytes());
    // Closing would not release the lock while a child that is being spawned has a copy of the
    // descriptor.
    file.unlock().ok();
    written
}

/// Writes on another thread, and waits a bounded time for it. If no thread can be started, it
/// writes on the caller's thread.
pub(super) async fn write(
    work: impl FnOnce() -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    tokio::time::timeout(PATIENCE, unblock_or_inline(work)).await??
}
