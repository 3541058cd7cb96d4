//! Keeps 50 seats busy until Ctrl-C, and then lets every run settle. A second Ctrl-C skips the
//! grace period.
//!
//!     cargo run --example runner                  # jobs that finish, fail and hang
//!     cargo run --example runner -- 'make test'   # or a script of your own

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use seats_adapters::Command;
use seats_core::{Handle, Run, StallPolicy, Task};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

const SEATS: usize = 50;

/// One job in eight fails, and one hangs and ignores the polite request to stop.
const JOB: &str = "case $((RANDOM % 8)) in
    0) sleep 1; exit 1 ;;
    1) trap '' TERM; sleep 600 ;;
    *) for step in 1 2 3; do echo $step; sleep 1; done ;;
esac";

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let script = std::env::args().nth(1).unwrap_or(JOB.to_owned());
    let worker = Command::new("bash").args(["-c", &script]);
    keep_busy(worker, StallPolicy::default().stall(Duration::from_secs(5))).await
}

async fn keep_busy(worker: Command, policy: StallPolicy) -> io::Result<()> {
    // Workers have sessions of their own, so the terminal's Ctrl-C reaches this process alone.
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let mut stopping = false;
    let mut runs = JoinSet::new();
    let mut handles = BTreeMap::new();

    loop {
        while !stopping && runs.len() < SEATS {
            let run = Run::new(worker.clone(), Task::default()).policy(policy.clone());
            handles.insert(run.handle().run_id().to_owned(), run.handle());
            runs.spawn(run.supervise());
        }
        tokio::select! {
            settled = runs.join_next() => {
                let Some(record) = settled.transpose()? else { return Ok(()) };
                handles.remove(&record.run_id);
                match &record.failure {
                    None => println!("{}: ok", record.run_id),
                    Some(failure) => println!("{}: {failure}", record.run_id),
                }
            }
            _ = ctrl_c.recv() => if stopping {
                handles.values().for_each(Handle::kill);
            } else {
                println!("Stopping {} runs. Ctrl-C again skips the grace period.", runs.len());
                handles.values().for_each(Handle::cancel);
                stopping = true;
            }
        }
    }
}

#[cfg(all(test, feature = "testkit", target_os = "linux"))]
mod tests;
