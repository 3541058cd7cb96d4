//! Samples, and the table that they end up in.

use std::fmt;
use std::time::Duration;

/// Times in milliseconds.
#[derive(Default)]
pub(super) struct Samples(Vec<f64>);

impl Samples {
    pub(super) fn push(&mut self, time: Duration) {
        self.0.push(time.as_secs_f64() * 1000.0);
    }

    pub(super) fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let rank = (sorted.len() * percent).div_ceil(100).saturating_sub(1);
        sorted.get(rank).copied().unwrap_or(f64::NAN)
    }

    pub(super) fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub(super) fn p50_and_p99(&self) -> String {
        format!("{:.1} / {:.1} ms", self.median(), self.percentile(99))
    }
}

/// What a figure is held to.
pub(super) enum Target {
    /// This ratio, and the most that it may be.
    Within(f64, f64),
    /// This ratio, and the least that it may be.
    AtLeast(f64, f64),
    /// Whether the stated condition holds.
    Holds(bool, &'static str),
}

pub(crate) struct Table {
    rows: Vec<String>,
    /// In lower case.
    only: Vec<String>,
}

impl Table {
    /// It takes the rows whose names have one of these texts, or with none, every row.
    pub(crate) fn of_rows_named(only: &[String]) -> Self {
        Self { rows: Vec::new(), only: only.iter().map(|text| text.to_lowercase()).collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether this row is worth measuring.
    pub(super) fn wants(&self, measure: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| measure.to_lowercase().contains(text))
    }

    pub(super) fn row(&mut self, measure: &str, seats: &str, peers: &str, target: Target) {
        if !self.wants(measure) {
            return;
        }
        let (is_met, ratio, target) = match target {
            Target::Within(ratio, most) => {
                (ratio <= most, format!("{ratio:.2}x"), format!("at most {most}x"))
            }
            Target::AtLeast(ratio, least) => {
                (ratio >= least, format!("{ratio:.1}x faster"), format!("at least {least}x"))
            }
            Target::Holds(holds, condition) => (holds, "–".to_owned(), condition.to_owned()),
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        let row = format!("| {measure} | {seats} | {peers} | {ratio} | {target} | {verdict} |");
        eprintln!("{row}");
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_empty() {
            writeln!(f, "| Measure | seats | Compared with | Ratio | Target | Result |")?;
            writeln!(f, "|---|---|---|--:|---|---|")?;
        }
        self.rows.iter().try_for_each(|row| writeln!(f, "{row}"))
    }
}
