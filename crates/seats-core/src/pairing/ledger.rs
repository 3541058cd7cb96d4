//! A pair's rows in the journal.

use rusqlite::params;
use serde::Serialize;

use super::messages::{Steer, SteerKind};
use crate::support::journal::{Journal, JournalError, now_ms};

/// One worker or observer of a pair, as the journal has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: String,
    /// False for a worker.
    pub is_observer: bool,
    /// How many steers an observer gave, or a worker received.
    pub steers: u32,
}

/// The members of the pair with this correlation id: none if the journal does not know it.
pub async fn members(journal: &Journal, correlation_id: &str) -> Result<Vec<Member>, JournalError> {
    let id = correlation_id.to_owned();
    let query = "SELECT name, role = 'observer', (
                     SELECT count(*) FROM pair_steer
                     WHERE correlation_id = ?1 AND name IN (worker, observer)
                 ) FROM pair_member WHERE correlation_id = ?1 ORDER BY rowid";
    let read = journal.read(move |database| {
        let mut statement = database.prepare(query)?;
        let rows = statement.query_map([id], |row| {
            Ok(Member { name: row.get(0)?, is_observer: row.get(1)?, steers: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    });
    read.await
}

pub(super) struct Ledger {
    pub(super) journal: Journal,
    pub(super) correlation_id: String,
}

impl Ledger {
    /// Records each member's name and role.
    pub(super) async fn enrol(
        &self,
        members: Vec<(String, &'static str)>,
    ) -> Result<(), JournalError> {
        let id = self.correlation_id.clone();
        let write = self.journal.write(move |database| {
            for (name, role) in members {
                let row = params![id, name, role, now_ms()];
                database.execute("INSERT INTO pair_member VALUES (?, ?, ?, ?)", row)?;
            }
            Ok(())
        });
        write.await
    }

    pub(super) async fn spend(
        &self,
        observer: &str,
        worker: &str,
        steer: &Steer,
    ) -> Result<(), JournalError> {
        let (id, observer, worker) =
            (self.correlation_id.clone(), observer.to_owned(), worker.to_owned());
        let command_id = steer.command_id.clone();
        let kind = match steer.kind {
            SteerKind::Nudge => "nudge",
            SteerKind::Interrupt => "interrupt",
        };
        let write = self.journal.write(move |database| {
            let row = params![id, observer, command_id, worker, kind, now_ms()];
            database.execute("REPLACE INTO pair_steer VALUES (?, ?, ?, ?, ?, ?)", row)?;
            Ok(())
        });
        write.await
    }

    /// Removes a steer that was journalled but could not be delivered.
    pub(super) async fn refund(&self, observer: &str, steer: &Steer) -> Result<(), JournalError> {
        let key = [&self.correlation_id, observer, &steer.command_id].map(str::to_owned);
        let delete =
            "DELETE FROM pair_steer WHERE (correlation_id, observer, command_id) = (?, ?, ?)";
        self.journal.write(move |database| Ok(database.execute(delete, key).map(drop)?)).await
    }
}
