//! Many runs at once on real processes, each with a seeded fault. See `docs/stress.md`.
//!
//! It is the only test in its binary, so that whatever the process holds is its own.
#![cfg(all(target_os = "linux", feature = "command"))]

mod agent;
mod plan;
mod resources;
mod trial;

use std::alloc::System;
use std::collections::{BTreeMap, HashMap};
use std::time::Instant;
use std::{env, fs};

use fastrand::Rng;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::task::JoinSet;

use plan::Plan;
use resources::Resources;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const AT_ONCE: usize = 48;
const WARM_UP_RUNS: u64 = 100;

/// For the runtime's queues, which keep the largest size that they have had. It is the same for any
/// number of runs, so 10,000 of them cannot leak 7 bytes each.
const MOST_HEAP_GROWTH: usize = 64 << 10;

/// How many runs had each fault and ending.
type Tally = BTreeMap<(&'static str, &'static str), u64>;

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_run_settles_once_and_leaves_nothing() {
    let (seed, runs) = (setting("SEATS_STRESS_SEED", 1), setting("SEATS_STRESS_RUNS", 300));
    println!("seed {seed}, {runs} runs, {AT_ONCE} at once");
    let mut rng = Rng::with_seed(seed);
    let baseline = Resources::baseline();

    run_many(WARM_UP_RUNS, &mut rng, &baseline).await;
    let (heap_before, resident_before, began) = (heap_bytes(), resident_kib(), Instant::now());
    let tally = run_many(runs, &mut rng, &baseline).await;
    let (heap, resident) = (heap_bytes(), resident_kib());

    for ((fault, ending), count) in &tally {
        println!("{count:>6}  {fault:<8} {ending}");
    }
    println!("took {:.1?}\nbefore and after: {baseline:?}", began.elapsed());
    println!("heap in use: {heap_before} bytes, then {heap}");
    println!("resident: {resident_before} KiB, then {resident}");
    assert_eq!(tally.values().sum::<u64>(), runs);
    assert!(heap <= heap_before + MOST_HEAP_GROWTH, "memory was left over");
}

async fn run_many(runs: u64, rng: &mut Rng, baseline: &Resources) -> Tally {
    let ledgers = tempfile::tempdir().unwrap();
    let (mut numbers, mut tally) = (0..runs, Tally::new());
    let (mut running, mut plans) = (JoinSet::new(), HashMap::new());
    loop {
        for number in numbers.by_ref().take(AT_ONCE - running.len()) {
            let (plan, ledger) = (Plan::draw(rng), ledgers.path().join(number.to_string()));
            let (copy, prompt) = (plan.clone(), format!("run {number}"));
            let task =
                running.spawn(async move { trial::carry_out(&copy, &prompt, &ledger).await });
            plans.insert(task.id(), (number, plan));
        }
        match running.join_next_with_id().await {
            Some(Ok((id, ending))) => {
                let (_, plan) = plans.remove(&id).unwrap();
                *tally.entry((plan.fault.name(), ending)).or_default() += 1;
            }
            Some(Err(error)) => panic!("this run failed: {:#?}", plans[&error.id()]),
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

fn heap_bytes() -> usize {
    let stats = HEAP.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

/// Only shown: it also counts what the allocator keeps for reuse.
fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}
