//! A pipeline's reports, as text.

use std::fmt::Write;

use seats_core::Warning;
use seats_core::pipeline::{History, Report};

use crate::diagnosis;

pub(super) fn line(report: &Report) -> String {
    format!("{}: {} ({})\n", report.phase, report.state, report.action)
}

/// Empty unless another pipeline has the work tree.
pub(super) fn wait(report: &Report) -> String {
    report
        .waits_for
        .iter()
        .map(|other| format!("waits for {other}, which has the work tree"))
        .collect()
}

/// Empty if there are none.
pub(super) fn warnings(warnings: &[Warning]) -> String {
    let names: Vec<_> = warnings.iter().map(Warning::to_string).collect();
    if names.is_empty() { String::new() } else { format!("warning: {}", names.join(", ")) }
}

/// Each phase, and what a person needs in order to act.
pub(super) fn in_full(report: &Report) -> String {
    let width = report.phases.iter().map(|phase| phase.id.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for phase in &report.phases {
        let state = phase.state.map_or("-".to_owned(), |state| state.to_string());
        let notes = [phase.summary.clone().unwrap_or_default(), warnings(&phase.warnings)];
        write!(text, "{:width$}  {state}", phase.id).ok();
        text.extend(notes.iter().filter(|note| !note.is_empty()).flat_map(|note| ["  ", note]));
        text.push('\n');
    }
    text + &advice(report)
}

pub(super) fn advice(report: &Report) -> String {
    let mut lines: Vec<_> = report.attach.iter().map(|how| format!("To look in: {how}")).collect();
    lines.extend(report.waits_for.is_some().then(|| format!("It {}.", wait(report))));
    if let Some(reason) = &report.reason {
        lines.push(format!("Stopped: {reason}"));
        lines.extend(report.evidence.iter().flat_map(|text| quoted(text)));
    }
    if let Some(found) = &report.diagnosis {
        lines.push(format!("Diagnosis: {found}"));
        lines.extend(diagnosis::details(found, report.evidence.is_none()));
    }
    if report.has_stopped_short() {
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
