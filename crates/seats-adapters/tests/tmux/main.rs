//! The tmux adapter, on real tmux servers with sockets of their own.

#![cfg(target_os = "linux")]

mod attach;
mod claude;
mod claude_features;
mod claude_options;
mod codex;
mod codex_features;
mod codex_transcript;
mod command;
mod defaults;
mod idle;
mod literal;
mod rig;
mod typing;
