//! One run, with its diagnosis.

use std::io;

use seats_core::Diagnosis;
use seats_core::live_runs::{LiveRun, RunList};
use serde::Serialize;

use super::cells::{self, plain};
use super::read;
use crate::{console, diagnosis};

#[derive(Serialize)]
struct Diagnosed {
    #[serde(flatten)]
    run: LiveRun,
    diagnosis: Option<Diagnosis>,
}

pub(super) async fn show(list: &RunList, run: LiveRun, as_json: bool) -> io::Result<u8> {
    let diagnosis = list.diagnose(&run.run_id).await.unwrap_or_else(|error| {
        console::say(format_args!("there is no diagnosis: {error}"));
        None
    });
    // The rest should be no older than the diagnosis.
    let now = read::read(list).await?.runs.into_iter().find(|now| now.run_id == run.run_id);
    if now.is_none() {
        console::say("the run has just ended; this is how it stood");
    }
    let diagnosed = Diagnosed { run: now.unwrap_or(run), diagnosis };
    console::print(&if as_json { read::json(&[diagnosed])? } else { text(&diagnosed) })?;
    Ok(0)
}

fn text(Diagnosed { run, diagnosis }: &Diagnosed) -> String {
    let age = cells::length(run.started_at.elapsed().unwrap_or_default());
    let fields = [
        ("run", Some(run.run_id.clone())),
        ("seat", Some(run.seat.clone())),
        ("agent", Some(run.agent.clone())),
        ("state", Some(cells::state(run))),
        ("waiting for", cells::wait(run)),
        ("tool", run.tool.clone()),
        ("quiet for", Some(cells::length(run.quiet_for))),
        ("time left", run.time_left.map(cells::length)),
        ("started", Some(format!("{age} ago"))),
        ("attempts", Some(run.attempts.to_string())),
        ("cost", cells::cost(&run.usage)),
        ("conversation", run.conversation_id.clone()),
        ("folder", run.folder.as_ref().map(|folder| folder.display().to_string())),
        ("host", Some(format!("process {}", run.host_pid))),
        ("attach", run.attach.clone()),
    ];
    let line =
        |(name, value): (&str, Option<String>)| Some(format!("{name:12}  {}", plain(&value?)));
    let mut lines: Vec<_> = fields.into_iter().filter_map(line).collect();
    if let Some(diagnosis) = diagnosis {
        lines.extend([String::new(), plain(&diagnosis::sentence(diagnosis))]);
        lines.extend(diagnosis::details(diagnosis, false));
    }
    if run.is_lost() {
        lines.push(String::new());
        lines.extend(cells::advice(run));
    }
    lines.join("\n") + "\n"
}
