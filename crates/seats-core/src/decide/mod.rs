//! The decisions about a run. They are pure: nothing here reads a clock or does I/O.

pub(crate) mod classifier;
pub(crate) mod patience;
pub(crate) mod policy;
pub mod recovery;
pub(crate) mod settings;
pub(crate) mod watchdog;
