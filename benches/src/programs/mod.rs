//! The causes given for real programs that hang, and whether healthy ones are left to finish.
//!
//! Each program is a tool call of each real CLI, with `stop_tools` on.

mod hangs;
mod healthy;
mod peer;
mod program;
mod report;
mod score;
mod trial;
mod unprivileged;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use self::program::Program;
use self::trial::Trial;
use crate::Outcome;

const AGENTS: [&str; 2] = ["codex", "claude"];

/// They mostly sleep.
const TRIALS_AT_ONCE: usize = 10;

/// Starting a CLI is the costly part.
const STARTS_AT_ONCE: usize = 2;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// Run only the real programs, and the rows of costs, whose names have this text; repeatable
    #[arg(long, value_name = "TEXT")]
    pub(crate) only: Vec<String>,
    /// Run the real programs as this user and with this PATH
    #[arg(long)]
    in_place: bool,
}

/// Returns Markdown tables.
pub(crate) async fn run(quick: bool, options: &Options) -> Outcome<String> {
    let is_named = |program: &Program| {
        options.only.iter().any(|text| program.name.to_lowercase().contains(&text.to_lowercase()))
    };
    let mut programs: Vec<_> = hangs::all().into_iter().chain(healthy::all()).collect();
    programs.retain(|it| (it.is_quick || !quick) && (options.only.is_empty() || is_named(it)));
    if programs.is_empty() {
        return Err("no program has such a name".into());
    }
    if options.in_place {
        return measure(&programs).await;
    }
    let mut arguments = vec!["programs", "--in-place"];
    arguments.extend(quick.then_some("--quick"));
    arguments.extend(options.only.iter().flat_map(|text| ["--only", text]));
    unprivileged::run(&arguments).await
}

async fn measure(programs: &[Program]) -> Outcome<String> {
    let (peer, starts) = (peer::start()?, Semaphore::new(STARTS_AT_ONCE));
    let queue = programs.iter().flat_map(|program| AGENTS.map(|agent| (program, agent)));
    let queue = queue.filter(|(program, agent)| !program.needs_terminal || *agent == "codex");
    let trials: Vec<_> = stream::iter(queue)
        .map(|(program, agent)| trial::run(program, agent, peer, &starts))
        .buffer_unordered(TRIALS_AT_ONCE)
        .inspect_ok(tell)
        .try_collect()
        .await?;
    // Only now, so that one run shows every broken program.
    match trials.iter().filter(|trial| !trial.is_valid()).count() {
        0 => Ok(report::markdown(programs, &trials)),
        broken => Err(format!("{broken} programs did not do what their labels say").into()),
    }
}

fn tell(trial: &Trial) {
    let Trial { program, agent, record, took, output, .. } = trial;
    eprintln!("programs: {} on {agent}: {} after {took:.0?}", program.name, report::cell(trial));
    if !trial.is_valid() {
        eprintln!("  it did not do what its label says: {:?}, {output:.600}", record.failure);
    } else if trial.is_miss() {
        record.failure.iter().for_each(|failure| eprintln!("  {failure}"));
        let Some(diagnosis) = trial.diagnosis() else { return };
        eprintln!("  {diagnosis}");
        for process in &diagnosis.processes {
            eprintln!("    {} ({}): {}", process.name, process.pid, process.waits_for);
        }
    }
}
