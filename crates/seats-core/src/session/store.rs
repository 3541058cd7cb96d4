//! The queue and the cooldown, in the journal.
//!
//! A place in the queue is a row, together with a lock for that row's slot. A crash releases the
//! lock, so a dead process does not block the queue. A pass may run once no place ahead of it is
//! still locked.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{OptionalExtension, Transaction};
use tokio::time::sleep;

use super::Supervisor;
use crate::support::journal::{Journal, JournalError, Lock, now_ms};

const RECHECK: Duration = Duration::from_millis(100);

/// A pass ahead may take many minutes, so the pauses in the queue grow to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

const LEASE: &str = "supervisor.lease";

/// These rechecks take a minute in all. After that the turn itself fails, and names the lease.
const LEASE_RECHECKS: u32 = 600;

#[derive(Debug, Clone)]
pub(super) struct Store(Journal);

/// Held until it is dropped.
pub(super) struct Place {
    ticket: i64,
    _slot: Lock,
}

impl Store {
    pub(super) fn new(journal: Journal) -> Self {
        Self(journal)
    }

    /// `None` if the queue is full.
    pub(super) async fn join(&self) -> Result<Option<Place>, JournalError> {
        for slot in 0..=Supervisor::MOST_WAITING {
            let Some(lock) = self.try_lock(slot).await? else { continue };
            let insert = move |database: &Transaction<'_>| {
                database.execute("DELETE FROM supervisor_queue WHERE slot = ?", [slot])?;
                database.execute("INSERT INTO supervisor_queue (slot) VALUES (?)", [slot])?;
                Ok(Some(Place { ticket: database.last_insert_rowid(), _slot: lock }))
            };
            return self.0.write(insert).await;
        }
        Ok(None)
    }

    /// Completes once the passes ahead have left the queue, and the last agent's processes are
    /// gone. It calls `on_wait` once, if it has to wait.
    pub(super) async fn reach_front(
        &self,
        place: &Place,
        on_wait: impl FnOnce(),
    ) -> Result<(), JournalError> {
        let mut on_wait = Some(on_wait);
        let mut wait = |pause| {
            if let Some(on_wait) = on_wait.take() {
                on_wait();
            }
            sleep(pause)
        };
        let mut pause = RECHECK;
        while let Some((ticket, slot)) = self.just_ahead_of(place.ticket).await? {
            if self.try_lock(slot).await?.is_some() {
                self.remove(ticket).await?;
            } else {
                wait(pause).await;
                pause = LONGEST_PAUSE.min(pause + pause / 16);
            }
        }
        for _ in 0..LEASE_RECHECKS {
            if self.0.try_lock(LEASE.to_owned()).await?.is_some() {
                break;
            }
            wait(RECHECK).await;
        }
        Ok(())
    }

    /// `None` for a journal in memory, whose agents cannot outlive it.
    pub(super) fn lease(&self) -> Option<PathBuf> {
        self.0.folder().map(|folder| folder.join(LEASE))
    }

    pub(super) async fn note_pass(&self) -> Result<(), JournalError> {
        let note = |database: &Transaction<'_>| {
            database.execute("REPLACE INTO supervisor_pass VALUES (1, ?)", [now_ms()])?;
            Ok(())
        };
        self.0.write(note).await
    }

    /// If the last pass is dated in the future, this returns how far ahead it is. A clock that was
    /// set wrong therefore cannot block passes until that date.
    pub(super) async fn since_last_pass(&self) -> Result<Option<Duration>, JournalError> {
        let read = |database: &Transaction<'_>| {
            let query = "SELECT began_ms FROM supervisor_pass";
            let began = database.query_row(query, [], |row| row.get(0)).optional()?;
            Ok(began.map(|began| Duration::from_millis(now_ms().abs_diff(began))))
        };
        self.0.read(read).await
    }

    async fn try_lock(&self, slot: u32) -> Result<Option<Lock>, JournalError> {
        self.0.try_lock(format!("supervisor-{slot}.place")).await
    }

    async fn just_ahead_of(&self, ticket: i64) -> Result<Option<(i64, u32)>, JournalError> {
        let read = move |database: &Transaction<'_>| {
            let query = "SELECT * FROM supervisor_queue WHERE ticket < ? ORDER BY ticket DESC";
            Ok(database.query_row(query, [ticket], |row| row.try_into()).optional()?)
        };
        self.0.read(read).await
    }

    async fn remove(&self, ticket: i64) -> Result<(), JournalError> {
        let delete = move |database: &Transaction<'_>| {
            database.execute("DELETE FROM supervisor_queue WHERE ticket = ?", [ticket])?;
            Ok(())
        };
        self.0.write(delete).await
    }
}
