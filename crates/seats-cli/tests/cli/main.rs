//! The `seats` binary, as scripts and people use it.
#![cfg(target_os = "linux")]

mod classify;
mod harness;
mod pipeline;
mod real_clis;
mod recovery;
mod run;
mod signals;
mod terminal;
#[cfg(target_os = "linux")]
mod tmux;
