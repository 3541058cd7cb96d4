//! What 500 runs cost while nothing happens. Each contender is measured in a fresh host.

use std::time::Duration;

use seats_adapters::{Command, Keeper};
use seats_core::{Run, StallPolicy, Task};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::table::{Table, Target};
use super::{ask_child, peer, system};
use crate::Outcome;

pub(super) const HOST: &str = "as-quiet-host";

const MEMORY: &str = "Memory of a quiet run: host, and keeper PSS";

const RUNS: usize = 500;

/// The default tool window. A plain command has none unless it is set.
const WINDOW: Duration = Duration::from_secs(15 * 60);

/// seats looks at a quiet run every 45 s. This has the first, dearer look at each, and five more.
const FULL_SECONDS: &str = "270";
const QUICK_SECONDS: &str = "3";

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let seconds = if quick { QUICK_SECONDS } else { FULL_SECONDS };
    let with_keeper = format!("CPU of 500 quiet runs, over {seconds} s");
    let without = format!("CPU of 500 quiet runs with no keeper, over {seconds} s");
    let cpu_row = |table: &mut Table, name: &str, cpu: f64, peer_cpu: f64| {
        let target = Target::Holds(cpu < 0.15, "under 0.15%");
        table.row(name, &format!("{cpu:.3}%"), &format!("tokio loop {peer_cpu:.3}%"), target);
    };
    let (for_seats, for_loop) = (["seats", seconds], ["loop", seconds]);
    let mut peer_cpu = None;
    if table.wants(&with_keeper) || table.wants(MEMORY) {
        let ([cpu, host, keeper], [loop_cpu, peer_host, _]) =
            tokio::try_join!(ask_child(HOST, &for_seats), ask_child(HOST, &for_loop))?;
        cpu_row(table, &with_keeper, cpu, *peer_cpu.insert(loop_cpu));
        table.row(
            MEMORY,
            &format!("{host:.0} KiB and {keeper:.0} KiB"),
            &format!("tokio loop {peer_host:.0} KiB"),
            Target::Holds(host < 64.0 && keeper < 300.0, "under 64 and 300 KiB"),
        );
    }
    // Afterwards, since its cost grows with the processes on the machine.
    if table.wants(&without) {
        let [cpu, _, _] = ask_child(HOST, &["keeperless", seconds]).await?;
        let peer_cpu = match peer_cpu {
            Some(known) => known,
            None => ask_child::<3>(HOST, &for_loop).await?[0],
        };
        cpu_row(table, &without, cpu, peer_cpu);
    }
    Ok(())
}

/// Prints the percentage of a core, and the KiB that a run adds to the host and has in its child.
#[tokio::main]
pub(super) async fn host(arguments: &[String]) -> Outcome<()> {
    let [contender, seconds] = arguments else { Err("expected two arguments")? };
    let span = Duration::from_secs(seconds.parse()?);
    let resident = || system::kib("/proc/self/status", "VmRSS");
    let empty = resident()?;

    let mut runs = JoinSet::new();
    for _ in 0..RUNS {
        if contender != "loop" {
            let keeper = if contender == "seats" { Keeper::Preferred } else { Keeper::Off };
            let run = Run::new(Command::new("sleep").arg("300").keeper(keeper), Task::default());
            let run = run.policy(StallPolicy::default().stall(WINDOW));
            runs.spawn(async { drop(run.supervise().await) });
        } else {
            let child = peer::spawn("sleep", &["300"])?;
            runs.spawn(async { drop(peer::supervise(child, WINDOW).await) });
        }
    }
    let mut children = Vec::new();
    while children.len() < RUNS {
        if runs.try_join_next().is_some() {
            Err("a run ended early; is the limit on open files too low?")?;
        }
        sleep(Duration::from_millis(200)).await;
        children = system::own_children()?;
    }
    sleep(Duration::from_secs(1)).await;

    let children_cpu =
        || children.iter().map(|pid| system::cpu_time(pid)).sum::<Result<Duration, _>>();
    let before = children_cpu()? + system::own_cpu_time();
    sleep(span).await;
    let cpu = system::own_cpu_time() + children_cpu()? - before;

    let pss = |pid| system::kib(&format!("/proc/{pid}/smaps_rollup"), "Pss");
    let children_pss: f64 = children.iter().map(pss).sum::<Result<_, _>>()?;
    let (percent, runs) = (100.0 * cpu.div_duration_f64(span), RUNS as f64);
    println!("{percent} {} {}", (resident()? - empty) / runs, children_pss / runs);
    Ok(())
}
