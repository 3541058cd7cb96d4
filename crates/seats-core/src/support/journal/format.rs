//! The journal's formats, and the migrations from each to the next.

use std::time::Duration;

use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::error::{JournalError, StoreError};

/// Turns one format into the next, within a transaction that it must not end.
pub(super) type Migration = fn(&Transaction<'_>) -> Result<(), StoreError>;

/// A journal's format is the number of these that it has had, so a new journal has them all in
/// order. Add a format at the end, and never edit one that has been released.
pub(super) const MIGRATIONS: &[Migration] =
    &[|database| Ok(database.execute_batch(include_str!("migrations/1.sql"))?)];

/// "SEAT", so that another program's database is never taken for a journal.
const APPLICATION_ID: i32 = 0x5345_4154;

/// How long to wait for another process's transaction.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// Brings a new or older journal to the last format. It has all the migrations or none, also
/// through a crash, and only one of the processes that open it at once applies them.
pub(super) fn migrate(
    connection: &mut Connection,
    migrations: &[Migration],
) -> Result<(), StoreError> {
    connection.busy_timeout(PATIENCE)?;
    // Checked before anything is written, so that a file that is refused stays as it was.
    let format = format_of(&connection.transaction()?, migrations)?;
    // An intent must be on the disk before it is acted on.
    connection.pragma_update(None, "synchronous", "full")?;
    if format == migrations.len() {
        return Ok(());
    }
    let upgrade = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again, since another process may have got here first.
    for migration in migrations.iter().skip(format_of(&upgrade, migrations)?) {
        migration(&upgrade)?;
    }
    upgrade.pragma_update(None, "application_id", APPLICATION_ID)?;
    upgrade.pragma_update(None, "user_version", migrations.len())?;
    Ok(upgrade.commit()?)
}

/// Fails unless this is a journal that this release can use.
pub(super) fn check(database: &Transaction<'_>) -> Result<(), StoreError> {
    if format_of(database, MIGRATIONS)? == 0 { Err(StoreError::DAMAGED) } else { Ok(()) }
}

/// 0 for an empty database. It fails for anything else that these migrations do not lead through.
fn format_of(database: &Transaction<'_>, migrations: &[Migration]) -> Result<usize, StoreError> {
    let pragma = |name| database.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (pragma("application_id")?, pragma("user_version")?) {
        (APPLICATION_ID, format @ 1..) => usize::try_from(format)
            .ok()
            .filter(|format| *format <= migrations.len())
            .ok_or(StoreError(JournalError::NewerFormat(format))),
        (0, 0) if pragma("schema_version")? == 0 => Ok(0),
        _ => Err(StoreError::DAMAGED),
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use rusqlite::types::Value;
    use tempfile::TempDir;

    use super::*;

    const STORED: &[u8] = include_bytes!("../../../tests/stored/v1/journal.sqlite");

    /// Each would fail if it ran twice, and the second needs the first.
    const ADD_TABLE: Migration = |to| Ok(to.execute_batch("CREATE TABLE packet (id UNIQUE)")?);
    const FILL_TABLE: Migration =
        |to| Ok(to.execute_batch("INSERT INTO packet SELECT packet FROM pipeline")?);

    fn copy_of_format_1() -> (TempDir, PathBuf) {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("journal.sqlite");
        std::fs::write(&file, STORED).unwrap();
        (folder, file)
    }

    fn upgrade(file: &Path, later: &[Migration]) -> Result<(), JournalError> {
        let migrations = [MIGRATIONS, later].concat();
        migrate(&mut Connection::open(file).unwrap(), &migrations).map_err(|error| error.0)
    }

    fn rows(file: &Path, query: &str) -> Vec<Vec<Value>> {
        let connection = Connection::open(file).unwrap();
        let mut statement = connection.prepare(query).unwrap();
        let columns = statement.column_count();
        let rows = statement.query_map([], |row| (0..columns).map(|at| row.get(at)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    }

    fn format(file: &Path) -> usize {
        let connection = Connection::open(file).unwrap();
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
    }

    fn format_1_rows(file: &Path) -> Vec<Vec<Vec<Value>>> {
        let tables = "pipeline pipeline_tick pipeline_gate pair_member pair_steer \
            supervisor_queue supervisor_pass executor_request";
        tables.split(' ').map(|table| rows(file, &format!("SELECT * FROM {table}"))).collect()
    }

    #[test]
    fn the_stored_format_1_is_migrated_once_and_keeps_every_row() {
        let (_folder, file) = copy_of_format_1();
        let before = format_1_rows(&file);
        std::thread::scope(|openers| {
            for _ in 0..8 {
                openers.spawn(|| upgrade(&file, &[ADD_TABLE, FILL_TABLE]).unwrap());
            }
        });
        assert_eq!(format(&file), MIGRATIONS.len() + 2);
        assert_eq!(rows(&file, "SELECT * FROM packet").len(), 3);
        assert_eq!(format_1_rows(&file), before);
        assert!(matches!(upgrade(&file, &[ADD_TABLE]), Err(JournalError::NewerFormat(_))));
    }

    #[test]
    fn a_migration_that_fails_takes_back_those_before_it() {
        let (_folder, file) = copy_of_format_1();
        upgrade(&file, &[ADD_TABLE, FILL_TABLE, FILL_TABLE]).unwrap_err();
        assert!(std::fs::read(&file).unwrap() == STORED, "the file has changed");
        upgrade(&file, &[ADD_TABLE, FILL_TABLE]).unwrap();
    }

    #[test]
    fn a_new_journal_has_the_tables_of_a_migrated_one() {
        let (folder, migrated) = copy_of_format_1();
        let new = folder.path().join("new.sqlite");
        let [migrated, new] = [migrated, new].map(|file| {
            upgrade(&file, &[]).unwrap();
            rows(&file, "SELECT name, sql FROM sqlite_schema ORDER BY name")
        });
        assert_eq!(migrated, new);
    }
}
