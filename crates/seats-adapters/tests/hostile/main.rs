//! A host that runs out of something, or loses something. See `docs/stress.md`.
//!
//! Each test runs in a process of its own, whose limits and counts are nobody else's.
#![cfg(all(target_os = "linux", feature = "tmux"))]

mod apart;
mod descriptors;
mod disk;
mod harness;
#[path = "../stress/holdings.rs"]
mod holdings;
mod losses;
mod processes;
