//! What one run in tmux, or one pipeline, costs while it waits, and how soon it then reacts.
//!
//! Each case has a host of its own, and all are measured side by side.

mod pane;
mod pipeline;

use std::time::Duration;

use futures::future::try_join_all;
use seats_core::StallPolicy;
use tokio::time::sleep;

use super::table::{Samples, Table, Target};
use super::{ask_child, system};
use crate::Outcome;

pub(super) const HOST: &str = "as-idle-host";

/// Each case's subject, what it waits for, and its row's name.
const CASES: [(&str, &str, &str); 12] = [
    ("command", "sleep", "a command in tmux that sleeps"),
    ("command", "spinner", "a command in tmux that draws a spinner"),
    ("codex", "model", "codex in tmux, waiting for a hung model"),
    ("codex", "tool", "codex in tmux, waiting for a quiet tool"),
    ("codex", "approval", "codex in tmux, waiting for an approval"),
    ("claude", "model", "claude in tmux, waiting for a hung model"),
    ("claude", "tool", "claude in tmux, waiting for a quiet tool"),
    ("claude", "approval", "claude in tmux, waiting for an approval"),
    ("pipeline", "worker", "a pipeline with a quiet worker"),
    ("pipeline", "approval", "a pipeline that waits for an approval"),
    ("pipeline", "provider", "a pipeline whose worker waits to retry"),
    ("pipeline", "gate", "a pipeline with a long gate"),
];

/// The seconds for which a wait is left to settle, and then measured.
const FULL: [&str; 2] = ["40", "60"];
const QUICK: [&str; 2] = ["5", "5"];

/// Looking ten times a second takes up to 100 ms, and the rest is the work itself.
const SLOWEST_REACTION_MS: f64 = 150.0;

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let [settle, span] = if quick { QUICK } else { FULL };
    let cost = async |(subject, wait, _)| ask_child(HOST, &[subject, wait, settle, span]).await;
    let costs: Vec<[f64; 2]> = try_join_all(CASES.map(cost)).await?;
    for ((subject, _, name), [seats, tmux]) in CASES.into_iter().zip(costs) {
        let cpu = seats + tmux;
        let share = match subject {
            "pipeline" => "–".to_owned(),
            _ => format!("of which tmux's server and pipe {tmux:.3}%"),
        };
        let target = Target::Holds(cpu < 0.2, "under 0.2%");
        table.row(&format!("CPU of {name}"), &format!("{cpu:.3}%"), &share, target);
    }

    let count = if quick { 2 } else { 10 };
    let (answers, halts) = pipeline::reactions(count).await?;
    let words = pane::reactions(count).await?;
    let mut row = |name: &str, times: Samples| {
        let target = Target::Holds(times.median() < SLOWEST_REACTION_MS, "p50 under 150 ms");
        table.row(&format!("{name}, p50 / p99"), &times.p50_and_p99(), "–", target);
    };
    row("From an approval until a pipeline's worker has it", answers);
    row("From a halt until a pipeline's worker is gone", halts);
    row("From a word in a silent pane until its event", words);
    Ok(())
}

/// Prints the percentages of a core that go to seats and to tmux's own lasting processes.
#[tokio::main]
pub(super) async fn host(arguments: &[String]) -> Outcome<()> {
    let [subject, wait, settle, span] = arguments else { Err("expected four arguments")? };
    let seconds = |text: &str| text.parse().map(Duration::from_secs);
    let meter = Meter { settle: seconds(settle)?, span: seconds(span)? };
    let [seats, tmux] = match subject.as_str() {
        "pipeline" => pipeline::cost(wait, &meter).await?,
        _ => pane::cost(subject, wait, &meter).await?,
    };
    println!("{seats} {tmux}");
    Ok(())
}

struct Meter {
    settle: Duration,
    span: Duration,
}

impl Meter {
    /// The first figure is for this host, the children that it reaps, and `keepers`.
    async fn read(&self, keepers: &[String], tmux: &[String]) -> Outcome<[f64; 2]> {
        let of = |pids: &[String]| -> std::io::Result<Duration> {
            pids.iter().map(|pid| system::cpu_time(pid)).sum()
        };
        let read = || -> Outcome<_> {
            Ok([system::own_cpu_time() + system::reaped_cpu_time()? + of(keepers)?, of(tmux)?])
        };
        sleep(self.settle).await;
        let before = read()?;
        sleep(self.span).await;
        let after = read()?;
        Ok([0, 1].map(|part| 100.0 * (after[part] - before[part]).div_duration_f64(self.span)))
    }
}

/// The default windows, which outlast the measurement. A plain command has none unless it is set.
fn policy() -> StallPolicy {
    StallPolicy::default().tool_stall(Duration::from_secs(15 * 60))
}

/// A different part of a tenth of a second for each sample, so that none keeps step with a timer.
fn offset(sample: u32, count: u32) -> Duration {
    Duration::from_millis(100) * sample / count
}
