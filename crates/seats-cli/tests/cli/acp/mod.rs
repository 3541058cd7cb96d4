//! `seats acp`.

mod command;
mod conformance;
mod real_clients;
#[path = "../../../../seats-adapters/tests/acp_schema/mod.rs"]
mod schema;
