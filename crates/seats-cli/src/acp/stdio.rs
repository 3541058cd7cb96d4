//! Stdin and stdout as async streams.
//!
//! tokio's own fail on a stream that the client has left non-blocking, as Node does, and a read that
//! waits would keep its runtime from ending.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use futures::future::BoxFuture;
use seats_core::unblock;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::console;

/// A call that blocks, while it is under way on another thread.
struct Call<T>(Option<BoxFuture<'static, io::Result<io::Result<T>>>>);

impl<T> Default for Call<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Call<T> {
    fn start(&mut self, call: impl FnOnce() -> io::Result<T> + Send + 'static) {
        self.0 = Some(unblock(call).boxed());
    }

    /// `None` if there is no call.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<T>>> {
        let Some(call) = &mut self.0 else { return Poll::Ready(Ok(None)) };
        let result = ready!(call.poll_unpin(cx));
        self.0 = None;
        Poll::Ready(result?.map(Some))
    }
}

#[derive(Default)]
pub(super) struct Stdin {
    reading: Call<Vec<u8>>,
    unread: VecDeque<u8>,
}

impl AsyncRead for Stdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            if self.reading.0.is_none() {
                let mut bytes = vec![0; buffer.remaining()];
                self.reading.start(move || {
                    let length = console::unbuffered_stdin().read(&mut bytes)?;
                    bytes.truncate(length);
                    Ok(bytes)
                });
            }
            self.unread = ready!(self.reading.poll(cx))?.unwrap_or_default().into();
        }
        let length = self.unread.read(buffer.initialize_unfilled())?;
        buffer.advance(length);
        Poll::Ready(Ok(()))
    }
}

#[derive(Default)]
pub(super) struct Stdout(Call<()>);

impl AsyncWrite for Stdout {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.0.poll(cx))?;
        let owned = bytes.to_vec();
        self.0.start(move || console::deliver_bytes(&owned));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll(cx).map_ok(drop)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
