//! From the call to the result, for a program that does nothing.

use std::hint::black_box;
use std::time::Instant;

use seats_adapters::Command;
use seats_core::{StallPolicy, Task, supervise_run};

use super::peer;
use super::table::{Samples, Table, Target};
use crate::Outcome;

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let (command, policy) = (Command::new("true"), StallPolicy::default());
    for (host, heap_bytes, most) in
        [("small host", 0, 2.0), ("host with a 1 GiB heap", 1 << 30, 3.0)]
    {
        let heap = black_box(vec![1_u8; heap_bytes]);
        let (mut seats, mut tokio) = (Samples::default(), Samples::default());
        for _ in 0..if quick { 200 } else { 1000 } {
            let began = Instant::now();
            supervise_run(&command, Task::default(), &policy).await.into_result()?;
            seats.push(began.elapsed());

            let began = Instant::now();
            peer::spawn("true", &[])?.wait_with_output().await?;
            tokio.push(began.elapsed());
        }
        drop(heap);
        table.row(
            &format!("Spawn to settled for `true`, {host}"),
            &format!("{:.2} ms", seats.median()),
            &format!("`tokio::process` {:.2} ms", tokio.median()),
            Target::Within(seats.median() / tokio.median(), most),
        );
    }
    Ok(())
}
