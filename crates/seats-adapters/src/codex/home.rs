//! codex's home folder, where it records each thread in a *rollout* file.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use seats_core::Task;

use crate::program::Program;

const ID_CHARS: usize = 36;

/// The home that `program` uses for this task, unless that is on another machine.
pub(super) fn of(program: &Program, task: &Task) -> Option<PathBuf> {
    if program.is_remote {
        return None;
    }
    let env = program.environment(task);
    let folder = |name: &str| {
        let set = env.iter().find(|(key, value)| key == name && !value.is_empty());
        set.map(|(_, value)| PathBuf::from(value))
    };
    let users = || folder("HOME").or_else(std::env::home_dir).unwrap_or_default();
    let home = folder("CODEX_HOME").unwrap_or_else(|| users().join(".codex"));
    Some(task.folder().unwrap_or(Path::new(".")).join(home))
}

/// The rollout of the thread whose id starts with `id`.
///
/// Files are kept by the local date of the thread's start, with which in UTC its id begins.
pub(super) fn find_rollout(home: &Path, id: &str) -> Option<PathBuf> {
    let milliseconds = i64::from_str_radix(&id.get(..13)?.replace('-', ""), 16).ok()?;
    let start = Timestamp::from_millisecond(milliseconds).ok()?;
    let days = [0, -24, 24].map(|hours| start.checked_add(SignedDuration::from_hours(hours)));
    let folders = days.into_iter().flatten().map(|day| day.strftime("sessions/%Y/%m/%d"));
    let mut files = folders.flat_map(|folder| entries(home.join(folder.to_string())));
    files.find(|path| thread_of(path).is_some_and(|whole| whole.starts_with(id)))
}

/// The id of the thread that this rollout records.
pub(super) fn thread_of(rollout: &Path) -> Option<&str> {
    let name = rollout.file_name()?.to_str()?.strip_suffix(".jsonl")?;
    name.get(name.len().checked_sub(ID_CHARS)?..)
}

/// A folder that cannot be read has none.
pub(super) fn entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = PathBuf> + use<P> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
