//! Keeps a panic in the host's code from spreading.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::FutureExt;

use crate::failure::{Failure, FailureKind};

pub(crate) async fn future<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(panicked)
}

pub(crate) fn call<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).map_err(panicked)
}

/// No host code runs under these locks, so what they guard is whole even after a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on tokio's blocking pool, which panics if the system will not give it a first thread.
///
/// A thread of seats' own would not do: only that pool holds a paused clock still while it works.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    // The pool keeps the work after that panic, and must not do later what has been called failed.
    let ours = std::sync::Arc::new(Mutex::new(Some(work)));
    let theirs = std::sync::Arc::clone(&ours);
    let unless_withdrawn = move || {
        let work = lock(&theirs).take();
        work.map(|work| work())
    };
    let done = match call(|| tokio::task::spawn_blocking(unless_withdrawn)) {
        Ok(task) => task.await?,
        Err(_) => None,
    };
    lock(&ours).take();
    done.ok_or_else(|| std::io::Error::other("the system has no thread to spare"))
}

fn panicked(payload: Box<dyn Any + Send>) -> Failure {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    let detail = format!("the adapter panicked: {}", message.unwrap_or("no message"));
    Failure::new(FailureKind::Adapter, detail)
}
