//! Runs that share an account.

mod fleet;
mod named;
mod standing_down;
mod waiting;

use std::num::NonZeroU32;
use std::time::SystemTime;

use seats_core::{Account, Adapter, Event, FailureKind, Record, Run, StallPolicy, Task};
use seats_testkit::{Script, Scripted};
use tokio::task::JoinHandle;

use crate::support::{failure, policy, secs, turn};

fn limit(runs: u32) -> NonZeroU32 {
    NonZeroU32::new(runs).unwrap()
}

fn run_on(account: &Account, agent: &Scripted, policy: StallPolicy) -> Run<'static> {
    Run::new(agent.clone().on_account(account), Task::new("go")).policy(policy)
}

fn spawn(account: &Account, agent: &Scripted, policy: StallPolicy) -> JoinHandle<Record> {
    tokio::spawn(run_on(account, agent, policy).supervise())
}

/// Has one run fail in this way, with the provider's retry time this many seconds ahead.
async fn meet(account: &Account, kind: FailureKind, retry_in: Option<u64>) -> Record {
    let failure = match retry_in {
        Some(seconds) => failure(kind).with_retry_at(SystemTime::now() + secs(seconds)),
        None => failure(kind),
    };
    let agent = Scripted::new(turn().event(Event::Failed(failure)));
    run_on(account, &agent, policy()).supervise().await
}

fn replying() -> Scripted {
    Scripted::new(Script::new().reply("done"))
}

fn replying_after(seconds: u64) -> Scripted {
    Scripted::new(turn().sleep(secs(seconds)).reply("done"))
}
