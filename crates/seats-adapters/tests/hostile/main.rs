//! A host that runs out of something, or loses something. See `docs/stress.md`.
//!
//! Each test runs in a process of its own, whose limits and counts are nobody else's.
#![cfg(all(target_os = "linux", feature = "tmux"))]

mod descriptors;
mod disk;
mod harness;
mod isolation;
mod losses;
mod processes;
#[path = "../stress/resources.rs"]
mod resources;
