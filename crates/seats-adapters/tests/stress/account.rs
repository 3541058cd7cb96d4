//! Runs that share an account, whose provider fails some of them.

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use seats_core::{Account, Adapter, FailureKind, Record, Run, StallPolicy, Task};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Ending;
use crate::plan::{HostAction, Intervention};
use crate::provider::{Provider, Trouble};
use crate::resources::PATIENCE;
use crate::trial::supervise;

const RUNS: usize = 8;
const POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    is_named: bool,
    limit: NonZeroU32,
    trouble: Trouble,
    /// How often an operator clears the account, which cuts its longer pauses short.
    cleared_every: Duration,
    seats: Vec<Seat>,
}

#[derive(Debug, Clone, Copy)]
struct Seat {
    pause: Duration,
    /// In its first attempt only.
    meets_trouble: bool,
    retries: u32,
    intervention: Option<Intervention>,
    /// What the host does if it finds that this run is the probe.
    as_probe: Option<HostAction>,
}

impl Plan {
    pub(crate) fn draw(rng: &mut Rng) -> Self {
        Self {
            is_named: rng.bool(),
            limit: NonZeroU32::new(rng.u32(1..=3)).unwrap(),
            trouble: rng.choice(Trouble::ALL).unwrap(),
            cleared_every: Duration::from_millis(rng.u64(500..1500)),
            seats: (0..RUNS).map(|_| Seat::draw(rng)).collect(),
        }
    }

    pub(crate) async fn carry_out(&self, state_folder: &Path) -> Vec<Ending> {
        let in_memory = Account::new();
        // Each run opens a named account for itself, as if it were in another process.
        let open = || match self.is_named {
            true => Account::named_in(state_folder, &"team".parse().unwrap()).limit(self.limit),
            false => in_memory.clone().limit(self.limit),
        };
        let (account, provider) = (open(), Arc::new(Provider::new(self.trouble)));
        let take_part = |seat: &Seat| seat.take_part(open(), Arc::clone(&provider));
        let runs: JoinSet<_> = self.seats.iter().map(take_part).collect();
        let operator = async {
            loop {
                sleep(self.cleared_every).await;
                account.clear().await.unwrap();
            }
        };
        let endings = tokio::select! {
            endings = timeout(PATIENCE, runs.join_all()) => endings.expect("a run never settled"),
            never = operator => never,
        };

        let vacated = async {
            while account.status().await.map(|it| (it.live, it.waiting, it.probe)).unwrap()
                != (0, 0, None)
            {
                sleep(POLL).await;
            }
        };
        timeout(PATIENCE, vacated).await.expect("a place stayed taken");
        let most = provider.most_workers();
        assert!(most <= self.limit.get(), "{most} workers were live at once");
        endings
    }
}

impl Seat {
    fn draw(rng: &mut Rng) -> Self {
        Self {
            pause: Duration::from_millis(rng.u64(..300)),
            meets_trouble: rng.u8(..3) == 0,
            retries: rng.u32(..2),
            intervention: (rng.u8(..4) == 0).then(|| Intervention::draw(rng)),
            as_probe: rng.choice([None, Some(HostAction::Kill), Some(HostAction::Drop)]).unwrap(),
        }
    }

    async fn take_part(self, account: Account, provider: Arc<Provider>) -> Ending {
        sleep(self.pause).await;
        let agent = provider.agent(self.meets_trouble).on_account(&account);
        let policy = StallPolicy::default().retries(self.retries).backoff(POLL).grace(POLL);
        let run = Run::new(agent, Task::new("go")).policy(policy);
        let (handle, mut was_hit) = (run.handle(), false);
        let hit_the_probe = async {
            while self.as_probe.is_some() && !was_hit {
                sleep(POLL).await;
                let probe = account.status().await.unwrap().probe;
                was_hit = probe.as_deref() == Some(handle.run_id());
            }
            match self.as_probe {
                Some(HostAction::Drop) => return,
                Some(_) => handle.kill(),
                None => {}
            }
            std::future::pending().await
        };
        let record = tokio::select! {
            record = supervise(run, self.intervention) => record,
            () = hit_the_probe => None,
        };
        let fault = if was_hit { "account: probe hit" } else { provider.trouble.name() };
        let Some(record) = record else { return (fault, "dropped") };
        assert!(self.allows(&record, provider.trouble, was_hit), "{self:?} gave {record:?}");
        (fault, record.failure_kind().map_or("ok", FailureKind::name))
    }

    fn allows(self, record: &Record, trouble: Trouble, was_hit: bool) -> bool {
        match record.failure_kind() {
            None => record.attempts == 1 + u32::from(self.meets_trouble),
            Some(FailureKind::Cancelled) => {
                was_hit || self.intervention.is_some_and(|it| it.action != HostAction::Drop)
            }
            Some(kind) if kind != trouble.kind() => false,
            // Only a quota with no reset time fails a run that has not met it.
            Some(_) if record.attempts == 0 => trouble == Trouble::NoCredit,
            Some(_) => self.meets_trouble && record.attempts == 1,
        }
    }
}
