//! `seats account`, and what other commands say of an account.

use std::error::Error;

use clap::Subcommand;
use jiff::Timestamp;
use seats_core::account::{AccountName, AccountStatus};
use seats_core::{Account, Failure, state_folder};

use crate::console;
use crate::mistake::Mistake;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show each account's trouble, and how many of its runs are live and waiting
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Forget an outage, a rate limit or a spent quota, so that the waiting runs start
    Clear {
        /// The name that the runs have as --account
        name: AccountName,
    },
}

pub(crate) async fn run(command: Command) -> Result<u8, Mistake> {
    let state = state_folder().ok_or("there is no state folder; set HOME or XDG_STATE_HOME")?;
    let accounts = Account::all_in(&state).await.inspect_err(|error| console::say(error));
    let Ok(accounts) = accounts else { return Ok(1) };
    let done = match command {
        Command::List { json } => list(&accounts, json).await,
        Command::Clear { name } => {
            let unknown =
                || format!("no run has used the account `{name}`; see: seats account list");
            let account =
                accounts.iter().find(|it| it.name() == Some(&name)).ok_or_else(unknown)?;
            clear(account, &name).await
        }
    };
    Ok(done.inspect_err(|error| console::say(error)).is_err().into())
}

/// An account that cannot be read hides no other.
async fn list(accounts: &[Account], json: bool) -> Result<(), Box<dyn Error>> {
    let (mut statuses, mut errors) = (Vec::new(), Vec::new());
    for account in accounts {
        match account.status().await {
            Ok(status) => statuses.push(status),
            Err(error) => errors.push(error.to_string()),
        }
    }
    console::print(&match accounts {
        _ if json => serde_json::to_string(&statuses)? + "\n",
        [] => "No run has used a named account.\n".to_owned(),
        _ => statuses.iter().map(describe).collect(),
    })?;
    if errors.is_empty() { Ok(()) } else { Err(errors.join("; ").into()) }
}

async fn clear(account: &Account, name: &AccountName) -> Result<(), Box<dyn Error>> {
    Ok(console::print(&match account.clear().await? {
        Some(trouble) => format!("{name}: cleared {trouble}\n"),
        None => format!("{name}: nothing to clear\n"),
    })?)
}

/// As in `team: quota until 2026-01-01T09:00:00Z; 0 of 4 live, 16 waiting`.
fn describe(status: &AccountStatus) -> String {
    let name = status.name.as_ref().map_or("", AccountName::as_str);
    let trouble = status.trouble.as_ref().map_or("ok".to_owned(), ToString::to_string);
    let until = status.retry_at.and_then(|time| Timestamp::try_from(time).ok());
    let until = until.map(|time| format!(" until {time:.0}")).unwrap_or_default();
    let limit = status.limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
    let probe =
        status.probe.as_ref().map(|run| format!("; run {run} is trying")).unwrap_or_default();
    let AccountStatus { live, waiting, .. } = status;
    format!("{name}: {trouble}{until}; {live}{limit} live, {waiting} waiting{probe}\n")
}

/// The news that a run is queued.
pub(crate) fn waiting(why: Option<&Failure>) -> String {
    match why {
        Some(failure) => format!("waiting after {failure}"),
        None => "waiting for its turn on the account".to_owned(),
    }
}
