//! Files that a release wrote, which every later one must open.

#![cfg(all(feature = "pairing", feature = "pipeline", feature = "session", feature = "turns"))]

mod account;
mod journal;
mod lines;
mod live_runs;

use std::path::{Path, PathBuf};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/v1").join(name)
}
