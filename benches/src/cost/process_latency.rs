//! How long after its window a stalled process gets SIGTERM, as the process itself sees it.

use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use seats_adapters::Command;
use seats_core::{StallPolicy, Task, supervise_run};
use tokio::task::JoinSet;

use super::table::{Samples, Table, Target};
use super::{peer, system};
use crate::Outcome;

pub(super) const WORKER: &str = "as-stalling-worker";

const FALSE_STALLS: &str = "False stalls when those start at once";

const GRACE: Duration = Duration::from_secs(2);

/// A healthy worker prints this many times a window.
const LINES_PER_WINDOW: u32 = 5;

#[derive(Clone, Copy)]
enum Contender {
    Seats,
    Processkit,
    Loop,
}

#[derive(Default)]
struct Tally {
    late: Samples,
    false_stalls: usize,
}

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let cases = [(1, 120, Duration::from_millis(100)), (500, 4, Duration::from_millis(500))];
    for (workers, rounds, window) in cases {
        let name = if workers == 1 { "1 process" } else { "500 processes that stall together" };
        let name = format!("Stall latency p50 / p99, {name}");
        if !(table.wants(&name) || workers > 1 && table.wants(FALSE_STALLS)) {
            continue;
        }
        let mut tallies: [Tally; 3] = Default::default();
        for _ in 0..if quick { rounds / 4 } else { rounds } {
            let contenders = [Contender::Seats, Contender::Processkit, Contender::Loop];
            for (contender, tally) in contenders.into_iter().zip(&mut tallies) {
                round(contender, workers, window, tally).await?;
            }
        }
        let [seats, kit, own] = tallies;
        let best = kit.late.percentile(99).min(own.late.percentile(99));
        table.row(
            &name,
            &seats.late.p50_and_p99(),
            &format!(
                "processkit {}; tokio loop {}",
                kit.late.p50_and_p99(),
                own.late.p50_and_p99()
            ),
            Target::Within(seats.late.percentile(99) / best, 1.5),
        );
        if workers > 1 {
            table.row(
                FALSE_STALLS,
                &seats.false_stalls.to_string(),
                &format!("processkit {}; tokio loop {}", kit.false_stalls, own.false_stalls),
                Target::Holds(seats.false_stalls == 0, "none"),
            );
        }
    }
    Ok(())
}

async fn round(
    contender: Contender,
    workers: u32,
    window: Duration,
    tally: &mut Tally,
) -> Outcome<()> {
    let results = tempfile::NamedTempFile::new()?;
    let stall_at = since_epoch() + window / 2 + Duration::from_millis(6) * workers;
    let args = [
        WORKER.to_owned(),
        results.path().display().to_string(),
        window.as_micros().to_string(),
        stall_at.as_micros().to_string(),
    ];
    let mut runs = JoinSet::new();
    for _ in 0..workers {
        runs.spawn(supervise(contender, args.clone(), window));
    }
    runs.join_all().await.into_iter().collect::<Result<(), _>>()?;

    let lateness = fs::read_to_string(results.path())?;
    tally.false_stalls += workers as usize - lateness.lines().count();
    for micros in lateness.lines() {
        tally.late.push(Duration::from_micros(micros.parse()?));
    }
    Ok(())
}

async fn supervise(
    contender: Contender,
    args: [String; 4],
    window: Duration,
) -> std::io::Result<()> {
    let program = std::env::current_exe()?;
    match contender {
        Contender::Seats => {
            let policy = StallPolicy::default().stall(window).grace(GRACE);
            drop(supervise_run(&Command::new(program).args(args), Task::default(), &policy).await);
        }
        Contender::Processkit => {
            let command = processkit::Command::new(program).args(args);
            let command = command.inactivity_timeout(window).timeout_grace(GRACE);
            drop(command.output_bytes().await.map_err(std::io::Error::other)?);
        }
        Contender::Loop => {
            let child = peer::spawn(program, &args.each_ref().map(String::as_str))?;
            peer::supervise(child, window).await?;
        }
    }
    Ok(())
}

/// Prints until the agreed time, then notes how late SIGTERM is. An early one notes nothing.
pub(super) fn worker(arguments: &[String]) -> Outcome<()> {
    let is_stopped_within = system::catch_sigterm()?;
    let [results, window, stall_at] = arguments else { Err("expected three arguments")? };
    let window = Duration::from_micros(window.parse()?);
    let stall_at = Duration::from_micros(stall_at.parse()?);
    let last_line = loop {
        let now = Instant::now();
        println!("working");
        match stall_at.checked_sub(since_epoch()) {
            Some(left) if is_stopped_within(left.min(window / LINES_PER_WINDOW)) => return Ok(()),
            Some(_) => {}
            None => break now,
        }
    };
    is_stopped_within(Duration::from_secs(60));
    if let Some(late) = last_line.elapsed().checked_sub(window) {
        let line = format!("{}\n", late.as_micros());
        File::options().append(true).open(results)?.write_all(line.as_bytes())?;
    }
    Ok(())
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
