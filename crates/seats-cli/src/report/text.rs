//! The report for a terminal.

use super::tables::{self, Holds, Table};
use super::{Report, cautions};

pub(super) fn page(report: &Report) -> String {
    let summary = &report.summary;
    let headline = match summary.overall.turns {
        0 => cautions::why_empty(report),
        _ => tables::headline(&summary.overall).map(|it| format!("{} {it}", it.name)).join("   "),
    };
    let mut parts = vec![
        format!("{}\n{headline}\n", tables::scope(report)),
        table(&tables::counts("Outcome", &summary.overall.outcomes)),
        table(&tables::counts("Failure", &summary.overall.reasons)),
        table(&tables::counts("Cause of stall", &summary.overall.causes)),
        table(&tables::counts("Warning", &summary.overall.warnings)),
        table(&tables::groups("Seat", &summary.seats)),
        table(&tables::groups("Agent", &summary.agents)),
    ];
    if summary.windows().next().is_some() {
        parts.extend([table(&tables::windows(summary)), tables::window_rule() + "\n"]);
    }
    parts.push(cautions::all(report).iter().map(|it| format!("Warning: {it}\n")).collect());
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn table(Table { columns, rows }: &Table) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut lines = vec![String::new(); 1 + rows.len()];
    for (column, &(heading, holds)) in columns.iter().enumerate() {
        let cells = [heading].into_iter().chain(rows.iter().map(|row| row[column].as_str()));
        let width = cells.clone().map(str::len).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &match holds {
                Holds::Figure => format!("{cell:>width$}  "),
                Holds::Name => format!("{cell:width$}  "),
                Holds::List => cell.to_owned(),
            };
        }
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}
