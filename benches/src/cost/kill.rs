//! From the order to kill until every one of 21 processes has exited.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use seats_adapters::Command;
use seats_core::{Event, Run, RunEvent, Task};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::table::{Samples, Table, Target};
use super::{peer, system};
use crate::Outcome;

/// Starts twenty children, and prints all the pids on one line.
const SCRIPT: &str = "p=$$; for n in $(seq 20); do sleep 60 & p=\"$p $!\"; done; echo $p; wait";

/// Lets the children finish starting.
const SETTLE: Duration = Duration::from_millis(30);

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let (mut seats, mut killpg) = (Samples::default(), Samples::default());
    for _ in 0..if quick { 15 } else { 60 } {
        let run = Run::new(Command::new("sh").args(["-c", SCRIPT]), Task::default());
        let (handle, mut events) = (run.handle(), run.handle().events());
        let record = tokio::spawn(run.supervise());
        let pids = loop {
            let event = events.recv().await.ok_or("the worker printed nothing")?;
            if let RunEvent::Worker(Event::ToolOutput { text, .. }) = event {
                break text;
            }
        };
        seats.push(time_until_gone(&pids, || handle.kill()).await?);
        drop(record.await?);

        let (mut child, mut pids) = (peer::spawn("sh", &["-c", SCRIPT])?, String::new());
        BufReader::new(child.stdout.take().ok_or("no stdout")?).read_line(&mut pids).await?;
        killpg.push(time_until_gone(&pids, || system::signal_group(&child, Signal::KILL)).await?);
        child.wait().await?;
    }
    table.row(
        "Kill to an empty tree of 21 processes",
        &format!("{:.2} ms", seats.median()),
        &format!("`killpg` {:.2} ms", killpg.median()),
        Target::Within(seats.median() / killpg.median(), 1.5),
    );
    Ok(())
}

async fn time_until_gone(pids: &str, kill: impl FnOnce()) -> Outcome<Duration> {
    let watch = |pid: &str| Ok(system::exit_of(pid.parse()?)?);
    let exits: Vec<_> = pids.split_whitespace().map(watch).collect::<Outcome<_>>()?;
    tokio::time::sleep(SETTLE).await;
    let began = Instant::now();
    kill();
    for exit in &exits {
        exit.readable().await?;
    }
    Ok(began.elapsed())
}
