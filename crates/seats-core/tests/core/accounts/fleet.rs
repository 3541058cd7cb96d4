//! A thousand seats on one account, through seeded outages, on a simulated clock.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use FailureKind::{ProviderUnavailable, RateLimited};
use futures::future::join_all;
use seats_core::{
    Attempt, Capability, Failure, Outcome, ToolKind, Visibility, Window, Worker, async_trait,
    stream_worker,
};
use tokio::time::{Instant, sleep};

use super::*;
use crate::support::{conversation, done, finished, retry_on, started};

const SEATS: u32 = 1000;
const STEPS: u32 = 3;
/// As codex does, the agent gives up after about half a minute.
const TRIES: u32 = 6;

struct Provider {
    began: Instant,
    outages: Vec<(Range<Duration>, FailureKind)>,
    refused: AtomicU32,
    workers: AtomicU32,
    most_workers: AtomicU32,
}

impl Provider {
    fn request(&self) -> Result<(), FailureKind> {
        let now = self.began.elapsed();
        let outage = self.outages.iter().find(|(during, _)| during.contains(&now));
        self.refused.fetch_add(outage.is_some().into(), Relaxed);
        outage.map_or(Ok(()), |(_, kind)| Err(*kind))
    }
}

/// One worker's life: it asks the provider for each of its steps.
struct Life {
    provider: Arc<Provider>,
    steps_left: u32,
    tries: u32,
}

impl Life {
    async fn next_events(&mut self) -> Option<Vec<Event>> {
        if self.steps_left == 0 {
            return None;
        }
        sleep(Duration::from_millis(fastrand::u64(3000..6000))).await;
        let Err(kind) = self.provider.request() else {
            (self.steps_left, self.tries) = (self.steps_left - 1, 0);
            let id = self.steps_left.to_string();
            let said = Event::Message { text: id.clone() };
            let step = [said, started(&id, ToolKind::Command), finished(&id)];
            return Some(step.into_iter().chain((self.steps_left == 0).then(done)).collect());
        };
        self.tries += 1;
        Some(vec![if self.tries < TRIES { retry_on(kind) } else { Event::Failed(failure(kind)) }])
    }
}

impl Drop for Life {
    fn drop(&mut self) {
        self.provider.workers.fetch_sub(1, Relaxed);
    }
}

struct Agent(Arc<Provider>);

#[async_trait]
impl Adapter for Agent {
    fn name(&self) -> &str {
        "simulated"
    }

    fn visibility(&self) -> Visibility {
        Visibility::Deltas
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Resume
    }

    async fn start(&self, _: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        use futures::stream::{StreamExt, iter, unfold};

        self.0.most_workers.fetch_max(self.0.workers.fetch_add(1, Relaxed) + 1, Relaxed);
        let life = Life { provider: Arc::clone(&self.0), steps_left: STEPS, tries: 0 };
        let steps = unfold(life, async |mut life| Some((iter(life.next_events().await?), life)));
        Ok(stream_worker(iter([conversation("c"), Event::TurnStarted]).chain(steps.flatten())))
    }
}

struct Fleet {
    provider: Arc<Provider>,
    /// Each seat that was neither cancelled nor dropped, with the time at which it ended.
    records: Vec<(Record, Duration)>,
}

/// The seats arrive over two minutes, and the host cancels or drops one in twenty.
async fn simulate(seed: u64, account: Option<&Account>) -> Fleet {
    let mut plan = fastrand::Rng::with_seed(seed);
    fastrand::seed(seed);
    let mut time = secs(0);
    let mut outage = |kind| {
        let start = time + secs(plan.u64(15..40));
        time = start + secs(plan.u64(45..200));
        (start..time, kind)
    };
    let provider = Arc::new(Provider {
        began: Instant::now(),
        outages: [ProviderUnavailable, RateLimited, ProviderUnavailable].map(&mut outage).into(),
        refused: 0.into(),
        workers: 0.into(),
        most_workers: 0.into(),
    });
    let seats = (0..SEATS).map(|_| {
        let agent: Box<dyn Adapter> = match account {
            Some(account) => Box::new(Agent(Arc::clone(&provider)).on_account(account)),
            None => Box::new(Agent(Arc::clone(&provider))),
        };
        let (arrives, began) = (Duration::from_millis(plan.u64(..120_000)), provider.began);
        let (fate, after) = (plan.u8(..40), secs(plan.u64(..300)));
        tokio::spawn(async move {
            sleep(arrives).await;
            let policy = policy().retries(2).timeout(Window::OFF);
            let run = Run::new(agent, Task::new("go")).policy(policy);
            let (handle, mut ended) = (run.handle(), Box::pin(run.supervise()));
            let record = match tokio::time::timeout(after, &mut ended).await {
                Ok(record) => record,
                Err(_) if fate == 0 => return None,
                Err(_) if fate == 1 => {
                    handle.cancel();
                    let _ = ended.await;
                    return None;
                }
                Err(_) => ended.await,
            };
            Some((record, began.elapsed()))
        })
    });
    let all = tokio::time::timeout(secs(24 * 3600), join_all(seats)).await.expect("all settle");
    Fleet { records: all.into_iter().filter_map(Result::unwrap).collect(), provider }
}

impl Fleet {
    fn assert_all_finish_within(&self, after_the_last_outage: Duration, seed: u64) {
        let deadline = self.provider.outages[2].0.end + after_the_last_outage;
        assert!(self.records.len() > 900);
        for (record, ended) in &self.records {
            assert_eq!(record.outcome, Outcome::Ok, "seed {seed}: {record:?}");
            assert!(*ended < deadline, "seed {seed}: {ended:?} is past {deadline:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_seats_all_finish_and_spare_their_provider() {
    for seed in 1..=2 {
        let account = Account::new();
        let (shared, alone) = (simulate(seed, Some(&account)).await, simulate(seed, None).await);

        // The longest pause between two probes, the release, and a run's own work.
        shared.assert_all_finish_within(secs(60 + 10 + 20), seed);
        let refused = [&shared, &alone].map(|fleet| fleet.provider.refused.load(Relaxed));
        assert!(refused[0] * 4 < refused[1], "seed {seed}: {refused:?}");
        assert!(alone.records.iter().any(|(record, _)| record.outcome == Outcome::Failed));
        let status = account.status().await.unwrap();
        assert_eq!((status.live, status.waiting), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_seats_keep_to_their_limit_and_none_starves() {
    const LIMIT: u32 = 25;
    for seed in 3..=4 {
        let fleet = simulate(seed, Some(&Account::new().limit(limit(LIMIT)))).await;

        assert_eq!(fleet.provider.most_workers.load(Relaxed), LIMIT);
        fleet.assert_all_finish_within(secs(70) + secs(5) * STEPS * SEATS / LIMIT, seed);
        // Ids sort by arrival. No seat is passed by more than a few rounds of later ones.
        let mut by_arrival: Vec<_> = fleet.records.iter().collect();
        by_arrival.sort_by_key(|(record, _)| &record.run_id);
        for (position, (_, ended)) in by_arrival.iter().enumerate() {
            let passed_by = by_arrival[position..].iter().filter(|(_, at)| at < ended).count();
            assert!(passed_by <= 4 * LIMIT as usize, "seed {seed}: passed by {passed_by}");
        }
    }
}
