//! seats-core through its public API. Unless a test says otherwise, it runs on a paused clock.

mod approvals;
mod classifier;
mod endings;
mod formats;
mod grants;
mod guard;
mod handle;
#[cfg(feature = "journal")]
mod journal;
mod loops;
#[cfg(feature = "pipeline")]
mod pipeline;
mod recovery;
mod settling;
mod support;
#[cfg(feature = "turns")]
mod turns;
mod windows;
