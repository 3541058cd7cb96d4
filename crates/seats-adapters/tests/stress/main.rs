//! Many runs at once on real processes, each with a seeded fault. See `docs/stress.md`.
//!
//! It is the only test in its binary, so that whatever the process holds is its own.
#![cfg(all(target_os = "linux", feature = "command"))]

mod account;
mod agent;
mod conversation;
mod memory;
mod plan;
mod provider;
mod resources;
mod shell_agent;
mod trial;

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::path::PathBuf;
use std::time::Instant;

use fastrand::Rng;
use tokio::task::JoinSet;

use memory::{Memory, mib};
use resources::Resources;

const AT_ONCE: usize = 48;
const WARM_UP_RUNS: u64 = 100;
const RUNS_PER_CONVERSATION: u64 = 10;
const RUNS_PER_ACCOUNT: u64 = 50;

/// For the runtime's queues, which keep the largest size that they have had. It is the same for any
/// number of runs, so 10,000 of them cannot leak 7 bytes each.
const MOST_HEAP_GROWTH: usize = 64 << 10;

/// The names of a run's fault and of how it ended.
type Ending = (&'static str, &'static str);

#[derive(Default)]
struct Tally {
    endings: BTreeMap<Ending, u64>,
    /// The most heap in use, of the readings at each trial's end.
    most_heap: usize,
}

#[derive(Debug, Clone)]
enum Trial {
    Run(plan::Plan),
    Conversation(conversation::Plan),
    Account(account::Plan),
}

impl Trial {
    /// The run with this number, and whatever begins beside it.
    fn draw(number: u64, rng: &mut Rng) -> Vec<Self> {
        let mut trials = vec![Self::Run(plan::Plan::draw(rng))];
        if number.is_multiple_of(RUNS_PER_CONVERSATION) {
            trials.push(Self::Conversation(conversation::Plan::draw(rng)));
        }
        if number.is_multiple_of(RUNS_PER_ACCOUNT) {
            trials.push(Self::Account(account::Plan::draw(rng)));
        }
        trials
    }

    /// `ledger` is a path of its own, for its pids or its account.
    async fn carry_out(self, number: usize, ledger: PathBuf) -> Vec<Ending> {
        match self {
            Self::Run(plan) => {
                let ending = trial::carry_out(&plan, &format!("run {number}"), &ledger).await;
                vec![(plan.fault.name(), ending)]
            }
            Self::Conversation(plan) => plan.carry_out(&ledger).await,
            Self::Account(plan) => plan.carry_out(&ledger).await,
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_run_settles_once_and_leaves_nothing() {
    let (seed, runs) = (setting("SEATS_STRESS_SEED", 1), setting("SEATS_STRESS_RUNS", 300));
    println!("seed {seed}, {runs} runs, {AT_ONCE} at once");
    let mut rng = Rng::with_seed(seed);
    let baseline = Resources::baseline();

    run_many(WARM_UP_RUNS, &mut rng, &baseline).await;
    let (before, began) = (Memory::measure(), Instant::now());
    let Tally { endings, most_heap } = run_many(runs, &mut rng, &baseline).await;
    let after = Memory::measure();

    for ((fault, ending), count) in &endings {
        println!("{count:>6}  {fault:<20} {ending}");
    }
    println!("took {:.1?}\nbefore and after: {baseline:?}", began.elapsed());
    println!("after the warm-up: {before}\nat the end: {after}");
    println!("at most: heap in use {}, resident {}", mib(most_heap), mib(memory::most_resident()));
    assert!(after.in_use <= before.in_use + MOST_HEAP_GROWTH, "memory was left over");
    let are_given_back = memory::large_blocks_are_given_back();
    println!("large blocks still go back to the system: {are_given_back}");
    assert!(are_given_back, "a flood has made the allocator keep large blocks");
    // Any one of them may end as `stuck` on a busy machine.
    let hung_tools = |ending| endings.get(&(conversation::HUNG_TOOL, ending)).unwrap_or(&0);
    assert!(*hung_tools("ok") > 0 || *hung_tools("stuck") < 5, "no tool was ever stopped");
}

async fn run_many(runs: u64, rng: &mut Rng, baseline: &Resources) -> Tally {
    let ledgers = tempfile::tempdir().unwrap();
    let mut trials = (0..runs).flat_map(|number| Trial::draw(number, rng)).enumerate();
    let (mut running, mut plans, mut tally) = (JoinSet::new(), HashMap::new(), Tally::default());
    loop {
        for (number, trial) in trials.by_ref().take(AT_ONCE - running.len()) {
            let ledger = ledgers.path().join(number.to_string());
            let task = running.spawn(trial.clone().carry_out(number, ledger));
            plans.insert(task.id(), (number, trial));
        }
        match running.join_next_with_id().await {
            Some(Ok((id, endings))) => {
                plans.remove(&id);
                endings.into_iter().for_each(|it| *tally.endings.entry(it).or_default() += 1);
                tally.most_heap = tally.most_heap.max(memory::heap_in_use());
            }
            Some(Err(error)) => panic!("this trial failed: {:#?}", plans[&error.id()]),
            None => break,
        }
    }
    baseline.restored(|| ()).await;
    tally
}

fn setting(name: &str, default: u64) -> u64 {
    let Ok(value) = env::var(name) else { return default };
    value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, and is `{value}`"))
}
