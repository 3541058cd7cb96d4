//! The ACP adapter's codec, with the test as its agent. Whatever the codec sends must fit the
//! protocol's schema.

#![cfg(feature = "acp")]

mod agent;
mod calls;
mod endings;
mod handshake;
mod requests;
#[path = "../acp_schema/mod.rs"]
mod schema;
mod steering;
