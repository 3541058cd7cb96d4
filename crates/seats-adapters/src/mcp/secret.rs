//! What tells one observer from everyone else on the machine.

use std::hint::black_box;
use std::io;

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;

const RANDOM_BYTES: usize = 32;

#[derive(Clone)]
pub(super) struct Secret(String);

impl Secret {
    pub(super) fn random() -> io::Result<Self> {
        let mut bytes = [0; RANDOM_BYTES];
        getrandom::fill(&mut bytes)?;
        Ok(Self(bytes.iter().map(|byte| format!("{byte:02x}")).collect()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// Takes as long wherever a guess first goes wrong.
    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let header = headers.get(AUTHORIZATION);
        let Some(shown) = header.and_then(|value| value.as_bytes().strip_prefix(b"Bearer ")) else {
            return false;
        };
        let pairs = shown.iter().zip(self.0.bytes());
        shown.len() == self.0.len() && pairs.fold(0, |diff, (a, b)| black_box(diff | (a ^ b))) == 0
    }
}
