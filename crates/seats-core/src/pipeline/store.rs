//! One pipeline's rows and locks in the journal.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde::de::DeserializeOwned;
use serde_json::to_string;

use super::progress::Progress;
use super::report::{GateRun, History, Tick};
use crate::support::journal::{Journal, JournalError, Lock, StoreError, millis, sha256};

#[derive(Debug, Clone)]
pub(super) struct Store {
    journal: Journal,
    packet: String,
}

/// Who may hold a lock.
#[derive(Debug, Clone, Copy)]
pub(super) enum Role {
    /// Whoever decides: a tick, or a person's command.
    Tick,
    /// Whoever owns the job.
    Runner,
    /// Whoever ticks in a loop, so that another pipeline does not come between two of its jobs.
    Loop,
}

impl Role {
    fn suffix(self) -> &'static str {
        match self {
            Self::Tick => "tick",
            Self::Runner => "runner",
            Self::Loop => "loop",
        }
    }
}

impl Store {
    pub(super) fn new(journal: Journal, packet: String) -> Self {
        Self { journal, packet }
    }

    pub(super) async fn try_lock(&self, role: Role) -> Result<Option<Lock>, JournalError> {
        self.journal.try_lock(self.file_name(role.suffix())).await
    }

    /// `None` for a journal in memory, whose workers cannot outlive it.
    pub(super) fn lease(&self) -> Option<PathBuf> {
        self.path("lease")
    }

    /// The files of which one is locked whenever the pipeline is using its work tree.
    pub(super) fn locks_while_working(&self) -> Vec<PathBuf> {
        let roles = [Role::Loop, Role::Runner].map(|role| self.path(role.suffix()));
        roles.into_iter().chain([self.lease()]).flatten().collect()
    }

    /// How to find this pipeline, for a person.
    pub(super) fn name(&self) -> String {
        let folder = self.journal.folder().map(|folder| format!(" of `{}`", folder.display()));
        format!("the packet `{}`{}", self.packet, folder.unwrap_or_default())
    }

    fn path(&self, suffix: &str) -> Option<PathBuf> {
        self.journal.folder().map(|folder| folder.join(self.file_name(suffix)))
    }

    fn file_name(&self, suffix: &str) -> String {
        format!("pipeline-{:.16}.{suffix}", sha256(&self.packet))
    }

    /// `None` before the first tick.
    pub(super) async fn load(&self) -> Result<Option<Progress>, JournalError> {
        let packet = self.packet.clone();
        self.journal.read(move |database| load(database, &packet)).await
    }

    pub(super) fn change_check(&self) -> impl FnMut() -> bool + Send + use<> {
        self.journal.change_check()
    }

    pub(super) async fn create(&self, progress: Progress) -> Result<(), JournalError> {
        let packet = self.packet.clone();
        self.journal.write(move |database| save(database, &packet, &progress)).await
    }

    /// Changes the latest progress in one transaction, and returns it with the change's result.
    pub(super) async fn update<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Progress) -> T + Send + 'static,
    ) -> Result<(Progress, T), JournalError> {
        self.update_noting(None, change).await
    }

    /// The same, for a change that seldom changes anything. It is first tried on a copy, since a
    /// write transaction holds up every other writer.
    pub(super) async fn update_if_needed<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Progress) -> T + Send + 'static,
    ) -> Result<(Progress, T), JournalError> {
        if let Some(before) = self.load().await? {
            let mut copy = before.clone();
            let result = change(&mut copy);
            if copy == before {
                return Ok((copy, result));
            }
        }
        self.update(change).await
    }

    /// Like [`update`](Self::update), and writes the decision behind the change with it.
    pub(super) async fn update_noting<T: Send + 'static>(
        &self,
        tick: Option<Tick>,
        change: impl FnOnce(&mut Progress) -> T + Send + 'static,
    ) -> Result<(Progress, T), JournalError> {
        let packet = self.packet.clone();
        let update = move |database: &Transaction<'_>| {
            let before = load(database, &packet)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            let mut progress = before.clone();
            let result = change(&mut progress);
            if progress != before {
                save(database, &packet, &progress)?;
            }
            tick.map(|tick| note(database, &packet, &tick)).transpose()?;
            Ok((progress, result))
        };
        self.journal.write(update).await
    }

    pub(super) async fn note_gate(&self, run: GateRun) -> Result<(), JournalError> {
        let packet = self.packet.clone();
        let insert = move |database: &Transaction<'_>| {
            let GateRun { at, phase, command, failure, output } = run;
            let row = params![packet, millis(at), phase, command, to_string(&failure)?, output];
            database.execute("INSERT INTO pipeline_gate VALUES (?, ?, ?, ?, ?, ?)", row)?;
            Ok(())
        };
        self.journal.write(insert).await
    }

    pub(super) async fn history(&self) -> Result<History, JournalError> {
        let packet = self.packet.clone();
        let read = move |database: &Transaction<'_>| {
            let ticks = latest(database, "pipeline_tick", &packet, 1000, |row| {
                Ok(Tick {
                    at: time_of(row)?,
                    key: row.get("key")?,
                    phase: row.get("phase")?,
                    observation: json(row, "observation")?,
                    state: json(row, "state")?,
                    action: json(row, "action")?,
                })
            })?;
            let gates = latest(database, "pipeline_gate", &packet, 100, |row| {
                let (phase, command) = (row.get("phase")?, row.get("command")?);
                Ok(GateRun {
                    at: time_of(row)?,
                    phase,
                    command,
                    failure: json(row, "failure")?,
                    output: row.get("output")?,
                })
            })?;
            Ok(History { ticks, gates })
        };
        self.journal.read(read).await
    }
}

fn load(database: &Transaction<'_>, packet: &str) -> Result<Option<Progress>, StoreError> {
    let query = "SELECT progress FROM pipeline WHERE packet = ?";
    let json: Option<String> = database.query_row(query, [packet], |row| row.get(0)).optional()?;
    match json.map(|json| serde_json::from_str::<Progress>(&json)).transpose()? {
        Some(progress) if progress.phases.is_empty() => Err(StoreError::DAMAGED),
        progress => Ok(progress),
    }
}

fn save(database: &Transaction<'_>, packet: &str, progress: &Progress) -> Result<(), StoreError> {
    database.execute("REPLACE INTO pipeline VALUES (?, ?)", [packet, &to_string(progress)?])?;
    Ok(())
}

fn note(database: &Transaction<'_>, packet: &str, tick: &Tick) -> Result<(), StoreError> {
    let at = millis(tick.at);
    let (seen, state) = (to_string(&tick.observation)?, to_string(&tick.state)?);
    let row = params![packet, tick.key, at, tick.phase, seen, state, to_string(&tick.action)?];
    database.execute("REPLACE INTO pipeline_tick VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
    Ok(())
}

fn latest<T>(
    database: &Transaction<'_>,
    table: &'static str,
    packet: &str,
    most: u32,
    read: impl FnMut(&Row<'_>) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    let query = format!("SELECT * FROM {table} WHERE packet = ? ORDER BY rowid DESC LIMIT ?");
    let mut statement = database.prepare(&query)?;
    let mut rows =
        statement.query_and_then((packet, most), read)?.collect::<Result<Vec<_>, _>>()?;
    rows.reverse();
    Ok(rows)
}

fn time_of(row: &Row<'_>) -> Result<SystemTime, StoreError> {
    Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(row.get("at_ms")?))
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<T, StoreError> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}
