//! Work that blocks, each piece on a thread that is free for it at once.
//!
//! tokio's pool will not do. When the system has no thread to give, it panics, or queues the work
//! for a thread that may never come, and a host that starts many processes does reach that limit.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// How long a thread waits for more work. Quiet runs are probed in bursts, which this spans.
const LINGER: Duration = Duration::from_millis(200);

static IDLE: Mutex<Idle> = Mutex::new(Idle { threads: 0, jobs: VecDeque::new() });
static HANDED_OVER: Condvar = Condvar::new();

type Job = Box<dyn FnOnce() + Send>;

/// There are never more jobs than threads, so none waits behind another.
struct Idle {
    threads: usize,
    jobs: VecDeque<Job>,
}

/// Runs `work`, unless this future is dropped first. A result that nobody receives is dropped.
pub(crate) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    hand_over(Box::new(move || {
        let _entered = runtime.enter();
        if !sender.is_closed() {
            let _ = sender.send(work());
        }
    }))?;
    receiver.await.map_err(|_| io::Error::other("a thread panicked"))
}

fn hand_over(job: Job) -> io::Result<()> {
    let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    if idle.jobs.len() < idle.threads {
        idle.jobs.push_back(job);
        HANDED_OVER.notify_one();
        return Ok(());
    }
    drop(idle);
    let work = || [job].into_iter().chain(std::iter::from_fn(next_job)).for_each(|job| job());
    thread::Builder::new().name("seats-blocking".into()).spawn(work).map(drop)
}

fn next_job() -> Option<Job> {
    let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    idle.threads += 1;
    let waited = HANDED_OVER.wait_timeout_while(idle, LINGER, |idle| idle.jobs.is_empty());
    let (mut idle, _) = waited.unwrap_or_else(PoisonError::into_inner);
    idle.threads -= 1;
    idle.jobs.pop_front()
}
