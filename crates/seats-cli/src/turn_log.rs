//! Where the turn log is.

use std::path::Path;

use seats_core::turns::TurnLog;

/// The chosen turn log, or else the one that a host in this environment writes.
pub(crate) fn turn_log(chosen: Option<&Path>) -> Option<TurnLog> {
    let named = std::env::var_os("SEATS_TURN_LOG_DIR").filter(|folder| !folder.is_empty());
    chosen.map(TurnLog::new).or(named.map(TurnLog::new)).or_else(TurnLog::in_state_folder)
}
