//! Moves bytes between a worker's pipes and its protocol, one step at a time.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use seats_core::{Exit, FailureKind};
use tokio::net::unix::pipe::{Receiver, Sender};

use super::protocol::Protocol;
use crate::codec::Output;

const READ_BYTES: usize = 64 << 10;
const STDERR_TAIL_BYTES: usize = 4096;

/// A pipe holds 1 MiB at most, and a survivor may keep filling it.
const LAST_READS: usize = (1 << 20) / READ_BYTES;

/// Beside the longest message. Only a worker that asks and never listens gets past it.
const MOST_UNREAD_INPUT: usize = 8 << 20;

/// Each pipe is `None` once it has closed.
pub(super) struct Pipes {
    pub(super) protocol: Box<dyn Protocol>,
    pub(super) out: Output,
    stdin: Option<Sender>,
    stdout: Option<Receiver>,
    stderr: Option<Receiver>,
    stderr_tail: VecDeque<u8>,
    last_reads: usize,
    pub(super) has_printed: bool,
}

impl Pipes {
    pub(super) fn new(
        mut protocol: Box<dyn Protocol>,
        stdin: Sender,
        stdout: Receiver,
        stderr: Receiver,
    ) -> Self {
        let mut out = Output::default();
        protocol.open(&mut out);
        let (stdin, stdout, stderr) = (Some(stdin), Some(stdout), Some(stderr));
        let stderr_tail = VecDeque::new();
        Self {
            protocol,
            out,
            stdin,
            stdout,
            stderr,
            stderr_tail,
            last_reads: 0,
            has_printed: false,
        }
    }

    /// Forgets how the last turn went.
    pub(super) fn expect_another_turn(&mut self) {
        self.stderr_tail.clear();
        self.out.expect_another_turn();
    }

    pub(super) fn is_silent_for_good(&self) -> bool {
        self.stdout.is_none() && self.stderr.is_none()
    }

    /// Waits until a pipe is ready, and moves one buffer. Cancel-safe.
    pub(super) async fn step(&mut self) {
        self.write();
        let stdin = self.stdin.as_ref().filter(|_| !self.sendable().is_empty());
        tokio::select! {
            () = ready(stdin.map(Sender::writable)) => {}
            () = ready(self.stdout.as_ref().map(Receiver::readable)) => {}
            () = ready(self.stderr.as_ref().map(Receiver::readable)) => {}
        }
        self.write();
        self.read();
    }

    /// Moves one buffer of what a worker that is gone left behind. False once there is no more.
    ///
    /// One at a time, since a buffer of short lines takes far more room as events.
    pub(super) fn read_leftovers(&mut self) -> bool {
        self.last_reads += 1;
        self.last_reads <= LAST_READS && self.read()
    }

    /// Tells the protocol that the worker is gone.
    pub(super) fn finish(&mut self, exit: Exit) {
        let stderr = String::from_utf8_lossy(self.stderr_tail.make_contiguous());
        self.protocol.exited(exit, &stderr, &mut self.out);
    }

    /// Says whether there was anything to read.
    fn read(&mut self) -> bool {
        // On the stack, so that a quiet run holds no buffer.
        let mut buffer = [0; READ_BYTES];
        let printed = read_some(&mut self.stdout, &mut buffer);
        if printed > 0 {
            self.has_printed = true;
            self.protocol.stdout(&buffer[..printed], &mut self.out);
        }
        let complained = read_some(&mut self.stderr, &mut buffer);
        if complained > 0 {
            let bytes = &buffer[..complained];
            self.protocol.stderr(bytes, &mut self.out);
            self.stderr_tail.extend(&bytes[complained.saturating_sub(STDERR_TAIL_BYTES)..]);
            self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES));
        }
        if self.out.input.len() > self.out.longest_input + MOST_UNREAD_INPUT {
            self.out.fail(FailureKind::Protocol, "the agent does not read its input");
            self.out.input.clear();
            self.out.close_input();
        }
        printed + complained > 0
    }

    /// Writes what it can without waiting.
    pub(super) fn write(&mut self) {
        if let Some(stdin) = self.stdin.as_ref().filter(|_| !self.sendable().is_empty()) {
            match stdin.try_write(self.sendable()) {
                Ok(written) => {
                    self.out.input.drain(..written);
                    self.out.held_after = self.out.held_after.map(|free| free - written);
                }
                Err(error) if is_transient(&error) => {}
                // It has stopped listening; how it ends will say why.
                Err(_) => self.stdin = None,
            }
        }
        if self.out.input.is_empty() || self.stdin.is_none() {
            self.out.input = VecDeque::new();
            self.stdin.take_if(|_| self.out.is_input_closed && self.out.held_after.is_none());
        }
    }

    fn sendable(&self) -> &[u8] {
        let queued = self.out.input.as_slices().0;
        self.out.held_after.and_then(|free| queued.get(..free)).unwrap_or(queued)
    }
}

/// An error counts as ready, since the read or write that follows will meet it too.
async fn ready(readiness: Option<impl Future<Output = io::Result<()>>>) {
    match readiness {
        Some(readiness) => drop(readiness.await),
        None => std::future::pending().await,
    }
}

fn read_some(pipe: &mut Option<Receiver>, buffer: &mut [u8]) -> usize {
    match pipe.as_ref().map(|pipe| pipe.try_read(buffer)) {
        Some(Ok(read @ 1..)) => return read,
        Some(Err(error)) if is_transient(&error) => {}
        _ => *pipe = None,
    }
    0
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
