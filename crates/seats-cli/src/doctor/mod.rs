//! `seats doctor`.

mod agents;
mod finding;
mod machine;
mod streaks;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use self::finding::{Finding, Status};
use crate::console;
use crate::mistake::Mistake;
use crate::turn_log::turn_log;

#[derive(Args)]
pub(crate) struct Options {
    /// The turn log's folder [default: $SEATS_TURN_LOG_DIR, or ~/.local/state/seats/turns]
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    if let Some(folder) = options.log_dir.as_ref().filter(|folder| !folder.is_dir()) {
        Err(format!("--log-dir: `{}` is not a folder", folder.display()))?;
    }
    let (mut findings, tmux, containment) =
        tokio::join!(agents::findings(), machine::tmux(), machine::containment());
    let log = turn_log(options.log_dir.as_deref());

    findings.extend([tmux, containment]);
    findings.extend(log.iter().flat_map(streaks::findings));

    let is_ok = findings.iter().all(|finding| finding.status != Status::Broken);
    let output = if options.json {
        format!("{}\n", json!({ "ok": is_ok, "findings": findings }))
    } else {
        findings.iter().map(Finding::to_string).collect()
    };
    if let Err(error) = console::print(&output) {
        console::say(format_args!("could not write to stdout: {error}"));
        return Ok(1);
    }
    Ok(u8::from(!is_ok))
}
