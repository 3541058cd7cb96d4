//! A pipeline's reports, as text.

use std::fmt::Write;

use seats_core::pipeline::{History, Report};

pub(super) fn line(report: &Report) -> String {
    format!("{}: {} ({})\n", report.phase, report.state, report.action)
}

/// Each phase, and what a person needs in order to act.
pub(super) fn in_full(report: &Report) -> String {
    let width = report.phases.iter().map(|phase| phase.id.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for phase in &report.phases {
        let state = phase.state.map_or("-".to_owned(), |state| state.to_string());
        let summary = phase.summary.as_ref().map(|summary| format!("  {summary}"));
        writeln!(text, "{:width$}  {state}{}", phase.id, summary.unwrap_or_default()).ok();
    }
    text + &advice(report)
}

pub(super) fn advice(report: &Report) -> String {
    let mut lines: Vec<_> = report.attach.iter().map(|how| format!("To look in: {how}")).collect();
    if let Some(reason) = &report.reason {
        lines.push(format!("Stopped: {reason}"));
        lines.extend(report.evidence.iter().flat_map(|text| quoted(text)));
        lines.extend(
            report.questions.iter().map(|asked| format!("  {}  {}", asked.id, asked.request)),
        );
        let next =
            if report.questions.is_empty() { "resume FILE" } else { "approve|deny FILE [ID]" };
        lines.push(format!("Next: seats pipeline {next}, and then run or tick again"));
    }
    printable(lines)
}

pub(super) fn history(history: &History) -> String {
    let mut lines = Vec::new();
    for tick in &history.ticks {
        let at = jiff::Timestamp::try_from(tick.at).unwrap_or_default();
        lines.push(format!("{at:.0}  {}: {} ({})", tick.phase, tick.state, tick.action));
    }
    for gate in &history.gates {
        let verdict = gate.failure.as_ref().map_or("passed".to_owned(), ToString::to_string);
        let at = jiff::Timestamp::try_from(gate.at).unwrap_or_default();
        lines.push(String::new());
        lines.push(format!("{at:.0}  {}: gate `{}`: {verdict}", gate.phase, gate.command));
        lines.extend(quoted(&gate.output));
    }
    printable(lines)
}

fn quoted(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| format!("| {line}"))
}

fn printable(lines: Vec<String>) -> String {
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}
