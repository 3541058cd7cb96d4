//! How long after its window a stalled in-process worker is stopped.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use seats_core::{
    Adapter, Attempt, Ending, Event, Failure, Run, StallPolicy, Stop, Task, Worker, async_trait,
};
use tokio::task::JoinSet;

use super::table::{Samples, Table, Target};
use crate::Outcome;

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let second = Duration::from_secs(1);
    let cases = [
        ("1 in-process run", 1, 200, second / 50, Duration::ZERO, 1.5),
        ("1,000 runs, started at once", 1000, 4, second, Duration::ZERO, 2.0),
        ("10,000 runs, started at once", 10_000, 4, second, Duration::ZERO, 5.0),
        ("10,000 runs, started over 2 s", 10_000, 2, 4 * second, 2 * second, 1.5),
    ];
    for (name, runs, rounds, window, spread, most) in cases {
        let name = format!("Stall latency p50 / p99, {name}");
        if !table.wants(&name) {
            continue;
        }
        let (mut seats, mut bare) = (Samples::default(), Samples::default());
        let rounds = if quick { (rounds / 4).max(1) } else { rounds };
        for _ in 0..rounds {
            round(runs, spread, || supervised(window), &mut seats).await?;
            round(runs, spread, || slept(window), &mut bare).await?;
        }
        table.row(
            &name,
            &seats.p50_and_p99(),
            &format!("`sleep` {}", bare.p50_and_p99()),
            Target::Within(seats.percentile(99) / bare.percentile(99), most),
        );
    }
    Ok(())
}

async fn round<F>(
    runs: u32,
    spread: Duration,
    run: impl Fn() -> F,
    late: &mut Samples,
) -> Outcome<()>
where
    F: Future<Output = Option<Duration>> + Send + 'static,
{
    let (mut tasks, began) = (JoinSet::new(), Instant::now());
    for number in 0..runs {
        let due = began + spread * number / runs;
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
        }
        tasks.spawn(run());
    }
    for lateness in tasks.join_all().await {
        late.push(lateness.ok_or("a run was stopped early")?);
    }
    Ok(())
}

async fn slept(window: Duration) -> Option<Duration> {
    let began = Instant::now();
    tokio::time::sleep(window).await;
    began.elapsed().checked_sub(window)
}

async fn supervised(window: Duration) -> Option<Duration> {
    let mute = Mute::default();
    let run = Run::new(&mute, Task::default()).policy(StallPolicy::default().stall(window));
    run.supervise().await.failure?;
    mute.silence.get()?.checked_sub(window)
}

/// Starts its turn, says nothing more, and notes for how long until it is stopped.
#[derive(Clone, Default)]
struct Mute {
    spoke: Option<Instant>,
    silence: Arc<OnceLock<Duration>>,
}

#[async_trait]
impl Adapter for Mute {
    fn name(&self) -> &str {
        "mute"
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Worker for Mute {
    async fn next_event(&mut self) -> Option<Event> {
        if self.spoke.is_some() {
            return std::future::pending().await;
        }
        self.spoke = Some(Instant::now());
        Some(Event::TurnStarted)
    }

    async fn stop(&mut self, _: Stop) -> Ending {
        self.silence.get_or_init(|| self.spoke.map(|at| at.elapsed()).unwrap_or_default());
        Ending::default()
    }
}
