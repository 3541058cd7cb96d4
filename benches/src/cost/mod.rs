//! What supervision costs. Contenders take turns within one run, so that their ratios hold on a
//! noisy machine.

pub(crate) mod agents;
pub(crate) mod decode;
pub(crate) mod idle;
pub(crate) mod kill;
pub(crate) mod latency;
pub(crate) mod long_chat;
mod peer;
pub(crate) mod process_latency;
pub(crate) mod quiet;
pub(crate) mod spawn;
mod system;
mod table;
pub(crate) mod turns;

use std::path::Path;

pub(crate) use self::table::Table;
use crate::Outcome;

/// Some benchmarks run this program again, as a worker or to measure a fresh host's memory.
pub(crate) fn act_as_child() -> Option<Outcome<()>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (role, arguments) = arguments.split_first()?;
    match role.as_str() {
        process_latency::WORKER => Some(process_latency::worker(arguments)),
        quiet::HOST => Some(quiet::host(arguments)),
        idle::HOST => Some(idle::host(arguments)),
        decode::HOST => Some(decode::host(arguments)),
        _ => None,
    }
}

/// Runs this program in that role, and reads the numbers that it prints.
async fn ask_child<const N: usize>(role: &str, arguments: &[&str]) -> Outcome<[f64; N]> {
    ask_program(&std::env::current_exe()?, &[&[role], arguments].concat()).await
}

async fn ask_program<const N: usize>(program: &Path, arguments: &[&str]) -> Outcome<[f64; N]> {
    let output = tokio::process::Command::new(program).args(arguments).output().await?;
    let numbers = str::from_utf8(&output.stdout)?.split_whitespace().map(str::parse);
    let numbers: Vec<f64> = numbers.collect::<Result<_, _>>()?;
    numbers.try_into().map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}
