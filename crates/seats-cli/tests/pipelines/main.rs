//! Whole pipelines: under SIGKILL, on the real CLIs, and under cron.
#![cfg(target_os = "linux")]

mod crashes;
mod guards;
#[allow(dead_code, reason = "the command's other tests use the rest")]
#[path = "../cli/harness.rs"]
mod harness;
mod ledger;
mod process;
mod random_kills;
mod real_clis;
mod rig;
mod scheduling;
