//! Benchmarks of seats beside its peers. `scripts/bench` runs them, and they print Markdown.

mod cost;
mod detection;
mod outage;
mod programs;

use std::error::Error;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Parser)]
struct Options {
    /// Which to run [default: all]
    parts: Vec<Part>,
    /// Fewer samples and scenarios, for a run of under two minutes
    #[arg(long)]
    quick: bool,
    /// Where to draw the detection plot, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    programs: programs::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Detection,
    /// The part of `detection` that runs real programs
    Programs,
    /// Twenty seats through an outage, with and without an account
    Outage,
    Latency,
    ProcessLatency,
    Spawn,
    Kill,
    Quiet,
    Idle,
    Decode,
    Turns,
    LongChat,
}

fn main() -> Outcome<()> {
    if let Some(finished) = cost::act_as_child() {
        return finished;
    }
    let options = Options::parse();
    tokio::runtime::Runtime::new()?.block_on(run(&options))
}

async fn run(options: &Options) -> Outcome<()> {
    let is_named = |part| options.parts.is_empty() || options.parts.contains(&part);
    let wants =
        |&part: &Part| is_named(part) || part == Part::Programs && is_named(Part::Detection);
    let quick = options.quick;
    let mut table = cost::Table::of_rows_named(&options.programs.only);
    for part in Part::value_variants().iter().copied().filter(wants) {
        match part {
            Part::Detection => {
                println!("{}", detection::run(quick, options.plot.as_deref()).await?)
            }
            Part::Programs => println!("{}", programs::run(quick, &options.programs).await?),
            Part::Outage => println!("{}", outage::run(quick).await?),
            Part::Latency => cost::latency::measure(quick, &mut table).await?,
            Part::ProcessLatency => cost::process_latency::measure(quick, &mut table).await?,
            Part::Spawn => cost::spawn::measure(quick, &mut table).await?,
            Part::Kill => cost::kill::measure(quick, &mut table).await?,
            Part::Quiet => cost::quiet::measure(quick, &mut table).await?,
            Part::Idle => cost::idle::measure(quick, &mut table).await?,
            Part::Decode => cost::decode::measure(quick, &mut table).await?,
            Part::Turns => cost::turns::measure(quick, &mut table).await?,
            Part::LongChat => cost::long_chat::measure(quick, &mut table).await?,
        }
    }
    if table.is_empty() && !options.programs.only.is_empty() && !wants(&Part::Programs) {
        return Err("no row of those parts has such a name".into());
    }
    print!("{table}");
    Ok(())
}
