//! The `seats` binary, as scripts and people use it.
#![cfg(target_os = "linux")]

mod account;
mod acp;
mod ask;
mod browser;
mod classify;
mod diagnosis;
mod doctor;
mod events;
mod execute;
mod harness;
mod limits;
mod options;
mod pair;
mod pipeline;
mod ps;
mod real_clis;
mod recovery;
mod report;
mod run;
mod shared_accounts;
mod signals;
mod streams;
mod supervise;
mod terminal;
#[cfg(target_os = "linux")]
mod tmux;
