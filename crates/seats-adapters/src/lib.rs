//! Workers for [seats](seats_core): the codex and claude CLIs, any agent that speaks the Agent Client
//! Protocol, and any other program. Nothing that a worker starts outlives its run.
//!
//! ```no_run
//! use seats_adapters::Codex;
//! use seats_core::{StallPolicy, Task, supervise_run};
//!
//! # async fn run() -> Result<(), seats_core::Failure> {
//! let task = Task::new("fix the failing test");
//! let reply = supervise_run(&Codex::new(), task, &StallPolicy::default()).await.into_result()?;
//! # Ok(())
//! # }
//! ```
//!
//! To take the agent and its settings from a file or a request, read a `WorkerSpec`.
//! To support another CLI whose protocol has one message per line, write a [`Codec`] and start it
//! with a [`Program`].

#[cfg(feature = "acp")]
mod acp;
mod bounded;
#[cfg(feature = "claude")]
mod claude;
mod codec;
#[cfg(feature = "codex")]
mod codex;
#[cfg(feature = "command")]
mod command;
mod containment;
#[cfg(feature = "_agent")]
mod diff;
mod evidence;
#[cfg(feature = "files")]
mod files;
#[cfg(feature = "git")]
mod git;
#[cfg(feature = "_agent")]
mod installation;
#[cfg(feature = "_agent")]
#[cfg_attr(
    not(any(feature = "claude", feature = "codex")),
    allow(dead_code, reason = "ACP needs less")
)]
mod json;
mod launcher;
#[cfg(feature = "mcp")]
mod mcp;
mod process;
mod program;
#[cfg(feature = "_agent")]
#[cfg_attr(
    not(any(feature = "claude", feature = "codex")),
    allow(dead_code, reason = "ACP needs less")
)]
mod provider;
#[cfg(any(feature = "claude", feature = "codex"))]
mod schema;
#[cfg(feature = "spec")]
mod spec;
#[cfg(feature = "tmux")]
mod tmux;

#[cfg(feature = "acp")]
pub use acp::Acp;
#[cfg(feature = "acp-server")]
pub use acp::server::AcpServer;
#[cfg(feature = "claude")]
pub use claude::Claude;
pub use codec::{Codec, Output};
#[cfg(feature = "codex")]
pub use codex::Codex;
#[cfg(feature = "command")]
pub use command::Command;
pub use containment::{Keeper, detach};
#[cfg(feature = "files")]
pub use files::{FileError, PipelineFile, TomlFile};
#[cfg(feature = "git")]
pub use git::GitWorkspace;
#[cfg(feature = "_agent")]
pub use installation::{Installation, SignIn, Version};
#[cfg(feature = "mcp")]
pub use mcp::{AgentObserver, McpServer};
pub use program::Program;
#[cfg(feature = "spec")]
pub use spec::{AgentKind, AgentSpec, CliInfo, SchemaSource, TaskOptions, Via, WorkerSpec};
#[cfg(feature = "tmux")]
pub use tmux::Tmux;
