//! Supervised runs and pipelines on [Temporal](https://temporal.io). Temporal places a run, notices
//! a dead host and retries; seats notices a hung agent, and leaves no process behind.
//!
//! | To | Use |
//! |---|---|
//! | Serve `seats_run` and `seats_pipeline` with your own adapters | [`Host::serve`] |
//! | Add the run activity to a worker that you have | [`Host`], which is an activity implementer |
//! | Run a turn from a workflow of your own | [`supervise`] |
//! | Start a workflow from Rust | [`RunWorkflow`] and [`PipelineWorkflow`] |
//!
//! ```no_run
//! use seats_adapters::Command;
//! use seats_temporal::{Builtin, Host};
//! # async fn example(runtime: temporalio_sdk::Runtime, client: temporalio_client::Client)
//! # -> Result<(), seats_temporal::ServeError> {
//!
//! let host = Host::new("build-1")
//!     .builtin(Builtin::Codex)
//!     .agent("lint", |_request| Ok(Box::new(Command::new("make").arg("lint"))));
//! host.serve(&runtime, client, "agents", std::future::pending()).await
//! # }
//! ```

mod accounts;
mod builtin;
mod heartbeat;
mod host;
mod input;
mod pipeline;
mod refusal;
mod request;
mod run;
mod serve;

pub use builtin::Builtin;
pub use host::Host;
pub use input::Input;
pub use pipeline::{PipelineStatus, PipelineWorkflow};
pub use request::RunRequest;
pub use run::{RunWorkflow, supervise};
pub use serve::ServeError;
