//! Many runs that stall at the same moment.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::poll;
use seats_core::{
    Adapter, Attempt, Ending, Event, Failure, Inspection, Record, Run, RunningCall, Stop, Task,
    Worker, async_trait,
};
use tokio::task::{JoinSet, yield_now};

use crate::support::{T, end, policy, secs};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Inspected,
    Stopped,
    Dropped,
    Recorded,
}

/// Each step, with the number of its run.
type Log = Arc<Mutex<Vec<(Step, usize)>>>;

/// Starts its turn and says nothing more.
#[derive(Clone)]
struct Mute {
    number: usize,
    /// How often its inspection yields.
    yields: usize,
    log: Log,
}

struct MuteWorker(Mute, Option<Event>);

impl Mute {
    fn note(&self, step: Step) {
        self.log.lock().unwrap().push((step, self.number));
    }

    async fn supervise(self) -> Record {
        let policy = policy().stall(secs(T));
        let record = Run::new(&self, Task::new("go")).policy(policy).supervise().await;
        self.note(Step::Recorded);
        record
    }
}

#[async_trait]
impl Adapter for Mute {
    fn name(&self) -> &str {
        "mute"
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        Ok(Box::new(MuteWorker(self.clone(), Some(Event::TurnStarted))))
    }
}

#[async_trait]
impl Worker for MuteWorker {
    async fn next_event(&mut self) -> Option<Event> {
        if self.1.is_none() {
            std::future::pending::<()>().await;
        }
        self.1.take()
    }

    async fn inspect(&mut self, _: &[RunningCall], _: Duration) -> Inspection {
        for _ in 0..self.0.yields {
            yield_now().await;
        }
        self.0.note(Step::Inspected);
        Inspection::default()
    }

    async fn stop(&mut self, _: Stop) -> Ending {
        self.0.note(Step::Stopped);
        Ending::default()
    }
}

impl Drop for MuteWorker {
    fn drop(&mut self) {
        self.0.note(Step::Dropped);
    }
}

/// Checks each run's own steps, and counts the records that came before the last worker was gone.
async fn early_records(runs: usize, yields: impl Fn(usize) -> usize) -> usize {
    let log = Log::default();
    let run = |number| Mute { number, yields: yields(number), log: log.clone() }.supervise();
    for record in (0..runs).map(run).collect::<JoinSet<_>>().join_all().await {
        assert_eq!((end(&record), record.duration), (("stuck", T), secs(T)));
        assert!(record.diagnosis.is_some());
    }
    let log = log.lock().unwrap();
    for number in 0..runs {
        let own: Vec<_> = log.iter().filter(|it| it.1 == number).map(|it| it.0).collect();
        assert_eq!(own, [Step::Inspected, Step::Stopped, Step::Dropped, Step::Recorded]);
    }
    let last = log.iter().rposition(|it| it.0 == Step::Dropped).unwrap();
    log[..last].iter().filter(|it| it.0 == Step::Recorded).count()
}

#[tokio::test(start_paused = true)]
async fn every_worker_is_diagnosed_and_stopped_before_any_run_gets_its_record() {
    assert_eq!(early_records(20, |_| 0).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_slower_verdict_waits_for_one_record_at_each_of_its_steps_at_most() {
    let early = early_records(500, |number| if number % 2 == 0 { 0 } else { 5 }).await;
    assert!(early <= 6, "{early}");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_no_longer_polled_holds_up_another_for_a_tenth_of_a_second() {
    let log = Log::default();
    let run = |number| Box::pin(Mute { number, yields: 0, log: log.clone() }.supervise());
    let mut neglected = run(0);
    while !log.lock().unwrap().contains(&(Step::Dropped, 0)) {
        assert!(poll!(&mut neglected).is_pending());
        tokio::time::advance(secs(1)).await;
    }
    assert_eq!(run(1).await.duration, secs(T) + Duration::from_millis(100));
    assert_eq!(end(&neglected.await).0, "stuck");
}
