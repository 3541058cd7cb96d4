//! `watch` and `steer` as MCP tools, and agents that observe through them.

mod observer;
mod secret;
mod server;
pub(crate) mod tools;
pub(crate) mod wiring;

pub use self::observer::AgentObserver;
pub use self::server::McpServer;
