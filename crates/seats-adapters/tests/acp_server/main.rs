//! The ACP server over streams in memory, with a scripted agent and a paused clock.
//!
//! Every message that the server sends is checked against the protocol's schema.

#[path = "../acp_schema/mod.rs"]
mod acp_schema;
mod asking;
mod clients;
mod rig;
mod sessions;
mod turns;
mod updates;
