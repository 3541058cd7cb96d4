//! Work that blocks, each piece on a thread of its own.
//!
//! tokio's pool will not do. When the system has no thread to give, it panics, or queues the work
//! for a thread that may never come, and a host that starts many processes does reach that limit.

use std::{io, thread};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// Runs `work`, unless this future is dropped first. A result that nobody receives is dropped.
pub(crate) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    begin(work)?.await.map_err(|_| io::Error::other("a thread panicked"))
}

/// The same, for a caller that waits in several parts.
pub(crate) fn begin<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<oneshot::Receiver<T>> {
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    thread::Builder::new().name("seats-blocking".into()).spawn(move || {
        let _entered = runtime.enter();
        if !sender.is_closed() {
            let _ = sender.send(work());
        }
    })?;
    Ok(receiver)
}
