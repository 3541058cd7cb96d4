//! The real `codex` and `claude` against the fake provider.

mod failures;
mod harness;
mod replies;
mod tools;
mod tui;
