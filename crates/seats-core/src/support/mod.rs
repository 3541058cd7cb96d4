//! Plumbing that knows nothing of runs or agents.

pub(crate) mod blocking;
pub(crate) mod feed;
pub(crate) mod files;
#[cfg(feature = "_journal")]
pub(crate) mod journal;
pub(crate) mod panics;
pub(crate) mod rfc3339;
pub(crate) mod state_folder;
pub(crate) mod text;
pub(crate) mod window;
