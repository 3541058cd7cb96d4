//! The Agent Client Protocol, version 1, in both directions.

mod agent;
#[cfg(feature = "acp-server")]
pub(crate) mod server;
#[cfg_attr(not(feature = "acp-server"), allow(dead_code, reason = "the server uses the rest"))]
mod wire;

pub use agent::Acp;
