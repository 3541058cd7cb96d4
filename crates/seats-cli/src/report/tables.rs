//! The report's words and figures, which the text and the page share.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use seats_core::turns::{Label, Summary, Tally, WindowAdvice};

use super::Report;

const ABSENT: &str = "-";
pub(super) const LIST_SEPARATOR: &str = ", ";

pub(super) struct Table {
    pub(super) columns: Vec<(&'static str, Holds)>,
    pub(super) rows: Vec<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Name,
    Figure,
    /// Items with [`LIST_SEPARATOR`] between them.
    List,
}

impl Table {
    /// Takes the headings of the names, of the figures, and of the lists.
    fn new(headings: [&[&'static str]; 3], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let columns = headings.into_iter().zip([Holds::Name, Holds::Figure, Holds::List]);
        let columns = columns.flat_map(|(all, holds)| all.iter().map(move |&one| (one, holds)));
        Self { columns: columns.collect(), rows: rows.collect() }
    }
}

pub(super) fn scope(report: &Report) -> String {
    let [since, until] = report.period.ends();
    let seat = report.seat.as_ref().map_or("All seats".to_owned(), |seat| format!("Seat {seat}"));
    format!("{seat}, {since} to {until}")
}

pub(super) struct Figure {
    pub(super) name: &'static str,
    pub(super) value: String,
    /// How many turns it covers, if that is only some: "3 of 8 turns".
    pub(super) covers: Option<String>,
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)?;
        self.covers.iter().try_for_each(|covers| write!(f, " ({covers})"))
    }
}

pub(super) fn headline(tally: &Tally) -> [Figure; 6] {
    let figure = |name, value, covered: u64| {
        let is_partial = (1..tally.turns).contains(&covered);
        let covers = is_partial.then(|| format!("{covered} of {} turns", tally.turns));
        Figure { name, value, covers }
    };
    let percentile =
        |name, at| figure(name, duration(tally.durations.percentile(at)), tally.durations.count());
    // Rounded down, so that 100% means every turn.
    let ok = (tally.ok * 1000).checked_div(tally.turns);
    let ok = ok.map_or(ABSENT.to_owned(), |ok| format!("{}.{}%", ok / 10, ok % 10));
    let cost = tally.cost_usd.map_or(ABSENT.to_owned(), |cost| format!("${cost:.2}"));
    [
        figure("Turns", tally.turns.to_string(), tally.turns),
        figure("Ok", ok, tally.turns),
        percentile("p50", 50),
        percentile("p95", 95),
        percentile("p99", 99),
        figure("Cost", cost, tally.turns_with_cost),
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
        // seats logs a duration for every turn, so a row has room only for what its cost covers.
        let [figures @ .., cost] = headline(tally);
        let reasons = commonest_first(&tally.reasons).into_iter();
        let reasons: Vec<_> = reasons.map(|(name, count)| format!("{name} {count}")).collect();
        let mut cells = vec![name.to_string()];
        cells.extend(figures.map(|figure| figure.value));
        cells.extend([cost.to_string(), reasons.join(LIST_SEPARATOR)]);
        cells
    });
    let figures = headline(&Tally::default()).map(|figure| figure.name);
    Table::new([&[heading], &figures, &["Failures"]], rows)
}

pub(super) fn windows(summary: &Summary) -> Table {
    let rows = summary.windows().map(|advice| {
        vec![
            advice.agent.to_string(),
            advice.wait.to_string(),
            advice.gaps.count().to_string(),
            duration(advice.gaps.percentile(99)),
            duration(advice.gaps.longest()),
            if advice.has_window() { duration(advice.suggested()) } else { "no window".to_owned() },
            advice.stuck.to_string(),
        ]
    });
    let figures = ["Healthy turns", "p99 gap", "Longest gap", "Suggested window", "Stuck"];
    Table::new([&["Agent", "Waiting for"], &figures, &[]], rows)
}

pub(super) fn window_rule() -> String {
    format!(
        "A suggested window is twice the longest quiet gap of healthy turns, rounded up to a multiple of 30s.\n\
         It needs {} such turns: those with no failure, retry, nudge or stopped tool.",
        WindowAdvice::FEWEST_TURNS
    )
}

pub(super) fn counted(count: u64, noun: &str) -> String {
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
