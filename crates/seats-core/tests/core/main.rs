//! seats-core through its public API. Unless a test says otherwise, it runs on a paused clock.

mod approvals;
mod classifier;
mod endings;
mod formats;
mod grants;
mod guard;
mod handle;
mod loops;
mod recovery;
mod settling;
mod support;
mod windows;
