//! The only part of a run that touches tokio's clock and tasks.

mod account_place;
mod active_run;
mod allowances;
mod approvals;
mod attempt;
mod attempt_loop;
mod continuity;
mod conversation;
mod events;
mod follower;
mod give_way;
mod guard;
mod handle;
mod host_tasks;
mod inspecting;
mod launch;
mod queueing;
mod run;
#[cfg(any(feature = "executor", feature = "pairing"))]
mod set;
mod spans;
mod status;
mod stop;
mod transcript;
mod warm;
mod watch;

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub(crate) use self::active_run::name_of;
pub use self::approvals::{Approvals, PendingApproval};
pub use self::conversation::Conversation;
pub use self::events::RunEvent;
pub(crate) use self::follower::Follower;
pub use self::guard::StallGuard;
pub use self::handle::{Handle, SteerError};
#[cfg(feature = "pipeline")]
pub(crate) use self::inspecting::made_safe;
pub use self::run::{Run, supervise_run};
#[cfg(any(feature = "executor", feature = "pairing"))]
pub(crate) use self::set::RunSet;
pub use self::status::{RunPhase, RunStatus, Status};
pub use self::transcript::Sink;

/// How many ready events are read past a deadline. The bound keeps a flood from postponing it.
const PENDING_EVENTS: usize = 4096;

/// A stop gets this long beyond the grace period; then the worker is dropped.
const LATE_STOP: Duration = Duration::from_secs(10);

/// Completes at that time, or never.
async fn alarm(at: Option<Instant>) {
    match at {
        Some(at) => sleep_until(at).await,
        None => std::future::pending().await,
    }
}
