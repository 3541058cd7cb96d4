//! `seats acp`.

mod command;
mod real_clients;
#[path = "../../../../seats-adapters/tests/acp_schema/mod.rs"]
mod schema;
