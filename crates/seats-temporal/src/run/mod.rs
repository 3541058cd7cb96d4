//! One turn: an activity for each attempt, and a workflow that makes a record of them.

mod activity;
mod progress;
mod reply;
mod workflow;

pub use self::workflow::{RunWorkflow, supervise};
