//! The system's process table, behind the few calls that differ between Linux and macOS.
//!
//! The `sysinfo` crate will not do. On Linux it raises the host's limit on open files. It also gives
//! start times in whole seconds, and no CPU time for children that have been reaped.
//!
//! Every answer may be stale by the time it is returned, so none is a licence to signal a pid.

#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "macos"))]
mod proc;
#[cfg(any(target_os = "macos", test))]
mod startup;

#[cfg(target_os = "macos")]
pub(crate) use macos::*;
#[cfg(not(target_os = "macos"))]
pub(crate) use proc::*;
