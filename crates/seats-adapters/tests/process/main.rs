//! The process driver, through the public API and with real processes.
#![cfg(all(target_os = "linux", feature = "claude", feature = "codex", feature = "command"))]

mod bad_input;
mod command;
mod containment;
mod endings;
mod evidence;
mod floods;
mod harness;
mod host;
mod keeperless;
mod launchers;
mod raw_lines;
mod remote;
mod starvation;
mod streams;
mod traffic;
mod waits;
mod warm;
