//! A variable in a worker's environment, by which its daemons are known.

use std::hash::{BuildHasher, RandomState};

/// The name is what differs between runs, so that a run within a run carries both markers.
#[derive(Debug)]
pub(super) struct Marker(String);

impl Marker {
    pub(super) fn new() -> Self {
        // Each `RandomState` has new keys, from the system's randomness.
        Self(format!("SEATS_TREE_{:016X}", RandomState::new().hash_one(std::process::id())))
    }

    pub(super) fn name(&self) -> &str {
        &self.0
    }

    /// Each of the environment's variables is followed by a zero byte.
    pub(super) fn is_in(&self, environment: &[u8]) -> bool {
        let mut values = environment
            .split(|byte| *byte == 0)
            .filter_map(|it| it.strip_prefix(self.0.as_bytes()));
        values.any(|value| value.starts_with(b"="))
    }
}
