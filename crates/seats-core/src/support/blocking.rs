//! The one way to do work that blocks.
//!
//! Each piece of work gets a thread that is free for it at once. tokio's pool will not do: when the
//! system has no thread to give, it panics, or queues the work for a thread that may never come. A
//! host that starts many processes does reach that limit.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::panics::{self, lock};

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

/// Starts `work` at once on another thread, within the present tokio runtime.
///
/// It fails if the system has no thread to spare, and `work` then never runs. It also fails if
/// `work` panics. Dropping the future does not stop the work. A paused clock stands still until the
/// work is done.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let folder = seats_core::unblock(|| std::fs::canonicalize(".")).await??;
/// # Ok(())
/// # }
/// ```
pub fn unblock<T, F>(work: F) -> impl Future<Output = io::Result<T>> + Send + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let started = start(work);
    async move { result_of(started.map_err(|(error, _)| error)?).await }
}

/// Like [`unblock`], but blocks the caller's own thread if the system has no other to spare.
///
/// It is for short work that must not be lost, such as reporting that very shortage.
pub async fn unblock_or_inline<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    match start(work) {
        Ok(result) => result_of(result).await,
        Err((error, work)) => work.map(|work| work()).ok_or(error),
    }
}

/// Gives `work` to a thread, or gives it back with the reason.
fn start<T, F>(work: F) -> Result<oneshot::Receiver<T>, (io::Error, Option<F>)>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    let runtime = Handle::try_current().ok();
    let ours = Arc::new(Mutex::new(Some(work)));
    let theirs = Arc::clone(&ours);
    let job = Box::new(move || {
        let _entered = runtime.as_ref().map(Handle::enter);
        let work = lock(&theirs).take();
        if let Some(work) = work {
            sender.send(work()).ok();
        }
    });
    let started = if is_clock_paused() { hand_to_tokio(job) } else { hand_over(job) };
    started.map(|()| receiver).map_err(|error| {
        let problem = format!("the system has no thread to spare: {error}");
        (io::Error::new(error.kind(), problem), lock(&ours).take())
    })
}

async fn result_of<T>(result: oneshot::Receiver<T>) -> io::Result<T> {
    result.await.map_err(|_| io::Error::other("a thread panicked"))
}

/// Whether tokio's clock stands still while the real one moves. tokio has no call that tells.
pub(super) fn is_clock_paused() -> bool {
    let (before, real) = (tokio::time::Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {
        std::hint::spin_loop();
    }
    before.elapsed().is_zero()
}

/// For tests on a paused clock, which would jump to its next deadline while another thread worked.
/// Only tokio's own pool holds it still.
fn hand_to_tokio(job: Job) -> io::Result<()> {
    let spawned = panics::catch(|| drop(tokio::task::spawn_blocking(job)));
    spawned.map_err(|panic| io::Error::other(panic.0))
}

fn hand_over(job: Job) -> io::Result<()> {
    let mut idle = lock(&IDLE);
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
    let mut idle = lock(&IDLE);
    idle.threads += 1;
    let waited = HANDED_OVER.wait_timeout_while(idle, LINGER, |idle| idle.jobs.is_empty());
    let (mut idle, _) = waited.unwrap_or_else(PoisonError::into_inner);
    idle.threads -= 1;
    idle.jobs.pop_front()
}
