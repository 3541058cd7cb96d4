//! The executor's rows in the journal.

use rusqlite::{Row, Transaction, params};
use serde_json::Value;

use super::outcome::{Step, StepStatus};
use super::request::ActionRequest;
use crate::support::journal::{StoreError, now_ms};

const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// Empty if the batch was never admitted.
pub(super) fn steps(database: &Transaction<'_>, batch: &str) -> Result<Vec<Step>, StoreError> {
    let query = "SELECT * FROM executor_request WHERE batch = ? ORDER BY number";
    database.prepare(query)?.query_and_then([batch], step)?.collect()
}

pub(super) fn latest(database: &Transaction<'_>, most: u32) -> Result<Vec<Step>, StoreError> {
    let query = "SELECT * FROM (SELECT rowid AS place, * FROM executor_request
                 ORDER BY place DESC LIMIT ?) ORDER BY place";
    database.prepare(query)?.query_and_then([most], step)?.collect()
}

/// The batches that are running, or whose executor crashed.
pub(super) fn unfinished(database: &Transaction<'_>) -> Result<Vec<String>, StoreError> {
    let query = "SELECT batch FROM executor_request WHERE status = 'running'";
    database.prepare(query)?.query_and_then([], |row| Ok(row.get(0)?))?.collect()
}

/// How much of an action's daily cap is spent or reserved. Setting the clock back frees none.
pub(super) fn spent(database: &Transaction<'_>, action: &str) -> Result<u32, StoreError> {
    let query = "SELECT count(*) FROM executor_request
                 WHERE action = ? AND at_ms > ? AND status != 'skipped'";
    Ok(database.query_row(query, (action, now_ms() - DAY_MS), |row| row.get(0))?)
}

/// Reserves the caps of a batch, and marks its first request as running.
pub(super) fn begin(
    database: &Transaction<'_>,
    batch: &str,
    requests: &[ActionRequest],
) -> Result<(), StoreError> {
    let insert = "INSERT INTO executor_request VALUES (?, ?, ?, ?, ?, 'planned', NULL)";
    for request in requests {
        let row = params![batch, request.number(), request.action(), request.concealed, now_ms()];
        database.execute(insert, row)?;
    }
    begin_next(database, batch)
}

/// Ends the running request. If it is done the next begins, and otherwise the rest are skipped.
pub(super) fn advance(
    database: &Transaction<'_>,
    batch: &str,
    status: StepStatus,
    detail: Option<&str>,
) -> Result<(), StoreError> {
    let end = "UPDATE executor_request SET status = ?, detail = ?
               WHERE batch = ? AND status = 'running'";
    database.execute(end, (status.to_string(), detail, batch))?;
    if status == StepStatus::Done {
        return begin_next(database, batch);
    }
    let skip = "UPDATE executor_request SET status = 'skipped'
                WHERE batch = ? AND status = 'planned'";
    database.execute(skip, [batch])?;
    Ok(())
}

fn begin_next(database: &Transaction<'_>, batch: &str) -> Result<(), StoreError> {
    let begin = "UPDATE executor_request SET status = 'running', at_ms = ?2
                 WHERE batch = ?1 AND number = (SELECT min(number) FROM executor_request
                                                WHERE batch = ?1 AND status = 'planned')";
    database.execute(begin, (batch, now_ms()))?;
    Ok(())
}

fn step(row: &Row<'_>) -> Result<Step, StoreError> {
    Ok(Step {
        batch: row.get("batch")?,
        number: row.get("number")?,
        action: row.get("action")?,
        request: row.get("request")?,
        status: serde_json::from_value(Value::String(row.get("status")?))?,
        detail: row.get("detail")?,
    })
}
