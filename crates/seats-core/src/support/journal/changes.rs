//! Waiting for a change that another process may make, at almost no cost.
//!
//! A thread of its own asks a cheap question, and wakes the task only for a yes. Unlike a file
//! notification, this cannot be lost, has no limit to run out of, and needs nothing of the writer.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::support::blocking::is_clock_paused;
use crate::support::panics::lock;

const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Tells when a check has found something. Dropping it ends the checks.
pub(crate) struct Changes {
    shared: Arc<Shared>,
    /// The task checks for itself if there is no thread to spare, or the clock is simulated.
    own_timer: Option<Interval>,
}

struct Shared {
    check: Mutex<Box<dyn FnMut() -> bool + Send>>,
    found: Notify,
}

impl Changes {
    /// Calls `check` ten times a second. It may make a few system calls, but must not wait.
    pub(crate) fn found_by(check: impl FnMut() -> bool + Send + 'static) -> Self {
        let shared = Arc::new(Shared { check: Mutex::new(Box::new(check)), found: Notify::new() });
        let theirs = Arc::downgrade(&shared);
        let keep_checking = move || {
            loop {
                thread::sleep(CHECK_EVERY);
                let Some(shared) = theirs.upgrade() else { return };
                if lock(&shared.check)() {
                    shared.found.notify_one();
                }
            }
        };
        let has_thread = !is_clock_paused()
            && thread::Builder::new().name("seats-changes".into()).spawn(keep_checking).is_ok();
        let own_timer = (!has_thread).then(|| {
            let mut timer = interval(CHECK_EVERY);
            timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
            timer
        });
        Self { shared, own_timer }
    }

    /// Completes once a check has found something since the last call. Cancel-safe.
    pub(crate) async fn next(&mut self) {
        let Some(timer) = &mut self.own_timer else { return self.shared.found.notified().await };
        loop {
            timer.tick().await;
            if lock(&self.shared.check)() {
                return;
            }
        }
    }
}
