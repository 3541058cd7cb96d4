//! The real CLIs against the fake provider.

mod acp;
mod defaults;
mod failures;
mod harness;
mod hooks;
mod replies;
mod tools;
mod tui;
