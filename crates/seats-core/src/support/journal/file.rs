//! The journal's file: making a new one, and telling a damaged one from none.
//!
//! A new journal is made under another name, and renamed once it is whole. So a `journal.sqlite`
//! that is empty or incomplete is never one whose creation is under way, or was cut short.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags};

use super::error::StoreError;
use super::format::{self, MIGRATIONS, PATIENCE};
use super::lock::Locks;
use crate::support::files::create_private_folder;

pub(super) const NAME: &str = "journal.sqlite";
const NEW_NAME: &str = "journal.new";
const CREATION_LOCK: &str = "journal.lock";

/// Shows that the folder has had a journal, if that is ever deleted.
const MARKER: &str = "journal.created";

/// The other files that exist only beside a journal, by the start and the end of their names. They
/// show the same in a folder of an earlier release, which has no marker.
const COMPANIONS: [(&str, &str); 5] = [
    (NAME, "-wal"),
    (NAME, "-shm"),
    ("batch-", ".lock"),
    ("pipeline-", ".tick"),
    ("supervisor-", ".place"),
];

/// Reading all of a larger journal would slow every command, so its pages are checked as they are
/// used.
const LARGEST_CHECKED: u64 = 4 << 20;

const RECHECK: Duration = Duration::from_millis(10);

/// Whether the folder has a journal, or shows that it has had one.
pub(super) fn was_used(folder: &Path) -> io::Result<bool> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        entries => entries?,
    };
    for entry in entries {
        let name = entry?.file_name();
        let name = name.to_string_lossy();
        let fits = |(start, end): &(&str, &str)| name.starts_with(start) && name.ends_with(end);
        if name == NAME || name == MARKER || COMPANIONS.iter().any(fits) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Opens the folder's journal, which is made only if there has never been one.
pub(super) fn open(folder: &Path) -> Result<(Connection, Locks), StoreError> {
    create_private_folder(folder)?;
    let folder = &folder.canonicalize()?;
    let (file, locks) = (folder.join(NAME), Locks::Files(folder.clone()));
    if !was_used(folder)? {
        create_once(folder, &locks)?;
    }
    // SQLite would take an empty file for a new database, and delete its write-ahead log.
    if length(&file)? == 0 {
        return Err(StoreError::DAMAGED);
    }
    let flags = OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_CREATE);
    let mut connection = Connection::open_with_flags(&file, flags)?;
    connection.busy_timeout(PATIENCE)?;
    check(&mut connection, &file)?;
    format::migrate(&mut connection, MIGRATIONS)?;
    // Every opening tries again, so a full disk need not stop this one.
    File::create_new(folder.join(MARKER)).ok();
    Ok((connection, locks))
}

fn create_once(folder: &Path, locks: &Locks) -> Result<(), StoreError> {
    let began = Instant::now();
    let _lock = loop {
        match locks.try_lock(CREATION_LOCK.to_owned())? {
            Some(lock) => break lock,
            None if began.elapsed() < PATIENCE => std::thread::sleep(RECHECK),
            None => Err(io::Error::other("another process is still creating it; try again"))?,
        }
    };
    if !was_used(folder)? {
        create(folder)?;
    }
    // Whoever takes a lock of this name from now on finds the journal.
    fs::remove_file(folder.join(CREATION_LOCK)).ok();
    Ok(())
}

fn create(folder: &Path) -> Result<(), StoreError> {
    // A crash may have left these.
    for ending in ["", "-journal", "-wal", "-shm"] {
        fs::remove_file(folder.join(format!("{NEW_NAME}{ending}"))).ok();
    }
    let mut connection = Connection::open(folder.join(NEW_NAME))?;
    format::migrate(&mut connection, MIGRATIONS)?;
    // Last, so that the tables are in the file that is renamed, and not in its log.
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.close().map_err(|(_, error)| error)?;
    fs::rename(folder.join(NEW_NAME), folder.join(NAME))?;
    // Not every system can sync a folder.
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

fn check(connection: &mut Connection, file: &Path) -> Result<(), StoreError> {
    let database = connection.transaction()?;
    format::check(&database)?;
    let page: u64 = database.pragma_query_value(None, "page_size", |row| row.get(0))?;
    let bytes = length(file)?;
    // SQLite reads the rest of a cut page as zeros. After a crash, the log may have that page.
    let is_cut = !bytes.is_multiple_of(page) && length(&file.with_extension("sqlite-wal"))? == 0;
    let integrity = || database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0));
    if is_cut || bytes <= LARGEST_CHECKED && integrity().map(|verdict: String| verdict != "ok")? {
        return Err(StoreError::DAMAGED);
    }
    Ok(())
}

/// 0 for a file that is missing.
fn length(file: &Path) -> io::Result<u64> {
    match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        metadata => Ok(metadata?.len()),
    }
}
