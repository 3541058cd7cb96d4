//! SIGKILL at random points. `SEATS_TEST_SEED` chooses others.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use fastrand::Rng;
use tokio::process::Child;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::harness::*;
use crate::process::Process;
use crate::rig::{By, Rig, Role};

const KILLS: usize = 200;
const LANES: usize = 4;

#[tokio::test]
async fn two_hundred_kills_break_no_promise() {
    let seed = env::var("SEATS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let lanes = [Role::Command, Role::Claude].into_iter().cycle().take(LANES);
    JoinSet::from_iter(lanes.map(|role| lane(role, rng.fork()))).join_all().await;
}

/// Takes one pipeline after another to its end, until it has had its share of the kills.
async fn lane(role: Role, mut rng: Rng) {
    let mut kills = 0;
    while kills < KILLS / LANES {
        let mut phases = vec!["plain", "slow", "deaf"];
        phases.extend(matches!(role, Role::Claude).then_some("stalls"));
        rng.shuffle(&mut phases);
        let rig = Rig::scripted(role, &phases);

        while kills < KILLS / LANES && rig.seats("status --json").await.record()["state"] != "DONE"
        {
            kills += usize::from(match rng.u8(..3) {
                0 => kill_a_run(&rig, &mut rng).await,
                1 => kill_a_tick(&rig, &mut rng).await,
                _ => kill_the_runner(&rig, &mut rng).await,
            });
        }
        // A stalling phase can get there only if no crash has spent its restart.
        rig.complete(if rng.bool() { By::Run } else { By::Tick }).await;
        rig.ledger().audit(&phases);
    }
}

/// Kills go by the pipeline's progress, so that they reach every part of it on a slow machine too.
async fn kill_a_run(rig: &Rig, rng: &mut Rng) -> bool {
    let (mut run, goal) = (rig.spawn("run"), rig.ledger().len() + rng.usize(..3));
    until(|| rig.ledger().len() >= goal || run.try_wait().unwrap().is_some()).await;
    sleep(moment(rng, 800)).await;
    kill(run).await
}

/// Half of the time, a runner that it has only just started dies with it.
async fn kill_a_tick(rig: &Rig, rng: &mut Rng) -> bool {
    let (mut tick, with_runner) = (rig.spawn("tick"), rng.bool());
    let process = Process::with_pid(tick.id().unwrap());
    timeout(moment(rng, 200), tick.wait()).await.ok();
    if let Some(runner) =
        process.filter(|tick| with_runner && tick.is_alive()).and_then(Process::runner)
    {
        runner.signal("KILL");
    }
    kill(tick).await
}

async fn kill_the_runner(rig: &Rig, rng: &mut Rng) -> bool {
    rig.tick().await;
    sleep(moment(rng, 400)).await;
    rig.family().is_some_and(|family| family.supervisor.signal("KILL"))
}

/// Whether the kill ended it. If not, it must have ended well.
async fn kill(mut seats: Child) -> bool {
    seats.start_kill().ok();
    let output = soon(seats.wait_with_output()).await.unwrap();
    let was_killed = output.status.signal() == Some(9);
    assert!(was_killed || output.status.success(), "{output:?}");
    was_killed
}

/// Mostly short, since the steps that matter follow each other closely.
fn moment(rng: &mut Rng, longest_ms: u64) -> Duration {
    Duration::from_millis(longest_ms).mul_f64(rng.f64().powi(2))
}
