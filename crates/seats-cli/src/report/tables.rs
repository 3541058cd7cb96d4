//! The report's words and figures, which the text and the page share.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use seats_core::FailureKind;
use seats_core::turns::{Label, Summary, Tally, WindowAdvice};

use super::Report;

const ABSENT: &str = "-";

pub(super) struct Table {
    /// Each heading, and whether its column holds figures.
    pub(super) columns: Vec<(&'static str, bool)>,
    pub(super) rows: Vec<Vec<String>>,
}

impl Table {
    /// Takes the headings of the words before the figures, of the figures, and of the words after.
    fn new(headings: [&[&'static str]; 3], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let columns = headings.into_iter().zip([false, true, false]);
        let columns = columns.flat_map(|(all, figures)| all.iter().map(move |&one| (one, figures)));
        Self { columns: columns.collect(), rows: rows.collect() }
    }
}

pub(super) fn scope(report: &Report) -> String {
    let [since, until] = report.period.ends();
    let seat = report.seat.as_ref().map_or("All seats".to_owned(), |seat| format!("Seat {seat}"));
    format!("{seat}, {since} to {until}")
}

pub(super) fn headline(tally: &Tally) -> [(&'static str, String); 6] {
    let [p50, p95, p99] = [50, 95, 99].map(|at| duration(tally.durations.percentile(at)));
    // Rounded down, so that 100% means every turn.
    let ok = (tally.ok * 1000).checked_div(tally.turns);
    [
        ("Turns", tally.turns.to_string()),
        ("Ok", ok.map_or(ABSENT.to_owned(), |ok| format!("{}.{}%", ok / 10, ok % 10))),
        ("p50", p50),
        ("p95", p95),
        ("p99", p99),
        ("Cost", tally.cost_usd.map_or(ABSENT.to_owned(), |cost| format!("${cost:.2}"))),
    ]
}

pub(super) fn commonest_first<T>(counts: &BTreeMap<T, u64>) -> Vec<(&T, u64)> {
    let mut counts: Vec<_> = counts.iter().map(|(name, &count)| (name, count)).collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

pub(super) fn counts(heading: &'static str, counts: &BTreeMap<impl Display, u64>) -> Table {
    let rows = commonest_first(counts).into_iter();
    let rows = rows.map(|(name, count)| vec![name.to_string(), count.to_string()]);
    Table::new([&[heading], &["Turns"], &[]], rows)
}

pub(super) fn groups(heading: &'static str, groups: &BTreeMap<Label, Tally>) -> Table {
    let rows = groups.iter().map(|(name, tally)| {
        let figures = headline(tally).map(|(_, figure)| figure);
        [name.to_string()].into_iter().chain(figures).chain([failures(tally)]).collect()
    });
    let figures = headline(&Tally::default()).map(|(heading, _)| heading);
    Table::new([&[heading], &figures, &["Failures"]], rows)
}

fn failures(tally: &Tally) -> String {
    const SHOWN: usize = 3;
    let all = commonest_first(&tally.failures);
    let mut shown: Vec<_> = all.iter().take(SHOWN).map(|(name, n)| format!("{name} {n}")).collect();
    if all.len() > SHOWN {
        shown.push(format!("others {}", all[SHOWN..].iter().map(|(_, n)| n).sum::<u64>()));
    }
    shown.join(", ")
}

pub(super) fn windows(summary: &Summary) -> Table {
    let rows = summary.windows().map(|advice| {
        vec![
            advice.agent.to_string(),
            advice.wait.to_string(),
            advice.gaps.count().to_string(),
            duration(advice.gaps.percentile(99)),
            duration(advice.gaps.longest()),
            duration(advice.suggested()),
            advice.stuck.to_string(),
        ]
    });
    let figures = ["Healthy turns", "p99 gap", "Longest gap", "Suggested window", "Stuck"];
    Table::new([&["Agent", "Waiting for"], &figures, &[]], rows)
}

pub(super) fn window_rule() -> String {
    format!(
        "A suggested window is twice the longest quiet gap of healthy turns, rounded up to a multiple of 30s.\n\
         It needs {} such turns: those with no failure, retry or nudge.",
        WindowAdvice::FEWEST_TURNS
    )
}

pub(super) fn warnings(report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    let failures = &report.summary.overall.failures;
    let mut unplaced = failures.get(&Label::new(FailureKind::Stuck.name())).copied().unwrap_or(0);
    for WindowAdvice { agent, wait, stuck, .. } in report.summary.windows() {
        if stuck > 0 {
            unplaced = unplaced.saturating_sub(stuck);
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
    if report.skipped_lines > 0 {
        let lines = counted(report.skipped_lines, "line");
        warnings
            .push(format!("Skipped {lines}. Each must be one JSON object that describes a turn."));
    }
    warnings
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// In a form that `seats run` takes for a window.
pub(super) fn duration(duration: Option<Duration>) -> String {
    let Some(duration) = duration else { return ABSENT.to_owned() };
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        seconds @ 1..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds => [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')]
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, unit)| format!("{count}{unit}"))
            .collect(),
    }
}
