//! The Agent Client Protocol, version 1, in both directions.

#[cfg(feature = "acp-server")]
pub(crate) mod server;
#[allow(dead_code, unused_imports, reason = "until both directions are written")]
mod wire;
