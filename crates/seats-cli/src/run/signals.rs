//! What SIGINT, SIGTERM and SIGHUP do.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use seats_core::FailureKind;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A signal that comes just as the run ends leaves this long to print how it ended.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
}

impl Signals {
    pub(crate) fn new() -> io::Result<Self> {
        let interrupt = signal(SignalKind::interrupt())?;
        let hang_up = dies_of_hang_up().then(|| signal(SignalKind::hangup())).transpose()?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())?, hang_up })
    }

    /// While the run goes on: the first cancels it, and the next skips the grace period.
    pub(crate) async fn stop(&mut self, cancel: impl FnOnce(), kill: impl Fn()) -> Infallible {
        self.next().await;
        cancel();
        loop {
            self.next().await;
            kill();
        }
    }

    /// Once it has ended: gives up on output that nobody reads, by dropping the work and exiting.
    pub(crate) async fn or_exit<T>(&mut self, work: impl Future<Output = T>) -> T {
        self.or_give_up(work).await.unwrap_or_else(|| Self::exit())
    }

    /// The same, for a caller that has something to do before it [exits](Self::exit).
    pub(crate) async fn or_give_up<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let given_up = async {
            self.next().await;
            tokio::time::sleep(LAST_WORDS).await;
        };
        tokio::select! {
            done = work => Some(done),
            () = given_up => None,
        }
    }

    pub(crate) fn exit() -> ! {
        std::process::exit(FailureKind::Cancelled.exit_code().into())
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => {}
        }
        // A closing terminal may hang up twice, and means no haste by it.
        self.hang_up = None;
    }
}

/// False under `nohup`, which a handler would undo, and wherever that cannot be told.
fn dies_of_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // SIGHUP is the first signal, and so the lowest bit.
    ignored
        .and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 0)
}
