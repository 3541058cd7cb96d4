//! The Agent Client Protocol, version 1, in both directions.

#[allow(dead_code, unused_imports, reason = "until both directions are written")]
mod wire;
