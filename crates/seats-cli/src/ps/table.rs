//! Every run, one on each row.

use seats_core::live_runs::{LiveRun, Snapshot};

use super::cells::{self, plain};

const HEADINGS: [&str; 10] =
    ["RUN", "SEAT", "AGENT", "STATE", "WAITING FOR", "QUIET", "LEFT", "TOOL", "COST", "ATTACH"];

/// A longer cell is cut, but for the last of its row, which is a command.
const WIDEST: usize = 48;

pub(super) fn table(runs: &[LiveRun]) -> String {
    if runs.is_empty() {
        return "No run is live.\n".to_owned();
    }
    let rows: Vec<_> =
        [HEADINGS.map(str::to_owned)].into_iter().chain(runs.iter().map(row)).collect();
    let mut lines = vec![String::new(); rows.len()];
    let has_terminals = runs.iter().any(|run| run.attach.is_some());
    for column in 0..HEADINGS.len() - usize::from(!has_terminals) {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for (line, row) in lines.iter_mut().zip(&rows) {
            *line += &format!("{:width$}  ", row[column], width = width.min(WIDEST));
        }
    }
    for run in runs.iter().filter(|run| run.is_lost()) {
        let mut advice = cells::advice(run);
        advice[0].insert_str(0, &format!("\nThe host of {} has died. ", cells::short_id(run)));
        lines.extend(advice);
    }
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

pub(super) fn skipped(all: &Snapshot) -> Option<String> {
    let count = Some(all.skipped).filter(|count| *count > 0)?;
    Some(format!("entries that are damaged, or from a later release, and not shown: {count}"))
}

fn row(run: &LiveRun) -> [String; HEADINGS.len()] {
    // A lost run waits for nothing.
    let live = Some(run).filter(|run| !run.is_lost());
    let cell =
        |text: Option<String>| text.map_or_else(|| "-".to_owned(), |text| cut(&plain(&text)));
    [
        cells::short_id(run).to_owned(),
        cut(&plain(&run.seat)),
        cut(&plain(&run.agent)),
        cut(&plain(&cells::state(run))),
        cell(live.and_then(cells::wait)),
        cells::length(run.quiet_for),
        cell(run.time_left.map(cells::length)),
        cell(live.and_then(|run| run.tool.clone())),
        cell(cells::cost(&run.usage)),
        plain(run.attach.as_deref().unwrap_or("-")),
    ]
}

fn cut(text: &str) -> String {
    match text.chars().nth(WIDEST) {
        Some(_) => text.chars().take(WIDEST - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
