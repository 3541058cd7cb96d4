//! The latest messages that were accepted, so that a resend does not reach the agent twice.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

const MOST_REMEMBERED: usize = 1024;

#[derive(Default)]
pub(super) struct Sent(Mutex<VecDeque<[u8; 32]>>);

impl Sent {
    /// Calls `send`, unless it has already succeeded for this operator, key and text.
    pub(super) fn once<E>(
        &self,
        [operator, key, text]: [&[u8]; 3],
        send: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        // Neither a name nor a header can hold the separator.
        let digest = Sha256::digest([operator, key, text].join(&b'\n')).into();
        let mut sent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !sent.contains(&digest) {
            send()?;
            sent.push_front(digest);
            sent.truncate(MOST_REMEMBERED);
        }
        Ok(())
    }
}
