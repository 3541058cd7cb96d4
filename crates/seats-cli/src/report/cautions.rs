//! What a reader must know before trusting the figures.

use seats_core::FailureKind;
use seats_core::turns::{Label, Summary, WindowAdvice};

use super::Report;
use super::tables::counted;

const MOST_SEATS_LISTED: usize = 200;

/// The warnings of the text and of the JSON.
pub(super) fn all(report: &Report) -> Vec<String> {
    about_windows(&report.summary).into_iter().chain(about_skipped_lines(report)).collect()
}

pub(super) fn about_windows(summary: &Summary) -> Vec<String> {
    let mut warnings = Vec::new();
    let failures = &summary.overall.failures;
    let mut unplaced = failures.get(&Label::new(FailureKind::Stuck.name())).copied().unwrap_or(0);
    for advice @ WindowAdvice { agent, wait, stuck, .. } in summary.windows() {
        unplaced = unplaced.saturating_sub(stuck);
        if stuck > 0 && advice.has_window() {
            warnings.push(format!(
                "{agent} was stuck waiting for {wait} in {}. The present window cut the data \
                 short, so a suggestion may be too low.",
                counted(stuck, "turn")
            ));
        }
    }
    if unplaced > 0 {
        let turns = counted(unplaced, "stuck turn");
        warnings
            .push(format!("No window is named by {turns}, so any may have cut the data short."));
    }
    warnings
}

pub(super) fn about_skipped_lines(report: &Report) -> Option<String> {
    let lines = counted(report.skipped_lines, "line");
    (report.skipped_lines > 0)
        .then(|| format!("Skipped {lines}. Each must be one JSON object that describes a turn."))
}

/// Why a report has no turns, and what to ask for instead.
pub(super) fn why_empty(report: &Report) -> String {
    match (&report.seat, report.known_seats.as_deref()) {
        (Some(seat), Some([])) => format!("The log has no seat {seat}, and no other."),
        (Some(seat), Some(known)) => {
            let listed: Vec<_> = known.iter().take(MOST_SEATS_LISTED).map(Label::as_str).collect();
            let rest = match known.len() - listed.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("The log has no seat {seat}. Its seats are: {}{rest}", listed.join(", "))
        }
        _ if report.other_turns == 0 => "No turns.".to_owned(),
        _ => format!(
            "No turns. The log has {} outside this period; try --hours or --until.",
            counted(report.other_turns, "turn")
        ),
    }
}
