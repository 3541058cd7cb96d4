//! The real `codex` and `claude` against the fake provider.

mod defaults;
mod failures;
mod harness;
mod hooks;
mod replies;
mod tools;
mod tui;
