//! Holds back the rest of a run's ending while other runs have verdicts to give.
//!
//! One outage stalls every run at once. tokio has no priorities, so the endings pass one at a time,
//! and each first lets every other task that is ready have a turn.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;

/// For a runtime that is always busy, or a run in the queue that its host has stopped polling.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

thread_local! {
    /// Not one for the process, so that a runtime never waits for another's runs.
    static QUEUE: Arc<Mutex<()>> = Arc::default();
}

/// For a run whose worker stalled, and is gone.
pub(super) async fn give_way() {
    let Ok(queue) = QUEUE.try_with(Arc::clone) else { return };
    let passed = async {
        let _first = queue.lock().await;
        tokio::task::yield_now().await;
    };
    timeout(LONGEST_WAIT, passed).await.ok();
}
