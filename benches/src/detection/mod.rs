//! Hangs caught, healthy runs killed and time to detect, on the real CLIs.
//!
//! Each scenario runs twice on each CLI: under seats, and with no supervisor. The second run shows
//! what the CLI does by itself, and the times of its lines give the verdict of any any-byte window.

mod neighbours;
mod plot;
mod report;
mod scenarios;
mod score;
mod setup;
mod tap;
mod trial;

use std::cmp::Reverse;
use std::error::Error;
use std::path::Path;
use std::{fs, io};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use self::scenarios::{Cli, Label, Scenario};
use self::score::{Case, Supervisor};

/// Each case is two runs, which mostly sleep.
const CASES_AT_ONCE: usize = 8;

/// Starting is the costly part, and a crowd of starts would put false gaps into the other runs.
const STARTS_AT_ONCE: usize = 2;

/// Returns Markdown tables, and writes an SVG to `plot`.
pub(crate) async fn run(quick: bool, plot: Option<&Path>) -> Result<String, Box<dyn Error>> {
    let mut scenarios = scenarios::all();
    scenarios.retain(|scenario| scenario.is_quick || !quick);
    let mut queue: Vec<_> = scenarios
        .iter()
        .flat_map(|scenario| scenario.clis.iter().map(move |&cli| (scenario, cli)))
        .collect();
    // Longest first, so that no straggler runs alone at the end.
    queue.sort_by_key(|(scenario, _)| Reverse((scenario.window, scenario.label.is_hang())));

    let starts = Semaphore::new(STARTS_AT_ONCE);
    let cases: Vec<_> = stream::iter(queue)
        .map(|(scenario, cli)| measure(scenario, cli, &starts))
        .buffer_unordered(CASES_AT_ONCE)
        .try_collect()
        .await?;
    // Only now, so that one run shows every broken scenario.
    let broken = cases.iter().filter(|case| !case.followed_its_script()).count();
    if broken > 0 {
        return Err(format!("{broken} cases did not go as scripted; their events are above").into());
    }

    if let Some(path) = plot {
        fs::write(path, plot::svg(&cases))?;
    }
    Ok(report::markdown(&scenarios, &cases))
}

async fn measure<'a>(scenario: &'a Scenario, cli: Cli, starts: &Semaphore) -> io::Result<Case<'a>> {
    let (alone, seats) = tokio::try_join!(
        trial::unsupervised(scenario, cli, starts),
        trial::supervised(scenario, cli, starts),
    )?;
    let case = Case { scenario, cli, seats, alone };
    let verdict = case.verdict(Supervisor::Seats);
    eprintln!("detection: {} on {cli}: {verdict}", scenario.name);
    if !case.followed_its_script() {
        eprint!("  left alone, it did not go as scripted:\n{}", case.alone.log);
    } else if !verdict.is_right() && matches!(scenario.label, Label::Hang | Label::Healthy) {
        eprint!("{}", case.seats.log);
    }
    Ok(case)
}
