//! The tmux adapter, on real tmux servers with sockets of their own.

#![cfg(target_os = "linux")]

mod attach;
mod claude;
mod codex;
mod command;
mod rig;
mod typing;
