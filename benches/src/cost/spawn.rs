//! From the call to the result, for a program that does nothing.

use std::hint::black_box;
use std::io;
use std::time::Instant;

use seats_adapters::Command;
use seats_core::{StallPolicy, Task, supervise_run};

use super::peer;
use super::table::{Samples, Table, Target};
use crate::Outcome;

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    for (host, heap_bytes, most) in
        [("small host", 0, 2.0), ("host with a 1 GiB heap", 1 << 30, 3.0)]
    {
        let name = format!("Spawn to settled for `true`, {host}");
        if !table.wants(&name) {
            continue;
        }
        let heap = black_box(vec![1_u8; heap_bytes]);
        // In a task, as a host would; the main thread pays an extra wake-up for every event.
        let (seats, tokio) = tokio::spawn(take_turns(if quick { 200 } else { 1000 })).await??;
        drop(heap);
        table.row(
            &name,
            &format!("{:.2} ms", seats.median()),
            &format!("`tokio::process` {:.2} ms", tokio.median()),
            Target::Within(seats.median() / tokio.median(), most),
        );
    }
    Ok(())
}

async fn take_turns(turns: usize) -> io::Result<(Samples, Samples)> {
    let (command, policy) = (Command::new("true"), StallPolicy::default());
    let (mut seats, mut tokio) = (Samples::default(), Samples::default());
    for _ in 0..turns {
        let began = Instant::now();
        let record = supervise_run(&command, Task::default(), &policy).await;
        seats.push(began.elapsed());
        record.into_result().map_err(io::Error::other)?;

        let began = Instant::now();
        peer::spawn("true", &[])?.wait_with_output().await?;
        tokio.push(began.elapsed());
    }
    Ok((seats, tokio))
}
