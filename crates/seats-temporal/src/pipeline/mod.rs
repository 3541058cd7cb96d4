//! A pipeline on the host that has its work tree.
//!
//! The host's own [`Pipeline`](seats_core::pipeline::Pipeline) and journal decide everything, within
//! one long activity. The workflow finds that host, starts the activity again if it is lost, and
//! carries reports one way and answers the other.

mod activities;
mod locate;
mod request;
mod workflow;

pub(crate) use self::activities::Pipelines;
pub use self::workflow::{PipelineStatus, PipelineWorkflow};

/// Every host that takes pipelines listens here, however busy it is.
pub(crate) fn search_queue(task_queue: &str) -> String {
    format!("{task_queue}/locate")
}

pub(crate) fn host_queue(task_queue: &str, host: &str) -> String {
    format!("{task_queue}@{host}")
}
