//! The only part of a run that touches tokio's clock and tasks.

mod approvals;
mod attempt;
mod feed;
mod guard;
mod handle;
mod run;
pub(crate) mod shield;
mod spans;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::time::{Instant, sleep_until};

pub use self::approvals::{Approvals, PendingApproval};
#[cfg(feature = "pairing")]
pub(crate) use self::feed::Feed;
pub use self::feed::{Events, RunEvent};
pub use self::guard::StallGuard;
pub use self::handle::{Handle, Status, SteerError};
pub use self::run::{Run, supervise_run};

/// How many ready events are read past a deadline. The bound keeps a flood from postponing it.
const PENDING_EVENTS: usize = 4096;

/// Completes at that time, or never.
async fn alarm(at: Option<Instant>) {
    match at {
        Some(at) => sleep_until(at).await,
        None => std::future::pending().await,
    }
}

/// No host code runs under these locks, so what they guard is whole even after a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
